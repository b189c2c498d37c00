#include "compile/prologue.h"

/* NULL if the primitive takes none. Otherwise, this also gives the channels of its image. */
static prologue *prologue_of(primitive *p, int *channels) {
    if (p->kernel == KERNEL_MAX_POOL) {
        *channels = p->arguments.pool.channels;
        return &p->arguments.pool.prologue;
    }
    if (p->kernel == KERNEL_WINOGRAD && p->arguments.winograd.stage == WINOGRAD_IMAGE) {
        *channels = p->arguments.winograd.channels;
        return &p->arguments.winograd.prologue;
    }
    if (p->kernel != KERNEL_CONTRACT || p->arguments.contract.direction == DATA_GRADIENT)
        return NULL;
    *channels = p->arguments.contract.inputs;
    return &p->arguments.contract.prologue;
}

/* The value that a term loads through this view, or 0. */
static int value_loaded(const primitive *map, int index, view wanted) {
    const expression *e = &map->arguments.map.body;
    if (e->terms[index].code != OP_LOAD) return 0;
    const view *v = &e->loads[e->terms[index].argument[0]];
    return v->kind == VIEW_F32 && same_elements(v, &wanted) ? map->values[v->slot] : 0;
}

bool match_norm(const primitive *map, norm *n) {
    const expression *e = &map->arguments.map.body;
    const term *last = &e->terms[e->results[0]];
    *n = (norm){{true, -INFINITY, INFINITY}, .channels = e->dim[COLUMN_AXIS]};
    n->rounded = last->code == OP_ROUND;
    if (n->rounded) last = &e->terms[last->argument[0]];
    if (last->code == OP_RELU6) n->prologue.high = 6;
    if (last->code == OP_RELU6 || last->code == OP_RELU) {
        n->prologue.low = 0;
        last = &e->terms[last->argument[0]];
    }
    if (last->code != OP_FMA || !writes_densely(map)) return false;
    view by_channel = dense_view(KEEL_F32, KEEL_SHAPE(n->channels));
    n->image = value_loaded(map, last->argument[0], whole_view(e));
    n->scale = value_loaded(map, last->argument[1], by_channel);
    n->shift = value_loaded(map, last->argument[2], by_channel);
    return n->image != 0 && n->scale != 0 && n->shift != 0;
}

bool takes_norm(primitive *reader, int id, const norm *n) {
    int channels = 0;
    const prologue *own = reader ? prologue_of(reader, &channels) : NULL;
    if (!own || own->present || reader->values[1] != id || channels != n->channels) return false;
    if (n->rounded && (reader->kernel != KERNEL_CONTRACT ||
                       reader->arguments.contract.precision != PRECISION_BF16))
        return false;
    const expression *epilogue = expression_of(reader);
    for (int i = 0; epilogue && i < epilogue->load_count; i++)
        if (epilogue->loads[i].slot == 1) return false;
    return reader->slot_count + 2 <= MAX_OPERANDS;
}

primitive with_norm(const primitive *reader, const norm *n) {
    primitive fused = *reader;
    int channels = 0;
    *prologue_of(&fused, &channels) = n->prologue;
    /* An epilogue's operands make way. */
    expression *epilogue = expression_of(&fused);
    for (int i = 0; epilogue && i < epilogue->load_count; i++)
        if (epilogue->loads[i].slot >= PROLOGUE_SCALE) epilogue->loads[i].slot += 2;
    for (int slot = fused.slot_count - 1; slot >= PROLOGUE_SCALE; slot--)
        fused.values[slot + 2] = fused.values[slot];
    fused.slot_count = max_int(fused.slot_count, PROLOGUE_SCALE) + 2;
    fused.values[1] = n->image;
    fused.values[PROLOGUE_SCALE] = n->scale;
    fused.values[PROLOGUE_SHIFT] = n->shift;
    return fused;
}
