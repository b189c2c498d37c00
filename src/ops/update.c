/* The ops that write in place. A guard's result stands for the step_control, so an update, which
 * reads that, is ordered after it like any other reader. */
#include "ops/ops.h"

static keel_status scalar_shape(node *n) {
    (void)n;
    return KEEL_OK;
}

static void guard_lower(lowering *l, const node *n) {
    int values[] = {control_value(l), value_of(l, n->in[0])};
    emit(l, KERNEL_GUARD, values, COUNT(values))->arguments.guard.count =
        lowered_count(l, n->in[0]);
    share_value(l, n->out, values[0]);
}

static const op_def guard_op = {.name = "guard", .shape = scalar_shape, .lower = guard_lower};

keel_tensor *op_guard(keel_graph *g, keel_tensor *x) {
    return GRAPH_ADD(g, &guard_op, NULL, x);
}

static keel_status update_shape(node *n) {
    n->out->shape = n->in[UPDATE_WEIGHT]->shape;
    return KEEL_OK;
}

static void update_lower(lowering *l, const node *n) {
    int values[MAX_OPERANDS] = {0};
    for (size_t slot = 0; slot < n->input_count; slot++) values[slot] = value_of(l, n->in[slot]);
    update_arguments *a = &emit(l, KERNEL_UPDATE, values, (int)n->input_count)->arguments.update;
    *a = *(const update_arguments *)n->attributes;
    a->count = lowered_count(l, n->out);
    share_value(l, n->out, values[UPDATE_WEIGHT]);
}

static const op_def update_op = {
    .name = "update",
    .attribute_bytes = sizeof(update_arguments),
    .shape = update_shape,
    .lower = update_lower,
};

keel_tensor *op_update(keel_graph *g, update_arguments arguments, keel_tensor *const *inputs) {
    return graph_add(g, &update_op, inputs, UPDATE_SLOTS + (size_t)arguments.slot_count,
                     &arguments);
}
