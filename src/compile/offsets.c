#include "compile/offsets.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

/* The bytes that a copy holds from one step to another. */
typedef struct tenancy {
    int first, last;
    int holder; /* itself; or the tenancy whose bytes it takes over, and which lasts for both */
    int64_t bytes, offset;
} tenancy;

/* A holder, during one attempt at placing them all. */
typedef struct tenant {
    int first, last, tenancy;
    int64_t bytes, offset, priority;
} tenant;

block_layout layout_create(arena *a, const flow *f) {
    int results = 1;
    for (int i = 0; i < f->node_count; i++)
        results = max_int(results, __builtin_popcount(f->nodes[i].written));
    size_t steps = (size_t)f->most_steps;
    size_t copies = (size_t)f->value_count + (steps - (size_t)f->node_count) * (size_t)results;
    return (block_layout){.tenancies = ARENA_NEW(a, tenancy, copies),
                          .operands = arena_array(a, steps, sizeof(int[MAX_OPERANDS])),
                          .latest = ARENA_NEW(a, int, (size_t)f->value_count),
                          .changes = ARENA_NEW(a, int64_t, steps + 2),
                          .queue = ARENA_NEW(a, tenant, copies),
                          .placed = ARENA_NEW(a, tenant, copies)};
}

/* ---- Lifetimes ---- */

static void note_step(block_layout *l, const agenda *order, int step) {
    const flow_node *n = &order->flow->nodes[order->steps[step]];
    /* A rider's result must be clear of the operands of the launch that carries it too. */
    int first = n->is_rider ? step - 1 : step;
    for (int slot = 0; slot < n->slot_count; slot++) {
        int id = n->values[slot];
        if (id == NOT_IN_SCRATCH) continue;
        const flow_value *v = &order->flow->values[id];
        if (v->first_writer == order->steps[step]) {
            int fresh = l->latest[id] = l->tenancy_count++;
            l->tenancies[fresh] =
                (tenancy){.first = first, .holder = fresh, .bytes = round_up(v->bytes, CACHE_LINE)};
        }
        l->operands[step][slot] = l->latest[id];
        l->tenancies[l->latest[id]].last = step;
    }
}

static void write_in_place(block_layout *l, const flow_node *n, int step) {
    if (n->overwritable == 0 || !flow_writes(n, 0)) return;
    tenancy *result = &l->tenancies[l->operands[step][0]];
    for (int slot = 1; slot < n->slot_count && result->first == step; slot++) {
        if ((n->overwritable >> slot & 1) == 0 || !flow_reads(n, slot)) continue;
        int holder = l->tenancies[l->operands[step][slot]].holder;
        if (l->tenancies[holder].last != step) continue;
        l->tenancies[holder].last = result->last;
        result->holder = holder;
        return;
    }
}

static int64_t peak_in_use(const block_layout *l) {
    memset(l->changes, 0, ((size_t)l->step_count + 2) * sizeof *l->changes);
    for (int i = 0; i < l->tenancy_count; i++) {
        const tenancy *t = &l->tenancies[i];
        if (t->holder != i) continue;
        l->changes[t->first] += t->bytes;
        l->changes[t->last + 1] -= t->bytes;
    }
    int64_t peak = 0, in_use = 0;
    for (int step = 0; step < l->step_count; step++) {
        in_use += l->changes[step];
        peak = max_i64(peak, in_use);
    }
    return peak;
}

int64_t layout_measure(block_layout *l, const agenda *order) {
    const flow *f = order->flow;
    l->tenancy_count = 0;
    l->step_count = order->step_count;
    for (int step = 0; step < order->step_count; step++) note_step(l, order, step);
    for (int id = 0; id < f->value_count; id++)
        if (f->values[id].is_output) l->tenancies[l->latest[id]].last = order->step_count;
    for (int step = 0; step < order->step_count; step++)
        write_in_place(l, &f->nodes[order->steps[step]], step);
    return peak_in_use(l);
}

/* ---- Offsets ---- */

/* Small ones can fill the gaps that large ones leave. */
static int64_t by_size(const tenancy *t) {
    return t->bytes;
}

/* Nested lifetimes, like those of what the backward pass reads, then stack with no gap. */
static int64_t by_length(const tenancy *t) {
    return t->last - t->first;
}

static int64_t by_area(const tenancy *t) {
    return t->bytes * (t->last - t->first + 1);
}

static int higher_priority_first(const void *left, const void *right) {
    const tenant *a = left, *b = right;
    if (a->priority != b->priority) return a->priority > b->priority ? -1 : 1;
    int longer = (b->last - b->first) - (a->last - a->first);
    return longer != 0 ? longer : a->tenancy - b->tenancy;
}

/* `placed` is by rising offset. Returns where the newcomer ends. */
static int64_t place_lowest(tenant *placed, int count, tenant t) {
    int at = 0;
    for (; at < count && placed[at].offset < t.offset + t.bytes; at++)
        if (placed[at].last >= t.first && t.last >= placed[at].first)
            t.offset = max_i64(t.offset, placed[at].offset + placed[at].bytes);
    while (at > 0 && placed[at - 1].offset > t.offset) at--;
    memmove(placed + at + 1, placed + at, (size_t)(count - at) * sizeof *placed);
    placed[at] = t;
    return t.offset + t.bytes;
}

/* Keeps the offsets only if they make the block smaller than `best`. Returns its size. */
static int64_t try_order(block_layout *l, int64_t (*priority)(const tenancy *), int64_t best) {
    int count = 0;
    for (int i = 0; i < l->tenancy_count; i++) {
        const tenancy *t = &l->tenancies[i];
        if (t->holder == i)
            l->queue[count++] = (tenant){t->first, t->last, i, t->bytes, .priority = priority(t)};
    }
    qsort(l->queue, (size_t)count, sizeof *l->queue, higher_priority_first);
    int64_t size = 0;
    for (int i = 0; i < count && size < best; i++)
        size = max_i64(size, place_lowest(l->placed, i, l->queue[i]));
    if (size >= best) return best;
    for (int i = 0; i < count; i++) l->tenancies[l->placed[i].tenancy].offset = l->placed[i].offset;
    return size;
}

int64_t layout_place(block_layout *l) {
    static int64_t (*const orders[])(const tenancy *) = {by_size, by_area, by_length};
    int64_t peak = peak_in_use(l), best = INT64_MAX;
    for (size_t i = 0; i < COUNT(orders) && best > peak + peak / 256; i++)
        best = try_order(l, orders[i], best);
    return best;
}

int64_t layout_operand(const block_layout *l, int step, int slot) {
    return l->tenancies[l->tenancies[l->operands[step][slot]].holder].offset;
}

int64_t layout_output(const block_layout *l, int id) {
    return l->tenancies[l->tenancies[l->latest[id]].holder].offset;
}
