/* Choosing the largest elements of each row, as the mining of hard negatives does. */
#include "ops/ops.h"

static keel_status select_shape(node *n) {
    keel_shape scores = n->out->shape = n->in[0]->shape, counts = n->in[1]->shape;
    if (scores.rank == 2 && shape_equal(counts, KEEL_SHAPE(scores.dim[0], 1))) return KEEL_OK;
    return node_reject(n, "the counts %s do not fit the rows of %s", show_shape(counts).text,
                       show_shape(scores).text);
}

static void select_lower(lowering *l, const node *n) {
    int values[] = {define_value(l, n->out, (place){0}), value_of(l, n->in[0]),
                    value_of(l, n->in[1])};
    emit(l, KERNEL_SELECT, values, COUNT(values))->arguments.select =
        (select_arguments){lowered_span(l, n->out, 0, 1), lowered_span(l, n->out, 1, 2)};
}

static const op_def select_op = {
    .name = "keep_largest", .shape = select_shape, .lower = select_lower};

keel_tensor *op_keep_largest(keel_graph *g, keel_tensor *scores, keel_tensor *counts) {
    scores = op_to_float(g, scores);
    counts = op_to_float(g, counts);
    return GRAPH_ADD(g, &select_op, NULL, scores, counts);
}
