#include "fluid/formula.h"

#include <math.h>

#include "fluid/movement.h"
#include "kernels/portable_math.h"
#include "ops/ops.h"

enum { MAX_ARITY = 4 };

#define PI 3.14159265358979323846

/* ---- On the host ---- */

static double host_power(double x, double y) {
    if (y == 0) return 1;
    if (x == 0) return y > 0 ? 0 : INFINITY;
    if (x < 0 && y != trunc(y)) return NAN;
    double size = portable_pow(fabs(x), y);
    return x < 0 && y / 2 != trunc(y / 2) ? -size : size;
}

static double evaluate(formula f, const double *x) {
    switch (f) {
    case FN_ADD: return x[0] + x[1];
    case FN_SUBTRACT: return x[0] - x[1];
    case FN_MULTIPLY: return x[0] * x[1];
    case FN_DIVIDE: return x[0] / x[1];
    case FN_MAXIMUM: return x[1] > x[0] || isnan(x[1]) ? x[1] : x[0];
    case FN_MINIMUM: return x[1] < x[0] || isnan(x[1]) ? x[1] : x[0];
    case FN_POWER: return host_power(x[0], x[1]);
    case FN_IF_LESS: return x[0] < x[1] ? x[2] : x[3];
    case FN_IF_EQUAL: return x[0] == x[1] ? x[2] : x[3];
    case FN_EXP: return portable_exp(x[0]);
    case FN_LOG: return portable_log(x[0]);
    case FN_SQRT: return sqrt(x[0]);
    case FN_TRUNCATE: return trunc(x[0]);
    case FN_COS: break;
    }
    return isfinite(x[0]) ? portable_cos_pi(x[0] / PI) : NAN;
}

/* Widens `shape` to take in `other`; false if it cannot. */
static bool broadcast_with(keel_shape *shape, keel_shape other) {
    keel_shape longer = shape->rank > other.rank ? *shape : other;
    keel_shape shorter = shape->rank > other.rank ? other : *shape;
    int64_t *dim = longer.dim + longer.rank - shorter.rank;
    for (int axis = 0; axis < shorter.rank; axis++) {
        if (dim[axis] != 1 && shorter.dim[axis] != 1 && dim[axis] != shorter.dim[axis])
            return false;
        if (dim[axis] == 1) dim[axis] = shorter.dim[axis];
    }
    *shape = longer;
    return true;
}

static double broadcast_element(const keel_array *a, keel_shape whole, int64_t index) {
    int64_t at = 0, stride = 1;
    for (int back = 1; back <= a->shape.rank; back++) {
        int64_t size = a->shape.dim[a->shape.rank - back];
        if (size != 1) at += index % size * stride;
        index /= max_i64(whole.dim[whole.rank - back], 1);
        stride *= size;
    }
    return array_get(a, at);
}

/* The shape comes from the arrays, since a ragged one need not have the columns that it declares:
 * Fluid gives [[-1]] for no detections. */
static keel_status compute_on_host(host_call *call, keel_error *error) {
    keel_array *out = call->out;
    keel_shape shape = {0};
    for (size_t i = 0; i < call->in_count; i++) {
        if (!call->in[i].data)
            return fail(error, KEEL_EINPUT, "the scope lacks a variable that this reads");
        if (!broadcast_with(&shape, call->in[i].shape))
            return fail(error, KEEL_EINPUT, "%s does not broadcast with %s", show_shape(shape).text,
                        show_shape(call->in[i].shape).text);
    }
    if (!out->data) out->shape = shape;
    TRY(take_rows(call, error));
    if (!shape_equal(out->shape, shape))
        return fail(error, KEEL_EINPUT, "the operands are %s, and should be %s",
                    show_shape(shape).text, show_shape(out->shape).text);
    for (int64_t at = 0, count = array_count(out); at < count; at++) {
        double x[MAX_ARITY] = {0};
        for (size_t i = 0; i < call->in_count; i++)
            x[i] = broadcast_element(&call->in[i], shape, at);
        array_set(out, at, evaluate(*(const formula *)call->settings, x));
    }
    return KEEL_OK;
}

/* ---- On the device ---- */

static keel_tensor *tensor_magnitude(keel_graph *g, keel_tensor *x) {
    return keel_maximum(g, x, op_negate(g, x));
}

/* Adding 2^23 rounds off the fraction, and a float that large has none. */
static keel_tensor *truncated(keel_graph *g, keel_tensor *x) {
    keel_tensor *large = keel_constant(g, 0x1p23F), *size = tensor_magnitude(g, x);
    keel_tensor *nearest = keel_subtract(g, keel_add(g, size, large), large);
    keel_tensor *below = keel_subtract(g, nearest, keel_constant(g, 1));
    keel_tensor *whole =
        op_if_less(g, size, large, op_if_less(g, size, nearest, below, nearest), size);
    return op_if_less(g, x, keel_constant(g, 0), op_negate(g, whole), whole);
}

/* Zero is kept away from the logarithm, whose gradient there would be a NaN. */
static keel_tensor *power(keel_graph *g, keel_tensor *x, keel_tensor *y) {
    keel_tensor *zero = keel_constant(g, 0), *one = keel_constant(g, 1);
    keel_tensor *base = op_if_equal(g, x, zero, one, tensor_magnitude(g, x));
    keel_tensor *size = keel_exp(g, keel_multiply(g, y, keel_log(g, base)));
    keel_tensor *half = keel_multiply(g, y, keel_constant(g, 0.5F));
    keel_tensor *odd = op_if_equal(g, truncated(g, y), y, op_negate(g, one), keel_constant(g, NAN));
    keel_tensor *sign =
        op_if_less(g, x, zero, op_if_equal(g, truncated(g, half), half, one, odd), one);
    keel_tensor *of_zero =
        op_if_less(g, zero, y, zero, op_if_equal(g, y, zero, one, keel_constant(g, INFINITY)));
    return op_if_equal(g, x, zero, of_zero, keel_multiply(g, size, sign));
}

/* 1 - 2 sin^2(r / 2) by Taylor's series, where r is x less its whole turns. The turn is taken off
 * in two parts, of which the first has so few bits that its product is exact. */
static keel_tensor *cosine(keel_graph *g, keel_tensor *x) {
    keel_tensor *one = keel_constant(g, 1), *half = keel_constant(g, 0.5F), *series = one;
    keel_tensor *size = tensor_magnitude(g, x);
    keel_tensor *turns = truncated(g, op_fma(g, size, keel_constant(g, (float)(0.5 / PI)), half));
    keel_tensor *r = keel_subtract(g, size, keel_multiply(g, turns, keel_constant(g, 6.28125F)));
    r = keel_subtract(g, r, keel_multiply(g, turns, keel_constant(g, (float)(2 * PI - 6.28125))));
    keel_tensor *angle = keel_multiply(g, r, half), *square = keel_multiply(g, angle, angle);
    for (int n = 12; n > 0; n -= 2) {
        keel_tensor *ratio = keel_divide(g, square, keel_constant(g, (float)(n * (n + 1))));
        series = keel_subtract(g, one, keel_multiply(g, ratio, series));
    }
    keel_tensor *sine = keel_multiply(g, angle, series);
    return keel_subtract(g, one, keel_multiply(g, sine, keel_add(g, sine, sine)));
}

static keel_tensor *apply(keel_graph *g, formula f, keel_tensor *const *x) {
    switch (f) {
    case FN_ADD: return keel_add(g, x[0], x[1]);
    case FN_SUBTRACT: return keel_subtract(g, x[0], x[1]);
    case FN_MULTIPLY: return keel_multiply(g, x[0], x[1]);
    case FN_DIVIDE: return keel_divide(g, x[0], x[1]);
    case FN_MAXIMUM: return keel_maximum(g, x[0], x[1]);
    case FN_MINIMUM: return keel_minimum(g, x[0], x[1]);
    case FN_POWER: return power(g, x[0], x[1]);
    case FN_IF_LESS: return op_if_less(g, x[0], x[1], x[2], x[3]);
    case FN_IF_EQUAL: return op_if_equal(g, x[0], x[1], x[2], x[3]);
    case FN_EXP: return keel_exp(g, x[0]);
    case FN_LOG: return keel_log(g, x[0]);
    case FN_SQRT: return keel_sqrt(g, x[0]);
    case FN_TRUNCATE: return truncated(g, x[0]);
    case FN_COS: break;
    }
    return cosine(g, x[0]);
}

/* That of the largest operand that the device has made, so that the least is moved. */
static axis_order common_order(fluid_value *const *x, size_t count, int rank) {
    axis_order order = PLAIN_ORDER;
    int64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size = resolve_count(shape_elements(x[i]->shape), 2);
        if (x[i]->stage != STAGE_DEVICE || x[i]->shape.rank != rank || size <= most) continue;
        most = size;
        order = x[i]->order;
    }
    return order;
}

static fluid_value *compute_on_device(builder *b, formula f, fluid_value *const *x, size_t count,
                                      int rank, keel_dtype dtype) {
    keel_graph *g = graph_of(b);
    axis_order order = common_order(x, count, rank);
    keel_tensor *tensors[MAX_ARITY] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!move_to_device(b, x[i])) return NULL;
        int own = x[i]->shape.rank;
        fluid_value *full = own == 0 || own == rank ? x[i] : with_rank(b, x[i], rank - own, rank);
        tensors[i] = own == 0 ? x[i]->tensor : tensor_in(b, full, order);
    }
    keel_tensor *y = apply(g, f, tensors);
    if (!dtype_is_float(dtype) && f == FN_POWER)
        y = keel_add(
            g, y,
            op_if_less(g, y, keel_constant(g, 0), keel_constant(g, -0.5F), keel_constant(g, 0.5F)));
    if (!dtype_is_float(dtype) && f != FN_IF_LESS && f != FN_IF_EQUAL) y = truncated(g, y);
    return value_in(b, y, order, dtype);
}

/* ---- Either ---- */

static bool is_number(const fluid_value *v) {
    return v->stage == STAGE_CONSTANT && v->shape.rank == 0 && !v->name;
}

static keel_dtype result_dtype(formula f, fluid_value *const *x, size_t count) {
    const fluid_value *like = NULL;
    for (size_t i = f == FN_IF_LESS || f == FN_IF_EQUAL ? 2 : 0; i < count; i++)
        if (!is_number(x[i]) &&
            (!like || (dtype_is_float(x[i]->dtype) && !dtype_is_float(like->dtype))))
            like = x[i];
    return like ? like->dtype : KEEL_FLOAT32;
}

fluid_value *compute(builder *b, formula f, fluid_value *const *x, size_t count) {
    keel_shape shape = {0};
    for (size_t i = 0; i < count; i++)
        if (!x[i] || has_failed(b)) return NULL;
    for (size_t i = 0; i < count; i++)
        if (!broadcast_with(&shape, open_shape(x[i])))
            return reject(b, "%s does not broadcast with %s", show_shape(shape).text,
                          show_shape(open_shape(x[i])).text);
    keel_dtype dtype = result_dtype(f, x, count);
    if (!belongs_on_host(x, count)) return compute_on_device(b, f, x, count, shape.rank, dtype);
    fluid_value *y = host_result(b, x, count, dtype, shape);
    add_host_step(b, (host_step){compute_on_host, &f, sizeof f, x, count, &y, .out_count = 1});
    return y;
}

fluid_value *compute_with(builder *b, formula f, fluid_value *x, double number) {
    return COMPUTE(b, f, x, number_value(b, number));
}

/* The bounds come first, so that no gradient passes where `x` equals one. */
fluid_value *clamped(builder *b, fluid_value *x, double least, double most) {
    x = COMPUTE(b, FN_MAXIMUM, number_value(b, least), x);
    return COMPUTE(b, FN_MINIMUM, number_value(b, most), x);
}

fluid_value *sign_of(builder *b, fluid_value *x) {
    fluid_value *zero = number_value(b, 0);
    fluid_value *unless_positive = COMPUTE(b, FN_IF_LESS, x, zero, number_value(b, -1), zero);
    fluid_value *sign = COMPUTE(b, FN_IF_LESS, zero, x, number_value(b, 1), unless_positive);
    return sign ? cast_to(b, sign, x->dtype) : NULL;
}

fluid_value *magnitude_of(builder *b, fluid_value *x) {
    return COMPUTE(b, FN_MULTIPLY, x, sign_of(b, x));
}

fluid_value *floor_of(builder *b, fluid_value *x) {
    fluid_value *whole = COMPUTE(b, FN_TRUNCATE, x);
    return COMPUTE(b, FN_IF_LESS, x, whole, compute_with(b, FN_SUBTRACT, whole, 1), whole);
}

/* m + log(exp(x - m) + exp(-m)) is the same for any m, so m needs no gradient. */
fluid_value *softplus_of(builder *b, fluid_value *x) {
    fluid_value *zero = number_value(b, 0), *m = COMPUTE(b, FN_IF_LESS, x, zero, zero, x);
    fluid_value *own = COMPUTE(b, FN_EXP, COMPUTE(b, FN_SUBTRACT, x, m));
    fluid_value *one = COMPUTE(b, FN_EXP, COMPUTE(b, FN_SUBTRACT, zero, m));
    return COMPUTE(b, FN_ADD, m, COMPUTE(b, FN_LOG, COMPUTE(b, FN_ADD, own, one)));
}

static keel_status cast_on_host(host_call *call, keel_error *error) {
    if (!call->out->data) call->out->shape = call->in->shape;
    TRY(take_rows(call, error));
    if (!call->in->data || array_count(call->in) != array_count(call->out))
        return fail(error, KEEL_EINPUT, "the scope lacks a variable that this reads");
    for (int64_t i = 0, count = array_count(call->out); i < count; i++)
        array_set(call->out, i, array_get(call->in, i));
    return KEEL_OK;
}

fluid_value *cast_to(builder *b, fluid_value *x, keel_dtype dtype) {
    if (!x || x->dtype == dtype) return x;
    if (belongs_on_host(&x, 1)) {
        fluid_value *y = host_result(b, &x, 1, dtype, open_shape(x));
        add_host_step(b, (host_step){cast_on_host, .in = &x, 1, &y, 1,
                                     .only_moves = dtype == KEEL_INT32 || dtype == KEEL_INT64});
        return y;
    }
    if (!move_to_device(b, x)) return NULL;
    keel_graph *g = graph_of(b);
    keel_tensor *y = x->tensor, *zero = keel_constant(g, 0);
    if (dtype == KEEL_BOOL)
        y = op_if_equal(g, y, zero, zero, keel_constant(g, 1));
    else if (dtype_is_float(x->dtype) && !dtype_is_float(dtype))
        y = truncated(g, y);
    fluid_value *cast = value_in(b, y, x->order, dtype);
    if (cast && y == x->tensor) cast->source = source_of(x);
    return cast;
}
