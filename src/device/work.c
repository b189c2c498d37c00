#include "device/work.h"

static const expression *expression_in(const launch *l) {
    if (l->kernel == KERNEL_MAP) return &l->arguments.map.body;
    if (l->kernel == KERNEL_REDUCE) return &l->arguments.reduce.body;
    return NULL;
}

/* A view with gaps, such as a part of a concatenation, reaches further than it reads. */
static int64_t operand_bytes(const launch *l, int slot) {
    const expression *e = expression_in(l);
    if (!e) return l->footprint.bytes[slot];
    int64_t most = sizeof(float);
    for (int axis = 0; axis < SPACE_RANK; axis++) most *= e->dim[axis];
    return min_i64(l->footprint.bytes[slot], most);
}

static bool is_result_of(const launch *first, address at) {
    return at.buffer == first->operands[0].buffer && at.offset == first->operands[0].offset;
}

/* Those after the first find its result in cache. */
static int64_t traffic(const launch *l, const launch *first) {
    int64_t bytes = 0;
    for (int slot = 0; slot < l->footprint.operand_count; slot++) {
        bool in_place = l->kernel == KERNEL_UPDATE && (l->footprint.written >> slot & 1);
        if (l == first || !is_result_of(first, l->operands[slot]))
            bytes += operand_bytes(l, slot) * (in_place ? 2 : 1);
    }
    return bytes;
}

static void describe_contraction(const contract_arguments *a, launch_work *w) {
    static const char *const kinds[][3] = {
        {"contraction", "data gradient", "filter gradient"},
        {"depthwise", "depthwise data gradient", "depthwise filter gradient"}};
    w->kind = kinds[is_depthwise(a)][a->direction];
    w->taps = a->window.y.taps * a->window.x.taps;
    w->stride = a->window.y.stride;
    w->depth = a->direction == FILTER_GRADIENT
                   ? output_pixels(&a->window)
                   : w->taps * (a->direction == FORWARD ? a->inputs : a->outputs) / a->groups;
}

launch_work work_of(const launch *first, size_t count) {
    launch_work w = {kernel_name(first->kernel), .grid = first->footprint.grid,
                     .launches = (int)count};
    if (first->kernel == KERNEL_CONTRACT) describe_contraction(&first->arguments.contract, &w);
    FOR_EACH (const launch, l, first, count) {
        w.flops += (double)kernel_flops(l->kernel, &l->arguments);
        w.bytes += (double)traffic(l, first);
    }
    return w;
}
