#include "compile/flow.h"

enum {
    /* The cost model. Processors and GPUs alike do about this much while a byte arrives. */
    FLOPS_PER_BYTE = 16,
    LAUNCH_COST = 4096,
    /* Values this many times smaller than the largest, such as a norm's statistics, are kept. */
    SMALL_RATIO = 128,
};

/* ---- Nodes ---- */

static bool transposes(const expression *e) {
    for (int i = 0; i < e->load_count; i++)
        if (e->loads[i].stride[COLUMN_AXIS] > 1) return true;
    return false;
}

/* Each element must be read only where it is written. */
static bool reads_in_step(const map_arguments *map, int slot) {
    for (int i = 0; i < map->body.load_count; i++) {
        const view *v = &map->body.loads[i];
        if (v->slot == slot && (v->kind != map->output.kind || !same_elements(v, &map->output)))
            return false;
    }
    return true;
}

static unsigned overwritable_slots(const lowering *l, const primitive *map) {
    int64_t bytes = l->values.items[map->values[0]].bytes;
    const map_arguments *a = &map->arguments.map;
    if (space_points(&a->body) * element_bytes(a->output.kind) != bytes) return 0;
    unsigned slots = 0;
    for (int slot = 1; slot < map->slot_count; slot++)
        if (l->values.items[map->values[slot]].bytes == bytes && reads_in_step(a, slot))
            slots |= 1U << slot;
    return slots;
}

/* The CPU reduces a contraction's result tile by tile, while that is in the cache. */
static bool rides_on(const primitive *p, const primitive *before) {
    if (p->kernel != KERNEL_REDUCE || before->kernel != KERNEL_CONTRACT) return false;
    for (int slot = 1; slot < p->slot_count; slot++)
        if (p->values[slot] == before->values[0]) return true;
    return false;
}

static flow_node describe(const lowering *l, int index) {
    const primitive *p = l->primitives.items[index];
    footprint reach = kernel_footprint(p->kernel, &p->arguments);
    int64_t traffic = 0;
    for (int slot = 0; slot < reach.operand_count; slot++) traffic += reach.bytes[slot];
    flow_node n = {.slot_count = p->slot_count,
                   .written = reach.written,
                   .is_rider = index > 0 && rides_on(p, l->primitives.items[index - 1]),
                   .cost = LAUNCH_COST + traffic +
                           kernel_flops(p->kernel, &p->arguments) / FLOPS_PER_BYTE};
    if (p->kernel != KERNEL_MAP || reach.written != 1) return n;
    n.overwritable = overwritable_slots(l, p);
    n.is_light = has_cheap_terms(&p->arguments.map.body) && !transposes(&p->arguments.map.body) &&
                 2 * (traffic - reach.bytes[0]) < 3 * reach.bytes[0];
    return n;
}

/* ---- Values ---- */

static int number_values(const lowering *l, int *numbers) {
    int count = 0;
    for (size_t id = 0; id < l->values.count; id++) numbers[id] = NOT_IN_SCRATCH;
    for (size_t i = 0; i < l->primitives.count; i++)
        for (int slot = 0; slot < l->primitives.items[i]->slot_count; slot++) {
            int id = l->primitives.items[i]->values[slot];
            const value *v = &l->values.items[id];
            if (v->place.area == AREA_SCRATCH && v->bytes > 0 && numbers[id] == NOT_IN_SCRATCH)
                numbers[id] = count++;
        }
    return count;
}

static void note_uses(flow *f, int index, const lowering *l, const int *numbers) {
    flow_node *n = &f->nodes[index];
    for (int slot = 0; slot < n->slot_count; slot++) {
        int id = l->primitives.items[index]->values[slot];
        n->values[slot] = numbers[id];
        if (numbers[id] == NOT_IN_SCRATCH) continue;
        const value *source = &l->values.items[id];
        flow_value *v = &f->values[numbers[id]];
        if (v->bytes == 0)
            *v = (flow_value){source->bytes, .first_writer = index, .is_output = source->kept};
        if (flow_writes(n, slot)) v->last_writer = index;
        if (index < f->turn)
            v->last_forward_use = index;
        else
            v->read_backward = true;
    }
}

/* ---- What may be remade ---- */

/* Running a node again for one result must not leave another half written. */
static bool has_separable_results(const flow *f, const flow_node *n) {
    if (n->written == 1) return true;
    for (int slot = 0; slot < n->slot_count; slot++) {
        const flow_value *v = flow_writes(n, slot) ? &f->values[n->values[slot]] : NULL;
        if (v && v->first_writer != v->last_writer) return false;
    }
    return true;
}

static bool can_be_remade(const flow *f, const flow_value *v) {
    if (v->is_output || v->last_writer >= f->turn) return false;
    for (int writer = v->first_writer; writer <= v->last_writer; writer++)
        if (!has_separable_results(f, &f->nodes[writer])) return false;
    return true;
}

static bool is_free_to_remake(const flow *f, const flow_value *v) {
    const flow_node *n = &f->nodes[v->first_writer];
    if (!v->read_backward || !n->is_light || v->first_writer != v->last_writer) return false;
    for (int slot = 0; slot < n->slot_count; slot++) {
        const flow_value *source = flow_reads(n, slot) ? &f->values[n->values[slot]] : NULL;
        if (!source || source->keeping == KEEP_ALWAYS) continue;
        if (source->keeping == KEEP_NEVER || !source->read_backward) return false;
    }
    return true;
}

static void pass_uses_to_sources(flow *f, const flow_value *v) {
    const flow_node *n = &f->nodes[v->first_writer];
    for (int slot = 0; slot < n->slot_count; slot++) {
        if (!flow_reads(n, slot)) continue;
        int *use = &f->values[n->values[slot]].last_forward_use;
        *use = max_int(*use, v->last_forward_use);
    }
}

static void choose_keeping(flow *f) {
    int64_t largest = 0;
    for (int id = 0; id < f->value_count && f->values[id].first_writer < f->turn; id++)
        largest = max_i64(largest, f->values[id].bytes);
    FOR_EACH (flow_value, v, f->values, f->value_count) {
        if (v->bytes * SMALL_RATIO < largest || !can_be_remade(f, v)) continue;
        v->keeping = is_free_to_remake(f, v) ? KEEP_NEVER : KEEP_IF_ROOM;
        if (v->keeping == KEEP_NEVER) pass_uses_to_sources(f, v);
    }
}

/* A node is repeated once at most for each result, and brings its KEEP_NEVER inputs' with it. */
static int most_repeats(const flow *f, const flow_node *n) {
    int repeats = 0;
    for (int slot = 0; slot < n->slot_count; slot++) {
        if (n->values[slot] == NOT_IN_SCRATCH) continue;
        keeping kind = f->values[n->values[slot]].keeping;
        repeats += flow_writes(n, slot) ? kind != KEEP_ALWAYS : kind == KEEP_NEVER;
    }
    return repeats;
}

static int find_turn(const lowering *l) {
    for (size_t i = 0; i < l->primitives.count; i++)
        if (l->primitives.items[i]->origin.pass == PASS_BACKWARD) return (int)i;
    return 0;
}

keel_status flow_build(flow *f, arena *a, const lowering *l, int *numbers) {
    *f = (flow){.node_count = (int)l->primitives.count,
                .value_count = number_values(l, numbers),
                .turn = find_turn(l)};
    f->nodes = ARENA_NEW(a, flow_node, (size_t)f->node_count);
    f->values = ARENA_NEW(a, flow_value, (size_t)f->value_count);
    if (!f->nodes || !f->values) return fail_memory(l->error);
    for (int i = 0; i < f->node_count; i++) {
        f->nodes[i] = describe(l, i);
        note_uses(f, i, l, numbers);
    }
    choose_keeping(f);
    f->most_steps = f->node_count;
    for (int i = 0; i < f->turn; i++) f->most_steps += most_repeats(f, &f->nodes[i]);
    return KEEL_OK;
}
