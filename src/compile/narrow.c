#include "compile/narrow.h"

/* Where a kernel is told the kind of a slot that it fixes, or NULL if it takes only f32 there. */
static view_kind *kind_of_slot(primitive *p, int slot) {
    contract_arguments *a = &p->arguments.contract;
    switch (p->kernel) {
    case KERNEL_MAP: return slot == 0 && writes_densely(p) ? &p->arguments.map.output.kind : NULL;
    case KERNEL_CONTRACT: {
        int filter_slot = a->direction == FILTER_GRADIENT ? 0 : 2;
        bool is_image = slot <= 2 && slot != filter_slot;
        return is_image && a->precision == PRECISION_BF16 ? &a->kinds[slot] : NULL;
    }
    case KERNEL_MAX_POOL: return slot == 1 || slot == 2 ? &p->arguments.pool.kinds[slot] : NULL;
    case KERNEL_MAX_POOL_GRADIENT: return slot == 2 ? &p->arguments.pool.kinds[slot] : NULL;
    default: return NULL;
    }
}

/* Whether nothing but the primitive's expression reads a slot. */
static bool is_only_viewed(primitive *p, int slot) {
    if (p->kernel != KERNEL_CONTRACT) return expression_of(p) && slot > 0;
    return slot >= (p->arguments.contract.prologue.present ? PROLOGUE_END : PROLOGUE_SCALE);
}

/* The store will round. */
static void drop_last_rounding(expression *e) {
    if (e->term_count == 0 || e->results[0] != e->term_count - 1) return;
    const term *last = &e->terms[e->results[0]];
    if (last->code != OP_ROUND) return;
    e->results[0] = last->argument[0];
    e->term_count--;
}

static void narrow_slot(primitive *p, int slot) {
    view_kind *kind = kind_of_slot(p, slot);
    if (kind) *kind = VIEW_BF16;
    expression *e = expression_of(p);
    if (!e) return;
    FOR_EACH (view, v, e->loads, e->load_count)
        if (v->slot == slot && v->kind == VIEW_F32) v->kind = VIEW_BF16;
    if (slot == 0) drop_last_rounding(e);
}

keel_status narrow_values(lowering *l) {
    bool *narrow = ARENA_NEW(l->memory, bool, l->values.count);
    if (!narrow) return fail_memory(l->error);
    value *values = l->values.items;
    primitive **primitives = l->primitives.items;
    for (size_t id = 0; id < l->values.count; id++)
        narrow[id] = values[id].fits_bf16 && !is_visible(&values[id]);
    for (size_t i = 0; i < l->primitives.count; i++)
        for (int slot = 0; slot < primitives[i]->slot_count; slot++)
            if (!kind_of_slot(primitives[i], slot) && !is_only_viewed(primitives[i], slot))
                narrow[primitives[i]->values[slot]] = false;

    for (size_t i = 0; i < l->primitives.count; i++)
        for (int slot = 0; slot < primitives[i]->slot_count; slot++)
            if (narrow[primitives[i]->values[slot]]) narrow_slot(primitives[i], slot);
    for (size_t id = 0; id < l->values.count; id++) {
        if (!narrow[id]) continue;
        values[id].bytes /= 2;
        values[id].sample_bytes /= 2;
    }
    return KEEL_OK;
}
