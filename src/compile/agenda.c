#include "compile/agenda.h"

agenda agenda_create(arena *a, const flow *f) {
    return (agenda){.flow = f,
                    .steps = ARENA_NEW(a, int, (size_t)f->most_steps),
                    .absent = ARENA_NEW(a, bool, (size_t)f->value_count),
                    .wanted = ARENA_NEW(a, bool, (size_t)f->node_count)};
}

static void append(agenda *order, int index) {
    order->steps[order->step_count++] = index;
    order->cost += order->flow->nodes[index].cost;
}

static bool writes_value(const flow_node *n, int id) {
    for (int slot = 0; slot < n->slot_count; slot++)
        if (n->values[slot] == id && flow_writes(n, slot)) return true;
    return false;
}

/* The nodes [first, last] hold all that are wanted. */
typedef struct span {
    int first, last;
} span;

static void want_inputs(agenda *order, const flow_node *n, span *wanted) {
    for (int slot = 0; slot < n->slot_count; slot++) {
        int id = n->values[slot];
        if (!flow_reads(n, slot) || !order->absent[id]) continue;
        const flow_value *v = &order->flow->values[id];
        for (int writer = v->first_writer; writer <= v->last_writer; writer++)
            order->wanted[writer] |= writes_value(&order->flow->nodes[writer], id);
        *wanted =
            (span){min_int(wanted->first, v->first_writer), max_int(wanted->last, v->last_writer)};
    }
}

/* A KEEP_NEVER value that only helps to remake others is dropped again at once. */
static void repeat(agenda *order, int index) {
    const flow_node *n = &order->flow->nodes[index];
    append(order, index);
    order->wanted[index] = false;
    for (int slot = 0; slot < n->slot_count; slot++)
        if (flow_writes(n, slot))
            order->absent[n->values[slot]] =
                order->flow->values[n->values[slot]].keeping == KEEP_NEVER;
}

static void remake_inputs(agenda *order, const flow_node *n) {
    span wanted = {order->flow->turn, -1};
    want_inputs(order, n, &wanted);
    for (int index = wanted.last; index >= wanted.first; index--)
        if (order->wanted[index]) want_inputs(order, &order->flow->nodes[index], &wanted);
    for (int index = wanted.first; index <= wanted.last; index++)
        if (order->wanted[index]) repeat(order, index);
    for (int slot = 0; slot < n->slot_count; slot++)
        if (flow_reads(n, slot)) order->absent[n->values[slot]] = false;
}

void agenda_fill(agenda *order, const bool *dropped) {
    const flow *f = order->flow;
    order->step_count = 0;
    order->cost = 0;
    for (int id = 0; id < f->value_count; id++) {
        keeping kind = f->values[id].keeping;
        order->absent[id] = kind == KEEP_IF_ROOM ? dropped[id] : kind == KEEP_NEVER;
    }
    for (int index = 0; index < f->node_count; index++) {
        if (index >= f->turn) remake_inputs(order, &f->nodes[index]);
        /* Nothing may come between a node and its rider. */
        if (index >= f->turn && index + 1 < f->node_count && f->nodes[index + 1].is_rider)
            remake_inputs(order, &f->nodes[index + 1]);
        append(order, index);
    }
}
