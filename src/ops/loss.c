/* Softmax, losses and scores, all composed of maps and reductions. */
#include "graph/rewrite.h"
#include "ops/metrics.h"
#include "ops/ops.h"

static keel_tensor *along_classes(keel_graph *g, keel_tensor *x, reduce_kind kind) {
    int rank = keel_shape_of(x).rank;
    return op_reduce(g, x, kind, rank - 1, rank);
}

/* ---- Softmax ---- */

static keel_status check_classes(const node *n) {
    keel_shape x = n->in[0]->shape;
    if (x.rank > 0 && x.dim[x.rank - 1] > 0) return KEEL_OK;
    return node_reject(n, "the input %s must end in an axis of classes", show_shape(x).text);
}

static keel_status softmax_shape(node *n) {
    n->out->shape = n->in[0]->shape;
    return check_classes(n);
}

/* Keeps exp() from overflowing. A shift changes no softmax, so it needs no gradient. */
static keel_tensor *shifted_logits(keel_graph *g, keel_tensor *logits) {
    return keel_subtract(g, logits, op_stop_gradient(g, along_classes(g, logits, REDUCE_MAX)));
}

static keel_tensor *softmax_expand(rewrite *r, const node *n) {
    keel_graph *g = r->target;
    keel_tensor *powers = keel_exp(g, shifted_logits(g, rewritten(r, n->in[0])));
    return keel_divide(g, powers, along_classes(g, powers, REDUCE_SUM));
}

static const op_def softmax_op = {
    .name = "softmax", .shape = softmax_shape, .expand = softmax_expand};

keel_tensor *keel_softmax(keel_graph *g, keel_tensor *x) {
    return GRAPH_ADD(g, &softmax_op, NULL, x);
}

/* ---- Scores against labels ---- */

static keel_status labelled_shape(node *n) {
    TRY(check_classes(n));
    keel_tensor *labels = n->in[1];
    keel_shape scores = n->out->shape = n->in[0]->shape;
    n->out->shape.dim[--n->out->shape.rank] = 0;
    if (labels->type != KEEL_I32)
        return node_reject(n, "the labels are %s, and must be i32", type_name(labels->type));
    if (!shape_equal(labels->shape, n->out->shape))
        return node_reject(n, "the labels %s do not fit the scores %s",
                           show_shape(labels->shape).text, show_shape(scores).text);
    /* Only a reshape keeps a type, so this finds the input that the executor has to check. */
    while (!is_input(labels)) labels = labels->node->in[0];
    int64_t classes = scores.dim[scores.rank - 1];
    labels->index_limit =
        labels->index_limit == 0 ? classes : min_i64(labels->index_limit, classes);
    return KEEL_OK;
}

/* Each row's element at its label, as a sum, so that no label is ever used as an address. */
static keel_tensor *pick(keel_graph *g, keel_tensor *x, keel_tensor *labels, keel_shape scores) {
    keel_tensor *classes = op_positions(g, KEEL_SHAPE(scores.dim[scores.rank - 1]));
    scores.dim[scores.rank - 1] = 1;
    labels = op_reshape(g, labels, scores);
    return along_classes(g, op_if_equal(g, classes, labels, x, keel_constant(g, 0)), REDUCE_SUM);
}

/* The mean of each row under the target: the element at the label, mixed with the row's mean. */
static keel_tensor *under_target(rewrite *r, const node *n, keel_tensor *x) {
    keel_graph *g = r->target;
    keel_shape scores = n->in[0]->shape;
    float smoothing = *(const float *)n->attributes;
    keel_tensor *picked = pick(g, x, rewritten(r, n->in[1]), scores);
    if (smoothing == 0) return picked;
    keel_tensor *mean =
        keel_divide(g, along_classes(g, x, REDUCE_SUM), op_count(g, scores.dim[scores.rank - 1]));
    keel_tensor *pull = keel_subtract(g, mean, picked);
    return keel_add(g, picked, keel_multiply(g, keel_constant(g, smoothing), pull));
}

static keel_tensor *cross_entropy_expand(rewrite *r, const node *n) {
    keel_graph *g = r->target;
    const keel_tensor *scores = n->in[0];
    if (scores->node->op != &softmax_op) {
        keel_tensor *picked = pick(g, rewritten(r, scores), rewritten(r, n->in[1]), scores->shape);
        return op_reshape(g, op_negate(g, keel_log(g, picked)), n->out->shape);
    }
    keel_tensor *logits = shifted_logits(g, rewritten(r, scores->node->in[0]));
    keel_tensor *log_total = keel_log(g, along_classes(g, keel_exp(g, logits), REDUCE_SUM));
    return op_reshape(g, keel_subtract(g, log_total, under_target(r, n, logits)), n->out->shape);
}

static const op_def cross_entropy_op = {
    .name = "cross_entropy",
    .attribute_bytes = sizeof(float), /* the smoothing, which is 0 unless a softmax comes first */
    .shape = labelled_shape,
    .expand = cross_entropy_expand,
};

keel_tensor *keel_cross_entropy(keel_graph *g, keel_tensor *probabilities, keel_tensor *labels) {
    return GRAPH_ADD(g, &cross_entropy_op, &(float){0}, probabilities, labels);
}

keel_tensor *op_smoothed_cross_entropy(keel_graph *g, keel_tensor *logits, keel_tensor *labels,
                                       float smoothing) {
    return GRAPH_ADD(g, &cross_entropy_op, &smoothing, keel_softmax(g, logits), labels);
}

keel_tensor *op_entropy_of_logits(keel_graph *g, keel_tensor *logits, keel_tensor *labels) {
    keel_tensor *shifted = logits ? shifted_logits(g, logits) : NULL;
    if (!shifted) return NULL;
    keel_tensor *log_total = keel_log(g, along_classes(g, keel_exp(g, shifted), REDUCE_SUM));
    return keel_subtract(g, log_total, pick(g, shifted, labels, shifted->shape));
}

static keel_tensor *is_correct_expand(rewrite *r, const node *n) {
    keel_graph *g = r->target;
    int rank = n->in[0]->shape.rank;
    keel_tensor *best =
        op_reshape(g, op_argmax(g, rewritten(r, n->in[0]), rank - 1, rank), n->out->shape);
    keel_tensor *yes = keel_constant(g, 1), *no = keel_constant(g, 0);
    return op_if_equal(g, best, rewritten(r, n->in[1]), yes, no);
}

static const op_def is_correct_op = {
    .name = "is_correct", .shape = labelled_shape, .expand = is_correct_expand};

keel_tensor *op_is_correct(keel_graph *g, keel_tensor *scores, keel_tensor *labels) {
    return GRAPH_ADD(g, &is_correct_op, NULL, scores, labels);
}

/* ---- Squared error ---- */

/* It does not broadcast: [N,1] against [N] is a mistake that would train without complaint. */
static keel_status squared_error_shape(node *n) {
    keel_shape prediction = n->out->shape = n->in[0]->shape, target = n->in[1]->shape;
    if (shape_equal(prediction, target)) return KEEL_OK;
    return node_reject(n, "the prediction %s does not fit the target %s",
                       show_shape(prediction).text, show_shape(target).text);
}

static keel_tensor *squared_error_expand(rewrite *r, const node *n) {
    keel_tensor *miss = keel_subtract(r->target, rewritten(r, n->in[0]), rewritten(r, n->in[1]));
    return keel_multiply(r->target, miss, miss);
}

static const op_def squared_error_op = {
    .name = "squared_error", .shape = squared_error_shape, .expand = squared_error_expand};

keel_tensor *keel_squared_error(keel_graph *g, keel_tensor *prediction, keel_tensor *target) {
    return GRAPH_ADD(g, &squared_error_op, NULL, prediction, target);
}
