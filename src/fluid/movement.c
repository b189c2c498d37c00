#include "fluid/movement.h"

#include <inttypes.h>
#include <string.h>

#include "ops/ops.h"

static fluid_value *moved_on_host(builder *b, host_step step, keel_shape shape) {
    fluid_value *y = host_result(b, step.in, step.in_count, step.in[0]->dtype, shape);
    step.out = &y;
    step.out_count = 1;
    step.only_moves = true;
    add_host_step(b, step);
    return y;
}

static keel_status check_count(const keel_array *a, int64_t count, keel_error *error) {
    if (a->data && array_count(a) == count) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "an input is %s, which is not what the program declares",
                show_shape(a->shape).text);
}

/* ---- Reshaping ---- */

static keel_status reshape_on_host(host_call *call, keel_error *error) {
    TRY(take_rows(call, error));
    TRY(check_count(call->in, array_count(call->out), error));
    memcpy(call->out->data, call->in->data, array_bytes(call->out));
    return KEEL_OK;
}

fluid_value *reshaped(builder *b, fluid_value *x, keel_shape shape) {
    if (!x || shape_equal(open_shape(x), shape)) return x;
    if (shape_problem(shape) || shape_elements(shape) != shape_elements(open_shape(x)))
        return reject(b, "%s cannot be reshaped to %s", show_shape(open_shape(x)).text,
                      show_shape(shape).text);
    if (belongs_on_host(&x, 1))
        return moved_on_host(b, (host_step){reshape_on_host, .in = &x, .in_count = 1}, shape);
    keel_graph *g = graph_of(b);
    fluid_value *y = value_in(b, op_reshape(g, tensor_of(b, x), shape), PLAIN_ORDER, x->dtype);
    if (!y) return NULL;
    y->source = source_of(x);
    if (x->logarithm)
        y->logarithm = op_reshape(g, reorder(g, x->logarithm, x->order, PLAIN_ORDER), shape);
    return y;
}

fluid_value *with_rank(builder *b, fluid_value *x, int before, int rank) {
    if (!x) return NULL;
    keel_shape own = open_shape(x), shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dim[axis] = axis >= before && axis < before + own.rank ? own.dim[axis - before] : 1;
    return reshaped(b, x, shape);
}

/* ---- Transposing and slicing ---- */

/* Axis i of the result runs along axis picks.axis[i] of the input, from start[i] on. */
typedef struct host_walk {
    keel_shape input; /* as it was planned */
    axis_order picks;
    int64_t start[KEEL_MAX_RANK];
} host_walk;

static keel_status view_on_host(host_call *call, keel_error *error) {
    const host_walk *walk = call->settings;
    const keel_array *x = call->in;
    keel_array *y = call->out;
    TRY(take_rows(call, error));
    int64_t count = array_count(y);
    if (!fits_declared_shape(x->shape, walk->input) || (!x->data && count > 0))
        return check_count(x, -1, error);
    size_t size = dtype_bytes(x->dtype);
    for (int64_t at = 0; at < count; at++) {
        int64_t from = 0, rest = at;
        for (int axis = y->shape.rank; axis-- > 0; rest /= y->shape.dim[axis])
            from += (rest % y->shape.dim[axis] + walk->start[axis]) *
                    shape_span(x->shape, walk->picks.axis[axis] + 1, x->shape.rank);
        memcpy((char *)y->data + (size_t)at * size, (const char *)x->data + (size_t)from * size,
               size);
    }
    return KEEL_OK;
}

static fluid_value *viewed_on_host(builder *b, fluid_value *x, host_walk walk, keel_shape shape) {
    walk.input = open_shape(x);
    return moved_on_host(b, (host_step){view_on_host, &walk, sizeof walk, &x, .in_count = 1},
                         shape);
}

fluid_value *transposed(builder *b, fluid_value *x, axis_order picks) {
    if (!x) return NULL;
    keel_shape shape = open_shape(x);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = open_shape(x).dim[picks.axis[axis]];
    if (belongs_on_host(&x, 1)) return viewed_on_host(b, x, (host_walk){.picks = picks}, shape);
    if (!move_to_device(b, x)) return NULL;
    axis_order order = PLAIN_ORDER;
    for (int i = 0; i < shape.rank; i++) order.axis[i] = place_in(picks, x->order.axis[i]);
    fluid_value *y = value_in(b, x->tensor, order, x->dtype);
    if (!y) return NULL;
    y->source = source_of(x);
    y->logarithm = x->logarithm;
    return y;
}

fluid_value *sliced(builder *b, fluid_value *x, int axis, int64_t first, int64_t end) {
    if (!x) return NULL;
    keel_shape shape = open_shape(x);
    if (shape.dim[axis] < 0) return reject(b, "it takes a part of the batch");
    if (first < 0 || end <= first || end > shape.dim[axis])
        return reject(b, "%s has no positions %" PRId64 " to %" PRId64 " along axis %d",
                      show_shape(shape).text, first, end - 1, axis);
    if (end - first == shape.dim[axis]) return x;
    shape.dim[axis] = end - first;
    if (belongs_on_host(&x, 1)) {
        host_walk walk = {.picks = PLAIN_ORDER};
        walk.start[axis] = first;
        return viewed_on_host(b, x, walk, shape);
    }
    if (!move_to_device(b, x)) return NULL;
    keel_tensor *part = op_slice(graph_of(b), x->tensor, place_in(x->order, axis), first, end);
    return value_in(b, part, x->order, x->dtype);
}

/* ---- Joining ---- */

static keel_status join_on_host(host_call *call, keel_error *error) {
    int axis = *(const int *)call->settings;
    keel_array *y = call->out;
    TRY(take_rows(call, error));
    int64_t rows = shape_span(y->shape, 0, axis), width = shape_span(y->shape, axis, y->shape.rank);
    for (int64_t i = 0, start = 0; i < (int64_t)call->in_count; i++) {
        const keel_array *x = &call->in[i];
        int64_t own = shape_span(x->shape, axis, x->shape.rank);
        TRY(check_count(x, start + own <= width ? rows * own : -1, error));
        for (int64_t at = 0; at < rows * own; at++)
            array_set(y, at / own * width + start + at % own, array_get(x, at));
        start += own;
    }
    return KEEL_OK;
}

fluid_value *joined(builder *b, fluid_value *const *parts, size_t count, int axis) {
    if (has_failed(b)) return NULL;
    keel_shape first = open_shape(parts[0]), shape = first;
    axis_order order = PLAIN_ORDER;
    for (size_t i = count; i-- > 0;) {
        keel_shape part = open_shape(parts[i]), expected = first;
        expected.dim[axis] = part.dim[axis];
        if (!shape_equal(part, expected) || (part.dim[axis] < 0) != (first.dim[axis] < 0))
            return reject(b, "%s does not fit %s along axis %d", show_shape(part).text,
                          show_shape(first).text, axis);
        if (i > 0) shape.dim[axis] += part.dim[axis];
        if (parts[i]->stage == STAGE_DEVICE) order = parts[i]->order;
    }
    if (count == 1) return parts[0];
    /* Each group joins its own samples, as each of Fluid's places does. */
    if (belongs_on_host(parts, count) && first.dim[axis] > 0)
        return moved_on_host(
            b, (host_step){join_on_host, &axis, sizeof axis, parts, .in_count = count}, shape);

    keel_tensor **tensors = ARENA_NEW(memory_of(b), keel_tensor *, count);
    for (size_t i = 0; tensors && i < count; i++) tensors[i] = tensor_in(b, parts[i], order);
    keel_tensor *whole = keel_concat(graph_of(b), tensors, count, place_in(order, axis));
    return value_in(b, whole, order, parts[0]->dtype);
}

fluid_value *filled(builder *b, keel_dtype dtype, keel_shape shape, double filling) {
    if (shape_batch_axis(shape) >= 0) {
        keel_graph *g = graph_of(b);
        keel_tensor *all = op_broadcast(g, keel_constant(g, (float)filling), shape);
        return value_in(b, all, PLAIN_ORDER, dtype);
    }
    fluid_value *v = constant_value(b, dtype, shape);
    for (int64_t i = 0; v && filling != 0 && i < array_count(&v->constant); i++)
        array_set(&v->constant, i, filling);
    return v;
}

fluid_value *padded(builder *b, fluid_value *x, int axis, int64_t before, int64_t after,
                    double filling) {
    if (!x || (before == 0 && after == 0)) return x;
    if (before < 0 || after < 0) return reject(b, "a padding is below 0");
    if (!move_to_device(b, x)) return NULL;
    if (x->shape.dim[axis] < 0) return reject(b, "it pads the batch");
    keel_graph *g = graph_of(b);
    keel_tensor *number = keel_constant(g, (float)filling), *parts[3];
    keel_shape rim = x->tensor->shape;
    int along = place_in(x->order, axis);
    size_t count = 0;
    rim.dim[along] = before;
    if (before > 0) parts[count++] = op_broadcast(g, number, rim);
    parts[count++] = x->tensor;
    rim.dim[along] = after;
    if (after > 0) parts[count++] = op_broadcast(g, number, rim);
    return value_in(b, keel_concat(g, parts, count, along), x->order, x->dtype);
}
