/* Ops that work element by element. At a kink, slopes are PyTorch's. */
#include <math.h>

#include "support/oracle/twin.h"

static point relu_curve(double x, double ceiling) {
    return (point){x < 0 ? 0 : x > ceiling ? ceiling : x, .slope = x > 0 && x < ceiling};
}

static point leaky_curve(double x, double slope) {
    return x > 0 ? (point){x, .slope = 1} : (point){slope * x, slope, .roundings = 1};
}

static point elu_curve(double x, double alpha) {
    if (x > 0) return (point){x, .slope = 1};
    return (point){alpha * expm1(x), alpha * exp(x), .roundings = 6, .slope_size = alpha};
}

static point sigmoid_curve(double x, double unused) {
    (void)unused;
    double y = 1 / (1 + exp(-x));
    return (point){y, y / (1 + exp(x)), .roundings = 6, .slope_size = y};
}

static point tanh_curve(double x, double unused) {
    (void)unused;
    return (point){tanh(x), 1 / (cosh(x) * cosh(x)), .roundings = 6, .slope_size = 1};
}

static twin along_curve(twin_graph *t, keel_tensor *tensor, twin x, curve f, double parameter) {
    twin y = twin_result(t, tensor, x.shape);
    for (size_t i = 0; i < y.count; i++) y.at[i] = real_map(f, x.at[i], parameter);
    return y;
}

static twin each(twin_graph *t, keel_tensor *tensor, twin x, real (*f)(real)) {
    twin y = twin_result(t, tensor, x.shape);
    for (size_t i = 0; i < y.count; i++) y.at[i] = f(x.at[i]);
    return y;
}

twin twin_relu(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return along_curve(t, keel_relu(t->g, x.tensor), x, relu_curve, INFINITY);
}

twin twin_relu6(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return along_curve(t, keel_relu6(t->g, x.tensor), x, relu_curve, 6);
}

twin twin_leaky_relu(twin_graph *t, const op_step *s, twin x) {
    return along_curve(t, keel_leaky_relu(t->g, x.tensor, s->factor), x, leaky_curve, s->factor);
}

twin twin_elu(twin_graph *t, const op_step *s, twin x) {
    return along_curve(t, keel_elu(t->g, x.tensor, s->factor), x, elu_curve, s->factor);
}

twin twin_sigmoid(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return along_curve(t, keel_sigmoid(t->g, x.tensor), x, sigmoid_curve, 0);
}

twin twin_tanh(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return along_curve(t, keel_tanh(t->g, x.tensor), x, tanh_curve, 0);
}

twin twin_exp(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return each(t, keel_exp(t->g, x.tensor), x, real_exp);
}

twin twin_log(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return each(t, keel_log(t->g, x.tensor), x, real_log);
}

twin twin_sqrt(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    return each(t, keel_sqrt(t->g, x.tensor), x, real_sqrt);
}

/* NumPy's rule: shapes line up at their ends, and a missing axis has size 1. */
static int64_t size_from_end(keel_shape shape, int back) {
    return back <= shape.rank ? shape.dim[shape.rank - back] : 1;
}

static real broadcast_element(twin x, keel_shape to, size_t index) {
    size_t source = 0, stride = 1;
    for (int back = 1; back <= to.rank; back++) {
        size_t size = (size_t)size_from_end(x.shape, back), full = (size_t)size_from_end(to, back);
        if (size > 1) source += index % full * stride;
        index /= full;
        stride *= size;
    }
    return x.at[source];
}

typedef keel_tensor *pair_builder(keel_graph *g, keel_tensor *a, keel_tensor *b);

static twin each_pair(twin_graph *t, const op_step *s, twin a, pair_builder *build,
                      real (*f)(real, real)) {
    twin b = second_operand(t, s, a);
    keel_tensor *tensor = build(t->g, a.tensor, b.tensor);
    if (!tensor) return (twin){0};
    keel_shape shape = a.shape.rank > b.shape.rank ? a.shape : b.shape;
    for (int back = 1; back <= shape.rank; back++)
        shape.dim[shape.rank - back] =
            max_i64(size_from_end(a.shape, back), size_from_end(b.shape, back));
    twin y = twin_result(t, tensor, shape);
    for (size_t i = 0; i < y.count; i++)
        y.at[i] = f(broadcast_element(a, shape, i), broadcast_element(b, shape, i));
    return y;
}

static real larger(real a, real b) {
    return real_extreme((real[]){a, b}, 2, 1);
}

static real smaller(real a, real b) {
    return real_extreme((real[]){a, b}, 2, -1);
}

static real squared_difference(real a, real b) {
    real difference = real_subtract(a, b);
    return real_multiply(difference, difference);
}

twin twin_add(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_add, real_add);
}

twin twin_subtract(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_subtract, real_subtract);
}

twin twin_multiply(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_multiply, real_multiply);
}

twin twin_divide(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_divide, real_divide);
}

twin twin_maximum(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_maximum, larger);
}

twin twin_minimum(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_minimum, smaller);
}

twin twin_squared_error(twin_graph *t, const op_step *s, twin x) {
    return each_pair(t, s, x, keel_squared_error, squared_difference);
}
