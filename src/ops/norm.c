/* Batch normalisation. It expands into small per-channel nodes and one fma over the data, which
 * fusion can then repeat wherever the result is needed instead of keeping it. */
#include "graph/rewrite.h"
#include "ops/ops.h"

/* ---- y = fma(x, scale, shift), with the gradient of the whole normalisation ---- */

enum { X, SCALE, SHIFT, GAMMA, BETA, MEAN, INVERSE_DEVIATION, NORMALIZE_INPUTS };

static keel_status same_shape(node *n) {
    n->out->shape = n->in[X]->shape;
    return KEEL_OK;
}

static keel_tensor *values_per_channel(keel_graph *g, keel_shape x) {
    return op_count(g, shape_span(x, 0, x.rank - 1));
}

static void normalize_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    keel_tensor *scale = n->in[SCALE], *inverse_deviation = n->in[INVERSE_DEVIATION];
    round_at_source(dy);
    keel_tensor *centered = keel_subtract(g, n->in[X], n->in[MEAN]);
    keel_tensor *sums = op_channel_sums(g, dy, centered);
    dx[BETA] = op_row(g, sums, 0);
    dx[GAMMA] = keel_multiply(g, op_row(g, sums, 1), inverse_deviation);
    bool statistics_vary = *(const bool *)n->attributes;
    if (!statistics_vary) {
        dx[X] = keel_multiply(g, dy, scale);
        return;
    }
    /* dx = scale * (dy - mean(dy) - normalized * mean(dy * normalized)) */
    keel_tensor *share = op_negate(g, keel_divide(g, scale, values_per_channel(g, dy->shape)));
    keel_tensor *offset = keel_multiply(g, share, dx[BETA]);
    keel_tensor *slope = keel_multiply(g, keel_multiply(g, share, dx[GAMMA]), inverse_deviation);
    dx[X] = op_fma(g, centered, slope, op_fma(g, dy, scale, offset));
}

static void normalize_lower(lowering *l, const node *n) {
    lower_opcode(l, n->out, OP_FMA, n->in);
}

static const op_def normalize_op = {
    .name = "normalize",
    .attribute_bytes = sizeof(bool),
    .shape = same_shape,
    .grad = normalize_grad,
    .lower = normalize_lower,
};

/* ---- The layer ---- */

enum { WEIGHT = 1, BIAS, RUNNING_MEAN, RUNNING_VARIANCE, BATCH_NORM_INPUTS };

typedef struct batch_norm_attributes {
    keel_norm_options options;
    bool is_frozen;
} batch_norm_attributes;

static void keep_running(rewrite *r, const keel_tensor *state, keel_tensor *of_group,
                         float momentum) {
    (void)LIST_PUSH(&r->target->memory, &r->statistics,
                    (running_statistic){state->node->state, of_group, momentum});
}

static keel_tensor *batch_norm_expand(rewrite *r, const node *n) {
    const batch_norm_attributes *a = n->attributes;
    const keel_norm_options *options = &a->options;
    keel_graph *g = r->target;
    keel_tensor *in[NORMALIZE_INPUTS] = {
        [X] = rewritten(r, n->in[X]),
        [GAMMA] = rewritten(r, n->in[WEIGHT]),
        [BETA] = rewritten(r, n->in[BIAS]),
        [MEAN] = rewritten(r, n->in[RUNNING_MEAN]),
    };
    round_at_source(in[X]);
    keel_tensor *variance = rewritten(r, n->in[RUNNING_VARIANCE]);
    bool statistics_vary = r->training && !a->is_frozen &&
                           rate_factor_of(r->factors, n->in[RUNNING_MEAN]->node->state->name) != 0;
    if (statistics_vary) {
        keel_tensor *moments = op_channel_moments(g, in[X]);
        in[MEAN] = op_row(g, moments, 0);
        variance = keel_divide(g, op_row(g, moments, 1), values_per_channel(g, n->out->shape));
        keep_running(r, n->in[RUNNING_MEAN], in[MEAN], options->momentum);
        keep_running(r, n->in[RUNNING_VARIANCE], variance, options->momentum);
    }
    keel_tensor *deviation =
        keel_sqrt(g, keel_add(g, variance, keel_constant(g, options->epsilon)));
    in[INVERSE_DEVIATION] = keel_divide(g, keel_constant(g, 1), deviation);
    in[SCALE] = keel_multiply(g, in[GAMMA], in[INVERSE_DEVIATION]);
    in[SHIFT] = op_fma(g, op_negate(g, in[MEAN]), in[SCALE], in[BETA]);
    return graph_add(g, &normalize_op, in, COUNT(in), &statistics_vary);
}

static void batch_norm_outline(outliner *w, const node *n) {
    const batch_norm_attributes *a = n->attributes;
    outline_as_layer(w, n, (outline_step){STEP_BATCH_NORM, .number = a->options.epsilon});
}

static const op_def batch_norm_op = {
    .name = "batch_norm",
    .attribute_bytes = sizeof(batch_norm_attributes),
    .shape = same_shape,
    .expand = batch_norm_expand,
    .outline = batch_norm_outline,
};

keel_tensor *op_batch_norm(keel_graph *g, keel_tensor *const *in, keel_norm_options options,
                           bool is_frozen) {
    return graph_add(g, &batch_norm_op, in, BATCH_NORM_INPUTS,
                     &(batch_norm_attributes){options, is_frozen});
}

static keel_tensor *batch_norm(keel_graph *g, keel_tensor *x, keel_norm_options options) {
    if (options.momentum == 0) options.momentum = 0.9F;
    if (options.epsilon == 0) options.epsilon = 1e-5F;
    if (!(options.momentum > 0 && options.momentum <= 1))
        return graph_reject(g, "the momentum must be above 0 and at most 1");
    if (!(options.epsilon > 0 && isfinite(options.epsilon)))
        return graph_reject(g, "epsilon must be finite and above 0");
    if (x->shape.rank < 2 || x->shape.dim[x->shape.rank - 1] < 0)
        return graph_reject(
            g, "the input %s must end in an axis of channels, after at least one other",
            show_shape(x->shape).text);
    keel_shape channels = KEEL_SHAPE(x->shape.dim[x->shape.rank - 1]);
    keel_init ones = {KEEL_CONSTANT, 1};
    keel_tensor *in[BATCH_NORM_INPUTS] = {[X] = x};
    in[WEIGHT] = op_layer_state(g, "weight", (state_spec){.shape = channels, .init = ones});
    in[BIAS] = op_layer_state(g, "bias", (state_spec){.shape = channels});
    in[RUNNING_MEAN] =
        op_layer_state(g, "running_mean", (state_spec){.role = STATE_STATISTIC, .shape = channels});
    in[RUNNING_VARIANCE] = op_layer_state(
        g, "running_var", (state_spec){.role = STATE_STATISTIC, .shape = channels, .init = ones});
    return op_batch_norm(g, in, options, false);
}

keel_tensor *keel_batch_norm(keel_graph *g, const char *name, keel_tensor *x,
                             keel_norm_options options) {
    return layer_begin(g, "batch_norm", name, x) ? layer_end(g, batch_norm(g, x, options)) : NULL;
}
