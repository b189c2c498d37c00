/* Normalisations, and dropout. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

static fluid_value *checked_vector(builder *b, const char *slot, fluid_value *v, int64_t length) {
    if (!v || shape_equal(v->shape, KEEL_SHAPE(length))) return v;
    return reject(b, "%s (%s) is %s, and the input needs %s", slot, v->name,
                  show_shape(open_shape(v)).text, show_shape(KEEL_SHAPE(length)).text);
}

static float read_epsilon(builder *b, double otherwise) {
    float epsilon = (float)number_attribute(b, "epsilon", otherwise);
    if (!(epsilon >= 0 && isfinite(epsilon))) reject(b, "epsilon must be finite, and 0 or more");
    return epsilon;
}

/* ---- Batch norm ---- */

static keel_tensor *statistic(builder *b, fluid_value *v, bool is_frozen) {
    if (is_frozen && !v->is_stored) return tensor_of(b, v);
    keel_tensor *x = stored_tensor(b, v, STATE_STATISTIC);
    if (!x || is_frozen || x->node->state->role == STATE_STATISTIC) return x;
    return reject(b, "%s is a running statistic here, and an ordinary parameter elsewhere",
                  v->name);
}

static void build_batch_norm(builder *b) {
    static const char *const slots[] = {"Scale", "Bias", "Mean", "Variance"};
    fluid_value *x = input(b, "X");
    int channels = channel_axis(b, "data_layout", x);
    keel_norm_options options = {(float)overridable_number(b, "momentum", 0.9, "MomentumTensor"),
                                 read_epsilon(b, 1e-5)};
    bool is_frozen = flag_attribute(b, "use_global_stats", false);
    is_frozen |= flag_attribute(b, "is_test", false);
    if (!(options.momentum >= 0 && options.momentum <= 1)) reject(b, "the momentum must be 0 to 1");
    if (has_failed(b)) return;
    axis_order order = order_with_last(x->shape.rank, channels);
    keel_tensor *in[1 + COUNT(slots)] = {tensor_in(b, x, order)};
    for (size_t i = 0; i < COUNT(slots); i++) {
        bool is_statistic = i >= 2;
        fluid_value *v = (is_statistic && !is_frozen ? updated_input : input)(b, slots[i]);
        v = checked_vector(b, slots[i], v, x->shape.dim[channels]);
        if (v) in[1 + i] = is_statistic ? statistic(b, v, is_frozen) : tensor_of(b, v);
    }
    if (!is_frozen) run_as_training(b);
    output(b, "Y",
           value_in(b, op_batch_norm(graph_of(b), in, options, is_frozen), order, x->dtype));
}

/* ---- Norms within a sample ---- */

/* Over axes 1 and 3 of four. */
static keel_tensor *mean_within(keel_graph *g, keel_tensor *x) {
    keel_shape shape = keel_shape_of(x);
    keel_tensor *mean = keel_reduce(g, x, KEEL_MEAN, (int[]){1, 3}, 2);
    return op_reshape(g, mean, KEEL_SHAPE(shape.dim[0], 1, shape.dim[2], 1));
}

/* `blocks` is a shape of four axes that `x` can be reshaped to. */
static keel_tensor *standardised(builder *b, keel_tensor *x, keel_shape blocks) {
    keel_graph *g = graph_of(b);
    keel_tensor *seen = op_reshape(g, x, blocks),
                *epsilon = keel_constant(g, read_epsilon(b, 1e-5));
    keel_tensor *centred = keel_subtract(g, seen, mean_within(g, seen));
    keel_tensor *variance = mean_within(g, keel_multiply(g, centred, centred));
    keel_tensor *y = keel_divide(g, centred, keel_sqrt(g, keel_add(g, variance, epsilon)));
    return op_reshape(g, y, keel_shape_of(x));
}

/* Along the last axis. */
static keel_tensor *scaled_and_shifted(builder *b, keel_tensor *x) {
    if (!x) return NULL;
    int64_t length = x->shape.dim[x->shape.rank - 1];
    fluid_value *scale = checked_vector(b, "Scale", optional_input(b, "Scale"), length);
    fluid_value *bias = checked_vector(b, "Bias", optional_input(b, "Bias"), length);
    if (scale) x = keel_multiply(graph_of(b), x, tensor_of(b, scale));
    return bias ? keel_add(graph_of(b), x, tensor_of(b, bias)) : x;
}

enum { BY_GROUP, BY_CHANNEL, NOT_AT_ALL };

static void build_channel_norm(builder *b) {
    fluid_value *x = input(b, "X");
    int channels = channel_axis(b, "data_layout", x);
    if (!move_to_device(b, x)) return;
    axis_order order = order_with_last(x->shape.rank, channels);
    keel_tensor *y = tensor_in(b, x, order);
    int64_t count = x->shape.dim[channels];
    int64_t groups = variant_of(b) == BY_GROUP ? int_attribute(b, "groups", 1) : count;
    if (groups < 1 || count % groups != 0)
        reject(b, "%" PRId64 " groups do not divide the channels of %s", groups,
               show_shape(x->shape).text);
    if (has_failed(b)) return;
    int64_t pixels = shape_span(y->shape, 1, y->shape.rank - 1);
    if (variant_of(b) != NOT_AT_ALL)
        y = standardised(b, y, KEEL_SHAPE(x->shape.dim[0], pixels, groups, count / groups));
    output(b, variant_of(b) == NOT_AT_ALL ? "Out" : "Y",
           value_in(b, scaled_and_shifted(b, y), order, x->dtype));
}

static void build_layer_norm(builder *b) {
    fluid_value *x = input(b, "X");
    int first = axis_attribute(b, "begin_norm_axis", 1, x);
    if (!move_to_device(b, x)) return;
    keel_shape blocks = KEEL_SHAPE(shape_span(x->shape, 0, first), 1, 1,
                                   shape_span(x->shape, first, x->shape.rank));
    keel_tensor *y = standardised(b, op_reshape(graph_of(b), tensor_of(b, x), blocks), blocks);
    output(b, "Y", reshaped(b, value_of_tensor(b, scaled_and_shifted(b, y)), x->shape));
}

static void build_l2_norm(builder *b) {
    fluid_value *x = input(b, "X");
    int axis = axis_attribute(b, "axis", 1, x);
    if (!move_to_device(b, x)) return;
    keel_graph *g = graph_of(b);
    int along = place_in(x->order, axis);
    keel_tensor *sum =
        op_reduce(g, keel_multiply(g, x->tensor, x->tensor), REDUCE_SUM, along, along + 1);
    keel_tensor *length = keel_sqrt(g, keel_add(g, sum, keel_constant(g, read_epsilon(b, 1e-10))));
    output(b, "Out", value_in(b, keel_divide(g, x->tensor, length), x->order, x->dtype));
}

/* ---- Dropout ---- */

static void build_dropout(builder *b) {
    fluid_value *x = input(b, "X");
    float rate = (float)number_attribute(b, "dropout_prob", 0.5);
    const char *way = text_attribute(b, "dropout_implementation", "downgrade_in_infer");
    bool upscales = strcmp(way, "upscale_in_train") == 0;
    const char *key =
        arena_format(memory_of(b), "%s %.0f", output_name(b, "Out") ? output_name(b, "Out") : "",
                     number_attribute(b, "seed", 0));
    (void)flag_attribute(b, "fix_seed", false);
    if (!upscales && strcmp(way, "downgrade_in_infer") != 0)
        reject(b, "the dropout_implementation \"%s\" is not supported", way);
    if (!(rate >= 0 && rate <= 1))
        reject(b, "dropout_prob is %g, and must be 0 to 1", (double)rate);
    if (flag_attribute(b, "is_test", false) || rate == 0) {
        output(b, "Out", upscales ? x : compute_with(b, FN_MULTIPLY, x, 1 - rate));
    } else if (rate == 1) {
        output(b, "Out", compute_with(b, FN_MULTIPLY, x, 0));
    } else if (move_to_device(b, x)) {
        keel_graph *g = graph_of(b);
        keel_tensor *mask =
            op_dropout_mask(g, key, rate, upscales ? 1 / (1 - rate) : 1, x->tensor->shape);
        run_as_training(b);
        output(b, "Out", value_in(b, keel_multiply(g, x->tensor, mask), x->order, x->dtype));
    }
}

const fluid_op norm_ops[] = {
    {"batch_norm", build_batch_norm, 0},
    {"group_norm", build_channel_norm, BY_GROUP},
    {"instance_norm", build_channel_norm, BY_CHANNEL},
    {"affine_channel", build_channel_norm, NOT_AT_ALL},
    {"layer_norm", build_layer_norm, 0},
    {"norm", build_l2_norm, 0},
    {"dropout", build_dropout, 0},
    {0},
};
