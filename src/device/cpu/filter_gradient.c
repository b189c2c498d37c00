/* The driver of a contraction toward its filter: see panels.h. Tasks are a grid of (group and
 * chain, the image's channels, panels). Each goes through its chain a stretch at a time. */

#include "base/pages.h"
#include "device/cpu/panels.h"

enum {
    CHANNEL_UNIT = 48, /* whole tiles, and whole cache lines */
    SHORTEST_STRETCH = 256,
    /* Columns that are prefetched a stretch ahead. Each panel prefetches the next of the rest. */
    NARROW_GRADIENT = 64,
    LINE_FLOATS = CACHE_LINE / sizeof(float),
};

/* The most channels that a task reads. */
static int widest_share(const launch *l, const product_sizes *s, const cpu_isa *isa,
                        const int *parts) {
    return is_depthwise(&l->arguments.contract)
               ? largest_part(s->columns, isa->panel_columns, parts[2])
               : largest_part(s->channels, CHANNEL_UNIT, parts[1]);
}

/* Pairs of pixels are made for each tap apart, and two of those terms take the room of one. */
static int floats_for_channel(const contract_arguments *a, const cpu_isa *isa) {
    return term_form_of(a, isa) == TERMS_PAIRED ? pieces_of(a->window.y.taps * a->window.x.taps, 2)
                                                : 1;
}

static int longest_stretch(const cpu_task *task, int channels) {
    int64_t floats =
        (int64_t)channels * floats_for_channel(&task->launch->arguments.contract, task->isa);
    int pixels = FILTER_CHAIN;
    while (pixels > SHORTEST_STRETCH && pixels * floats > CACHED_FLOATS) pixels /= 2;
    return pixels;
}

/* An odd number of cache lines, so that a tile's terms fall into different sets. */
static int pair_pitch(int rows) {
    return (pieces_of(rows, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static int64_t room_for(const cpu_task *task, const product_sizes *s, product_room *room) {
    int channels = widest_share(task->launch, s, task->isa, task->parts);
    patches widest = patches_of(&task->launch->arguments.contract, task->isa, (range){0, channels});
    int pixels = longest_stretch(task, channels), rows = widest.y.taps * widest.x.taps * channels;
    int64_t pairs = widest.form == TERMS_PAIRED ? (int64_t)pixels / 2 * pair_pitch(rows) : 0;
    return lay_out_room(&widest, task->isa, pixels, pairs, task->scratch, room);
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
        int for_cache =
            pieces_of(s.channels * floats_for_channel(a, isa), CACHED_FLOATS / SHORTEST_STRETCH);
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

/* A last pixel that has no partner gets itself, which the panel multiplies by zero. */
static void swap_pixels(product *whole, int *pixels) {
    if (whole->depth % 2 != 0) pixels[whole->depth] = pixels[whole->depth - 1];
    whole->depth = whole_pairs(whole->depth);
    for (int k = 0; k < whole->depth; k += 2) {
        int even = pixels[k];
        pixels[k] = pixels[k + 1];
        pixels[k + 1] = even;
    }
}

/* vdpbf16ps needs the two terms of a pair side by side, and no two pixels are. So the left operand
 * is built in full, a line for each pair, and its tables are made to point there. */
static void join_pixels(const cpu_isa *isa, product *whole, void *image, const product_room *room) {
    const int *pixels = room->pixels, *rows = room->pairs;
    int pitch = pair_pitch(whole->rows);
    for (int row = 0, end; row < whole->rows; row = end) {
        for (end = row + 1; end < whole->rows && rows[end] == rows[end - 1] + 1;) end++;
        for (int k = 0; k < whole->depth; k += 2) {
            int count = min_int(2, whole->depth - k);
            typed_matrix two = {image, pixels[k + count - 1] - pixels[k], VIEW_BF16};
            isa->pair_rows(TERMS_PAIRED, (matrix){room->spare + k / 2 * pitch + row, pitch},
                           from_element(two, pixels[k] + rows[row]), count, end - row);
        }
    }
    whole->left = room->spare;
    whole->depth = whole_pairs(whole->depth);
    for (int row = 0; row < whole->rows; row++) room->pairs[row] = 2 * row;
    for (int k = 0; k < whole->depth; k += 2) room->pixels[k] = k * pitch;
}

/* One stretch of a task's chain. */
typedef struct stretch {
    range pixels;
    range channels; /* within the group */
    int column, columns;
    bool is_last;
    patches patches;
    typed_matrix gradient; /* from the first pixel and column on */
} stretch;

static stretch stretch_of(const cpu_task *task, const product_sizes *s, int index) {
    const contract_arguments *a = &task->launch->arguments.contract;
    int chain = task->part[0] / s->groups, group = task->part[0] % s->groups;
    int length = min_int(FILTER_CHAIN, output_pixels(&a->window) - chain * FILTER_CHAIN);
    int parts = pieces_of(
        length, longest_stretch(task, widest_share(task->launch, s, task->isa, task->parts)));
    range columns = columns_of_part(s, task->isa, task->parts[2], task->part[2]);
    stretch part = {.pixels = shifted(units_of_part(length, 2, parts, index), chain * FILTER_CHAIN),
                    .channels =
                        units_of_part(s->channels, CHANNEL_UNIT, task->parts[1], task->part[1]),
                    .column = group * s->columns + columns.first,
                    .columns = columns.end - columns.first,
                    .is_last = index + 1 == parts};
    part.patches = patches_of(
        a, task->isa, is_depthwise(a) ? columns : shifted(part.channels, group * s->channels));
    part.gradient = image_from(task, 2, a->outputs, part.column);
    part.gradient = from_element(part.gradient, (ptrdiff_t)part.pixels.first * part.gradient.pitch);
    return part;
}

/* For the stretch after this one, which may be the next task's first. */
static errands errands_after(const cpu_task *task, const product_sizes *s, int index,
                             bool is_last) {
    errands list = {0};
    cpu_task next = *task;
    if (is_depthwise(&task->launch->arguments.contract) || (is_last && !advance_task(&next)))
        return list;
    stretch part = stretch_of(&next, s, is_last ? 0 : index + 1);
    int columns = min_int(part.columns, NARROW_GRADIENT);
    add_errand(&list, errand_for(part.gradient, part.pixels.end - part.pixels.first, columns));
    add_errand(&list, source_errand(&part.patches, task, part.pixels));
    return list;
}

static void multiply_stretch(const cpu_task *task, const product_room *room, const stretch *part,
                             product whole) {
    const contract_arguments *a = &task->launch->arguments.contract;
    const patches *p = &part->patches;
    void *image = prepare_slab(p, task, part->pixels, room->slab);
    whole.left = image;
    whole.pattern = p->x.reach > 0 ? DEPTHS_HOPPING : DEPTHS_ORDERLY;
    whole.rows = list_taps(p, (phase){0}, room->pairs, room->taps);
    whole.depth = list_pixels(p, part->pixels, (phase){0}, whole_area(p),
                              (pixel_lists){room->pixels, room->out_rows, 0});
    for (int tap = 0, row = 0; row < whole.rows; tap++)
        for (int c = 0; c < p->tap_depth; c++)
            room->out_rows[row++] =
                (tap * (a->inputs / a->groups) + part->channels.first + c) * a->outputs;
    right_operand right = {part->gradient, .column_pitch = 1, .terms = whole.depth, .form = p->form,
                           .is_cached = part->columns <= NARROW_GRADIENT};
    if (p->form == TERMS_SWAPPED) swap_pixels(&whole, room->pixels);
    if (p->form == TERMS_PAIRED) join_pixels(task->isa, &whole, image, room);
    zoning zones = one_zone(whole.rows, whole.depth);
    multiply_panels(task->isa, whole, &zones, &right, room->panels);
}

static void run(const cpu_task *task) {
    const contract_arguments *a = &task->launch->arguments.contract;
    product_sizes s = product_sizes_of(task->launch, task->isa, 1);
    product_room room;
    room_for(task, &s, &room);
    float *sums = task->operands->at[0] + task->part[0] / s.groups * filter_rows(a) * a->outputs;
    stretch part = {0};
    for (int index = 0; !part.is_last; index++) {
        part = stretch_of(task, &s, index);
        errands ahead = errands_after(task, &s, index, part.is_last);
        multiply_stretch(task, &room, &part,
                         (product){.left_rows = room.pairs,
                                   .left_depths = room.pixels,
                                   .out = sums + part.column,
                                   .out_rows = room.out_rows,
                                   .columns = part.columns,
                                   .errands = &ahead,
                                   .resume = index > 0,
                                   .depthwise = is_depthwise(a)});
    }
}

const cpu_driver filter_gradient_driver = {plan, run};
