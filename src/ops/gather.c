/* Taking rows of a table, as an embedding does. */
#include "ops/ops.h"

typedef struct gather_attributes {
    kernel_id kernel;
    keel_shape table;
} gather_attributes;

static keel_status gather_shape(node *n) {
    const gather_attributes *a = n->attributes;
    if (a->table.rank != 2 || shape_batch_axis(a->table) >= 0 || a->table.dim[0] > 1 << 24)
        return node_reject(n, "the table %s must be a matrix of at most 2^24 rows",
                           show_shape(a->table).text);
    n->out->shape = a->table;
    if (a->kernel == KERNEL_GATHER) n->out->shape.dim[0] = shape_elements(n->in[1]->shape);
    return KEEL_OK;
}

static void gather_lower(lowering *l, const node *n) {
    const gather_attributes *a = n->attributes;
    int values[] = {define_value(l, n->out, (place){0}), value_of(l, n->in[0]),
                    value_of(l, n->in[1])};
    emit(l, a->kernel, values, COUNT(values))->arguments.gather =
        (gather_arguments){(int)a->table.dim[0], (int)a->table.dim[1], lowered_count(l, n->in[1])};
}

static void gather_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    gather_attributes a = {KERNEL_GATHER_GRADIENT, n->in[0]->shape};
    dx[0] = GRAPH_ADD(g, n->op, &a, dy, n->in[1]);
}

static const op_def gather_op = {
    .name = "gather",
    .attribute_bytes = sizeof(gather_attributes),
    .shape = gather_shape,
    .grad = gather_grad,
    .lower = gather_lower,
};

keel_tensor *op_gather(keel_graph *g, keel_tensor *table, keel_tensor *numbers) {
    gather_attributes a = {KERNEL_GATHER, keel_shape_of(table)};
    table = op_to_float(g, table);
    numbers = op_to_float(g, numbers);
    return GRAPH_ADD(g, &gather_op, &a, table, numbers);
}
