/* Functions of one variable, element by element. */
#include <string.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

/* UNARY(square) { return ...; } defines square_of(), and the rule build_square(). */
#define UNARY(name)                                                                                \
    static fluid_value *name##_of(builder *b, fluid_value *x);                                     \
    static void build_##name(builder *b) {                                                         \
        fluid_value *x = input(b, "X");                                                            \
        if (x) output(b, "Out", name##_of(b, x));                                                  \
    }                                                                                              \
    static fluid_value *name##_of(builder *b, fluid_value *x)

/* ---- The engine's own ---- */

static fluid_value *on_device(builder *b, fluid_value *x,
                              keel_tensor *(*function)(keel_graph *, keel_tensor *)) {
    if (!move_to_device(b, x)) return NULL;
    return value_in(b, function(graph_of(b), x->tensor), x->order, x->dtype);
}

static fluid_value *with_alpha(builder *b, fluid_value *x, double otherwise,
                               keel_tensor *(*function)(keel_graph *, keel_tensor *, float)) {
    float alpha = (float)number_attribute(b, "alpha", otherwise);
    if (!move_to_device(b, x)) return NULL;
    return value_in(b, function(graph_of(b), x->tensor, alpha), x->order, x->dtype);
}

UNARY(relu) {
    return on_device(b, x, keel_relu);
}

UNARY(relu6) {
    double most = number_attribute(b, "threshold", 6);
    return most == 6 ? on_device(b, x, keel_relu6) : clamped(b, x, 0, most);
}

UNARY(leaky_relu) {
    return with_alpha(b, x, 0.02, keel_leaky_relu);
}

UNARY(elu) {
    return with_alpha(b, x, 1, keel_elu);
}

UNARY(sigmoid) {
    return on_device(b, x, keel_sigmoid);
}

UNARY(tanh) {
    return on_device(b, x, keel_tanh);
}

/* ---- Composed activations ---- */

UNARY(brelu) {
    return clamped(b, x, number_attribute(b, "t_min", 0), number_attribute(b, "t_max", 24));
}

UNARY(hard_sigmoid) {
    x = compute_with(b, FN_MULTIPLY, x, number_attribute(b, "slope", 0.2));
    return clamped(b, compute_with(b, FN_ADD, x, number_attribute(b, "offset", 0.5)), 0, 1);
}

UNARY(hard_swish) {
    fluid_value *gate = compute_with(b, FN_ADD, x, number_attribute(b, "offset", 3));
    gate = clamped(b, gate, 0, number_attribute(b, "threshold", 6));
    return compute_with(b, FN_DIVIDE, COMPUTE(b, FN_MULTIPLY, x, gate),
                        number_attribute(b, "scale", 6));
}

UNARY(swish) {
    double beta = number_attribute(b, "beta", 1);
    fluid_value *gate = sigmoid_of(b, beta == 1 ? x : compute_with(b, FN_MULTIPLY, x, beta));
    return COMPUTE(b, FN_MULTIPLY, x, gate);
}

/* Above Paddle's threshold, the function differs from x by less than a float can show. */
UNARY(smooth_ramp) {
    double beta = number_attribute(b, "beta", 1);
    if (number_attribute(b, "threshold", 20) < 17)
        reject(b, "a threshold below 17 is not supported");
    return compute_with(b, FN_DIVIDE, softplus_of(b, compute_with(b, FN_MULTIPLY, x, beta)), beta);
}

UNARY(logsigmoid) {
    return compute_with(b, FN_MULTIPLY, softplus_of(b, compute_with(b, FN_MULTIPLY, x, -1)), -1);
}

UNARY(softsign) {
    return COMPUTE(b, FN_DIVIDE, x, compute_with(b, FN_ADD, magnitude_of(b, x), 1));
}

/* The normal distribution's function, to within 1e-7: Abramowitz and Stegun's 26.2.17. */
static fluid_value *normal_share(builder *b, fluid_value *x) {
    static const double terms[] = {1.330274429, -1.821255978, 1.781477937, -0.356563782,
                                   0.319381530};
    fluid_value *zero = number_value(b, 0), *one = number_value(b, 1);
    fluid_value *side = COMPUTE(b, FN_IF_LESS, x, zero, number_value(b, -1), one);
    fluid_value *size = compute_with(b, FN_MULTIPLY, COMPUTE(b, FN_MULTIPLY, x, side), 0.2316419);
    fluid_value *t = COMPUTE(b, FN_DIVIDE, one, COMPUTE(b, FN_ADD, size, one)), *tail = zero;
    for (size_t i = 0; i < COUNT(terms); i++)
        tail = COMPUTE(b, FN_MULTIPLY, compute_with(b, FN_ADD, tail, 0.3989422804 * terms[i]), t);
    fluid_value *exponent = compute_with(b, FN_MULTIPLY, COMPUTE(b, FN_MULTIPLY, x, x), -0.5);
    tail = COMPUTE(b, FN_MULTIPLY, tail, COMPUTE(b, FN_EXP, exponent));
    return COMPUTE(b, FN_IF_EQUAL, side, one, COMPUTE(b, FN_SUBTRACT, one, tail), tail);
}

UNARY(gelu) {
    if (!flag_attribute(b, "approximate", false))
        return COMPUTE(b, FN_MULTIPLY, x, normal_share(b, x));
    fluid_value *bend = compute_with(b, FN_MULTIPLY, COMPUTE(b, FN_MULTIPLY, x, x), 0.044715);
    bend = COMPUTE(b, FN_MULTIPLY, x, compute_with(b, FN_ADD, bend, 1));
    return COMPUTE(b, FN_MULTIPLY, x,
                   sigmoid_of(b, compute_with(b, FN_MULTIPLY, bend, 1.5957691216)));
}

UNARY(prelu) {
    fluid_value *alpha = input(b, "Alpha");
    const char *mode = text_attribute(b, "mode", "all");
    if (!alpha) return NULL;
    if (strcmp(mode, "element") != 0)
        alpha = reshaped(b, alpha, KEEL_SHAPE(shape_elements(alpha->shape)));
    if (strcmp(mode, "channel") == 0)
        alpha = with_rank(b, alpha, channel_axis(b, "data_format", x), x->shape.rank);
    fluid_value *above = relu_of(b, x), *below = COMPUTE(b, FN_SUBTRACT, x, above);
    return COMPUTE(b, FN_ADD, above, COMPUTE(b, FN_MULTIPLY, below, alpha));
}

/* ---- Mathematics, which schedules use too ---- */

UNARY(primitive) {
    return COMPUTE(b, (formula)variant_of(b), x);
}

UNARY(square) {
    return COMPUTE(b, FN_MULTIPLY, x, x);
}

UNARY(reciprocal) {
    return COMPUTE(b, FN_DIVIDE, number_value(b, 1), x);
}

UNARY(rsqrt) {
    return reciprocal_of(b, COMPUTE(b, FN_SQRT, x));
}

UNARY(absolute) {
    return magnitude_of(b, x);
}

UNARY(signum) {
    return sign_of(b, x);
}

/* The variant is 1 to round down, and -1 to round up. */
UNARY(whole) {
    double way = variant_of(b);
    return compute_with(b, FN_MULTIPLY, floor_of(b, compute_with(b, FN_MULTIPLY, x, way)), way);
}

/* Halves go away from zero. */
UNARY(nearest) {
    fluid_value *whole = COMPUTE(b, FN_TRUNCATE, x), *part = COMPUTE(b, FN_SUBTRACT, x, whole);
    return COMPUTE(b, FN_ADD, whole, COMPUTE(b, FN_TRUNCATE, COMPUTE(b, FN_ADD, part, part)));
}

UNARY(sine) {
    fluid_value *quarter = filled(b, KEEL_FLOAT64, (keel_shape){0}, 1.5707963267948966);
    fluid_value *turned = COMPUTE(b, FN_SUBTRACT, cast_to(b, x, KEEL_FLOAT64), quarter);
    return cast_to(b, COMPUTE(b, FN_COS, turned), x->dtype);
}

const fluid_op activation_ops[] = {
    {"relu", build_relu, 0},
    {"relu6", build_relu6, 0},
    {"leaky_relu", build_leaky_relu, 0},
    {"elu", build_elu, 0},
    {"sigmoid", build_sigmoid, 0},
    {"tanh", build_tanh, 0},
    {"brelu", build_brelu, 0},
    {"hard_sigmoid", build_hard_sigmoid, 0},
    {"hard_swish", build_hard_swish, 0},
    {"swish", build_swish, 0},
    {"silu", build_swish, 0},
    {"softplus", build_smooth_ramp, 0},
    {"logsigmoid", build_logsigmoid, 0},
    {"softsign", build_softsign, 0},
    {"gelu", build_gelu, 0},
    {"prelu", build_prelu, 0},
    {"exp", build_primitive, FN_EXP},
    {"log", build_primitive, FN_LOG},
    {"sqrt", build_primitive, FN_SQRT},
    {"cos", build_primitive, FN_COS},
    {"sin", build_sine, 0},
    {"square", build_square, 0},
    {"reciprocal", build_reciprocal, 0},
    {"rsqrt", build_rsqrt, 0},
    {"abs", build_absolute, 0},
    {"sign", build_signum, 0},
    {"floor", build_whole, 1},
    {"ceil", build_whole, -1},
    {"round", build_nearest, 0},
    {0},
};
