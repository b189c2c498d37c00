/* Dropout. A mask's element depends on the seed, the layer's name, the step, the sample's place
 * in the whole batch and the element's place in the sample; so not on groups or devices. */
#include "graph/rewrite.h"
#include "kernels/random.h"
#include "ops/ops.h"

typedef struct dropout_attributes {
    const char *name;
    float rate, kept;
    keel_shape shape;
} dropout_attributes;

static keel_status dropout_shape(node *n) {
    const dropout_attributes *a = n->attributes;
    if (!(a->rate >= 0 && a->rate < 1))
        return node_reject(n, "the rate must be at least 0 and below 1");
    if (shape_batch_axis(a->shape) > 0)
        return node_reject(n, "the batch axis of %s must come first", show_shape(a->shape).text);
    n->out->shape = a->shape;
    return KEEL_OK;
}

static void mask_lower(lowering *l, const node *n) {
    const dropout_attributes *a = n->attributes;
    int samples = shape_batch_axis(a->shape) == 0 ? (int)l->samples : 1;
    uint64_t key = random_stream_for(random_stream_for(l->seed, "dropout").key, a->name).key;
    int values[] = {define_value(l, n->out, (place){0}), control_value(l)};
    emit(l, KERNEL_DROPOUT, values, COUNT(values))->arguments.dropout = (dropout_arguments){
        .samples = samples,
        .elements = lowered_count(l, n->out) / samples,
        .key = {(uint32_t)key, (uint32_t)(key >> 32)},
        .threshold = (uint32_t)(a->rate * 0x1p32),
        .kept = a->kept,
    };
}

static const op_def mask_op = {
    .name = "dropout",
    .attribute_bytes = sizeof(dropout_attributes),
    .shape = dropout_shape,
    .lower = mask_lower,
};

keel_tensor *op_dropout_mask(keel_graph *g, const char *name, float rate, float kept,
                             keel_shape shape) {
    return graph_add(g, &mask_op, NULL, 0, &(dropout_attributes){name, rate, kept, shape});
}

static keel_tensor *dropout_expand(rewrite *r, const node *n) {
    const dropout_attributes *a = n->attributes;
    keel_tensor *x = rewritten(r, n->in[0]);
    if (!r->training || a->rate == 0) return x;
    keel_tensor *mask = op_dropout_mask(r->target, a->name, a->rate, 1 / (1 - a->rate), a->shape);
    return keel_multiply(r->target, x, mask);
}

static const op_def dropout_op = {
    .name = "dropout",
    .attribute_bytes = sizeof(dropout_attributes),
    .shape = dropout_shape,
    .expand = dropout_expand,
    .outline = outline_as_identity,
};

keel_tensor *keel_dropout(keel_graph *g, const char *name, keel_tensor *x, float rate) {
    if (!layer_begin(g, "dropout", name, x)) return NULL;
    dropout_attributes a = {g->scope.layer, rate, .shape = x->shape};
    return layer_end(g, GRAPH_ADD(g, &dropout_op, &a, op_to_float(g, x)));
}
