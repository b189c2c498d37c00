/* Softmax and losses. A softmax carries its logarithm along, so that a cross-entropy which follows
 * it, even after a reshape or a transpose, is worked out from the logits and cannot overflow. */
#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

static fluid_value *softmax_of(builder *b, fluid_value *x, int axis) {
    if (!move_to_device(b, x)) return NULL;
    keel_graph *g = graph_of(b);
    int along = place_in(x->order, axis);
    /* A shift changes no softmax, so it needs no gradient. */
    keel_tensor *top = op_stop_gradient(g, op_reduce(g, x->tensor, REDUCE_MAX, along, along + 1));
    keel_tensor *shifted = keel_subtract(g, x->tensor, top), *powers = keel_exp(g, shifted);
    keel_tensor *total = op_reduce(g, powers, REDUCE_SUM, along, along + 1);
    fluid_value *y = value_in(b, keel_divide(g, powers, total), x->order, x->dtype);
    if (y) y->logarithm = keel_subtract(g, shifted, keel_log(g, total));
    return y;
}

static void build_softmax(builder *b) {
    fluid_value *x = input(b, "X"), *y = softmax_of(b, x, axis_attribute(b, "axis", -1, x));
    output(b, "Out", y && variant_of(b) ? value_in(b, y->logarithm, y->order, y->dtype) : y);
}

/* ---- Cross-entropy ---- */

static keel_tensor *sum_along(keel_graph *g, keel_tensor *x, int along) {
    return op_reduce(g, x, REDUCE_SUM, along, along + 1);
}

static keel_tensor *soft_entropy(builder *b, fluid_value *p, fluid_value *labels, int along) {
    keel_graph *g = graph_of(b);
    keel_tensor *logarithm = p->logarithm, *shares = tensor_in(b, labels, p->order);
    if (!logarithm) {
        /* A class with no share counts for nothing, even if its probability is 0. */
        keel_tensor *zero = keel_constant(g, 0), *one = keel_constant(g, 1);
        logarithm =
            keel_log(g, op_if_equal(g, keel_add(g, shares, p->tensor), zero, one, p->tensor));
    }
    return op_negate(g, sum_along(g, keel_multiply(g, logarithm, shares), along));
}

/* The label's element is picked by a sum, so that no label is ever used as an address. */
static keel_tensor *hard_entropy(builder *b, fluid_value *p, fluid_value *labels, int along,
                                 int ignored) {
    keel_graph *g = graph_of(b);
    keel_shape classes = p->tensor->shape;
    expect_indices(b, labels, classes.dim[along], ignored);
    for (int axis = 0; axis < classes.rank; axis++)
        if (axis != along) classes.dim[axis] = 1;
    keel_tensor *label = tensor_in(b, labels, p->order), *zero = keel_constant(g, 0);
    keel_tensor *spared = keel_constant(g, (float)ignored),
                *from = p->logarithm ? p->logarithm : p->tensor;
    keel_tensor *picked =
        sum_along(g, op_if_equal(g, op_positions(g, classes), label, from, zero), along);
    if (p->logarithm) return op_if_equal(g, label, spared, zero, op_negate(g, picked));
    return op_negate(g, keel_log(g, op_if_equal(g, label, spared, keel_constant(g, 1), picked)));
}

static fluid_value *entropy_of(builder *b, fluid_value *p, int axis, bool may_lack_axis) {
    fluid_value *labels = input(b, "Label");
    bool is_soft = flag_attribute(b, "soft_label", false);
    int ignored = int_attribute(b, "ignore_index", -100);
    if (!move_to_device(b, p) || !move_to_device(b, labels)) return NULL;
    keel_shape wanted = p->shape, shorter = p->shape, given = labels->shape;
    if (!is_soft) wanted.dim[axis] = 1;
    shorter.rank--;
    bool lacks_axis = !is_soft && axis == shorter.rank && shape_equal(given, shorter);
    if (!lacks_axis && !shape_equal(given, wanted))
        return reject(b, "the labels are %s, and the scores %s need %s", show_shape(given).text,
                      show_shape(p->shape).text, show_shape(wanted).text);
    labels = reshaped(b, labels, wanted);
    int along = place_in(p->order, axis);
    keel_tensor *entropy =
        is_soft ? soft_entropy(b, p, labels, along) : hard_entropy(b, p, labels, along, ignored);
    fluid_value *y = value_in(b, entropy, p->order, p->dtype);
    return lacks_axis && may_lack_axis ? reshaped(b, y, given) : y;
}

static void build_cross_entropy(builder *b) {
    fluid_value *p = input(b, "X");
    if (p) output(b, "Y", entropy_of(b, p, checked_axis(b, -1, p->shape.rank), true));
}

static void build_softmax_with_cross_entropy(builder *b) {
    fluid_value *p = input(b, "Logits");
    int axis = axis_attribute(b, "axis", -1, p);
    (void)flag_attribute(b, "numeric_stable_mode", true);
    if (flag_attribute(b, "use_softmax", true)) p = softmax_of(b, p, axis);
    output(b, "Softmax", p);
    output(b, "Loss", entropy_of(b, p, axis, false));
}

static void build_label_smooth(builder *b) {
    fluid_value *x = input(b, "X"), *prior = optional_input(b, "PriorDist");
    float share = (float)number_attribute(b, "epsilon", 0);
    if (!x) return;
    int last = checked_axis(b, -1, x->shape.rank);
    fluid_value *spread = prior ? compute_with(b, FN_MULTIPLY, prior, share)
                                : number_value(b, share / (double)x->shape.dim[last]);
    output(b, "Out", COMPUTE(b, FN_ADD, compute_with(b, FN_MULTIPLY, x, 1 - share), spread));
}

/* ---- Other losses ---- */

static fluid_value *target_for(builder *b, const fluid_value *x, const char *slot) {
    fluid_value *target = input(b, slot);
    if (!x || !target || shape_equal(x->shape, target->shape)) return target;
    return reject(b, "%s is %s, and must be %s", slot, show_shape(open_shape(target)).text,
                  show_shape(open_shape(x)).text);
}

static void build_sigmoid_cross_entropy(builder *b) {
    fluid_value *x = input(b, "X"), *label = target_for(b, x, "Label"), *zero = number_value(b, 0);
    fluid_value *ignored = number_value(b, int_attribute(b, "ignore_index", -100));
    fluid_value *loss =
        COMPUTE(b, FN_SUBTRACT, softplus_of(b, x), COMPUTE(b, FN_MULTIPLY, x, label));
    loss = COMPUTE(b, FN_IF_EQUAL, label, ignored, zero, loss);
    if (flag_attribute(b, "normalize", false)) {
        fluid_value *counts = COMPUTE(b, FN_IF_EQUAL, label, ignored, zero, number_value(b, 1));
        fluid_value *count =
            value_of_tensor(b, keel_reduce(graph_of(b), tensor_of(b, counts), KEEL_SUM, NULL, 0));
        loss = COMPUTE(b, FN_DIVIDE, loss, compute_with(b, FN_MAXIMUM, count, 1e-5));
    }
    output(b, "Out", loss);
}

/* With its slope s held fixed, the loss of a miss d is s * (d - s / (2 sigma^2)). */
static void build_smooth_l1(builder *b) {
    fluid_value *x = input(b, "X"), *miss = COMPUTE(b, FN_SUBTRACT, x, target_for(b, x, "Y"));
    fluid_value *inside = optional_input(b, "InsideWeight"),
                *outside = optional_input(b, "OutsideWeight");
    double sigma = number_attribute(b, "sigma", 1);
    if (inside) miss = COMPUTE(b, FN_MULTIPLY, miss, inside);
    fluid_value *slope =
        without_gradient(b, clamped(b, compute_with(b, FN_MULTIPLY, miss, sigma * sigma), -1, 1));
    fluid_value *bend = compute_with(b, FN_MULTIPLY, slope, 0.5 / (sigma * sigma));
    fluid_value *loss = COMPUTE(b, FN_MULTIPLY, slope, COMPUTE(b, FN_SUBTRACT, miss, bend));
    keel_tensor *each = tensor_of(b, outside ? COMPUTE(b, FN_MULTIPLY, loss, outside) : loss);
    if (!each) return;
    keel_graph *g = graph_of(b);
    int64_t rows = shape_span(each->shape, 0, each->shape.rank > 0);
    each = op_reshape(g, each, KEEL_SHAPE(rows, shape_elements(each->shape) / rows));
    output(b, "Out", value_of_tensor(b, sum_along(g, each, 1)));
}

const fluid_op loss_ops[] = {
    {"softmax", build_softmax, false},
    {"log_softmax", build_softmax, true},
    {"cross_entropy", build_cross_entropy, 0},
    {"cross_entropy2", build_cross_entropy, 0},
    {"softmax_with_cross_entropy", build_softmax_with_cross_entropy, 0},
    {"label_smooth", build_label_smooth, 0},
    {"sigmoid_cross_entropy_with_logits", build_sigmoid_cross_entropy, 0},
    {"smooth_l1_loss", build_smooth_l1, 0},
    {0},
};
