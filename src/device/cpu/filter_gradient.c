/* The driver of a contraction toward its filter: see panels.h. Tasks are a grid of (group and
 * chain, the image's channels, panels). Each goes through its chain a stretch at a time. */
#include "device/cpu/panels.h"

enum {
    CHANNEL_UNIT = 48, /* whole tiles, and whole cache lines */
    SHORTEST_STRETCH = 256,
};

/* The most channels that a task reads. */
static int widest_share(const launch *l, const product_sizes *s, const cpu_isa *isa,
                        const int *parts) {
    return is_depthwise(&l->arguments.contract)
               ? largest_part(s->columns, isa->panel_columns, parts[2])
               : largest_part(s->channels, CHANNEL_UNIT, parts[1]);
}

static int stretch_for(int channels) {
    int pixels = FILTER_CHAIN;
    while (pixels > SHORTEST_STRETCH && (int64_t)pixels * channels > CACHED_FLOATS) pixels /= 2;
    return pixels;
}

static int64_t room_for(const cpu_task *task, const product_sizes *s, product_room *room) {
    int channels = widest_share(task->launch, s, task->isa, task->parts);
    patches widest = patches_of(&task->launch->arguments.contract, (range){0, channels});
    return lay_out_room(&widest, task->isa, stretch_for(channels), task->scratch, room);
}

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    const contract_arguments *a = &l->arguments.contract;
    product_sizes s = product_sizes_of(l, isa, threads);
    int outer = s.groups * filter_chain_count(a), wanted = pieces_of(s.tasks, outer);
    cpu_plan plan = {.parts = {outer, 1, 1}};
    if (is_depthwise(a)) {
        plan.parts[2] =
            max_int(pieces_of(s.columns, MOST_DEPTHWISE_COLUMNS), min_int(wanted, s.panels));
    } else {
        int for_cache = pieces_of(s.channels, CACHED_FLOATS / SHORTEST_STRETCH);
        /* Panels are shared out first, since each part of the channels packs them again. */
        plan.parts[2] = min_int(pieces_of(wanted, for_cache), s.panels);
        int worthwhile =
            max_int(filter_rows(a) / FEWEST_ROWS, pieces_of(threads, outer * plan.parts[2]));
        int for_threads = min_int(pieces_of(wanted, plan.parts[2]), worthwhile);
        plan.parts[1] =
            min_int(max_int(for_cache, for_threads), pieces_of(s.channels, CHANNEL_UNIT));
    }
    plan.scratch_bytes = room_for(&(cpu_task){isa, l, .parts = plan.parts}, &s, NULL);
    return plan;
}

static void run(const cpu_task *task) {
    const contract_arguments *a = &task->launch->arguments.contract;
    product_sizes s = product_sizes_of(task->launch, task->isa, 1);
    product_room room;
    room_for(task, &s, &room);
    int chain = task->part[0] / s.groups, group = task->part[0] % s.groups;
    range columns = columns_of_part(&s, task->isa, task->parts[2], task->part[2]);
    range own = units_of_part(s.channels, CHANNEL_UNIT, task->parts[1], task->part[1]);
    patches p = patches_of(a, is_depthwise(a) ? columns : shifted(own, group * s.channels));
    int column = group * s.columns + columns.first;
    product whole = {.left_rows = room.pairs,
                     .left_depths = room.pixels,
                     .out = task->operands->at[0] + chain * filter_rows(a) * a->outputs + column,
                     .out_rows = room.out_rows,
                     .rows = list_taps(&p, (phase){0}, room.pairs, room.taps),
                     .columns = columns.end - columns.first,
                     .depthwise = is_depthwise(a)};
    int stretch = stretch_for(widest_share(task->launch, &s, task->isa, task->parts));
    int length = min_int(FILTER_CHAIN, output_pixels(&a->window) - chain * FILTER_CHAIN);
    for (int i = 0, parts = pieces_of(length, stretch); i < parts; i++) {
        range pixels = shifted(part_of(length, parts, i), chain * FILTER_CHAIN);
        whole.left = prepare_slab(&p, task, pixels, room.slab);
        whole.depth = list_pixels(&p, pixels, (phase){0}, whole_area(&p),
                                  (pixel_lists){room.pixels, room.out_rows, 0});
        whole.resume = i > 0;
        for (int tap = 0, row = 0; row < whole.rows; tap++)
            for (int c = 0; c < p.tap_depth; c++)
                room.out_rows[row++] = (tap * (a->inputs / a->groups) + own.first + c) * a->outputs;
        right_operand right = {task->operands->at[2] + pixels.first * a->outputs + column,
                               .pitch = a->outputs};
        zoning zones = one_zone(whole.rows, whole.depth);
        multiply_panels(task->isa, whole, &zones, &right, room.panel);
    }
}

const cpu_driver filter_gradient_driver = {plan, run};
