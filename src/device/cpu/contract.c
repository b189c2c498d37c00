/* The driver of contractions that make an image, forward or backward: see panels.h. Tasks are a
 * grid of (group, pixels, panels). Each ends with the epilogue and the sequel, while its part of
 * the image is still in cache. */

#include "device/cpu/blocks.h"
#include "device/cpu/panels.h"

enum {
    /* Whole tiles and whole chains, and enough to repay packing a filter that is not in cache. */
    PLENTY_OF_ROWS = 3 * STRIDED_CHAIN,
    MOST_ROWS = 5 * PLENTY_OF_ROWS,
};

static int pixel_count(const launch *l) {
    return l->footprint.grid.columns;
}

/* Pixels are shared out in whole chains of a sequel, unless they are too few for that. */
static int pixel_unit(const launch *l) {
    return pixel_count(l) >= 2 * PLENTY_OF_ROWS ? STRIDED_CHAIN : 2;
}

/* How many pixels keep a task's source and result in cache. */
static int64_t pixels_for_cache(const contract_arguments *a, int channels, int columns) {
    int64_t spread = (int64_t)a->window.y.stride * a->window.x.stride;
    bool backward = a->direction == DATA_GRADIENT;
    bool skips = a->window.y.taps == 1 && a->window.x.taps == 1;
    int64_t floats = columns + (backward ? channels / spread : channels * (skips ? 1 : spread));
    bool filter_is_cached = (int64_t)filter_rows(a) * a->outputs <= CACHED_FLOATS;
    int64_t fewest = (filter_is_cached ? STRIDED_CHAIN : PLENTY_OF_ROWS) * (backward ? spread : 1);
    return max_i64(min_i64(CACHED_FLOATS / floats, MOST_ROWS), fewest);
}

static int64_t room_for(const cpu_task *task, const product_sizes *s, product_room *room) {
    const launch *l = task->launch;
    const contract_arguments *a = &l->arguments.contract;
    int columns = largest_part(s->columns, task->isa->panel_columns, task->parts[2]);
    patches widest = patches_of(a, task->isa, (range){0, is_depthwise(a) ? columns : s->channels});
    int pixels = largest_part(pixel_count(l), pixel_unit(l), task->parts[1]);
    /* Chains cannot resume from bf16, so the sums for such a result wait here. */
    int64_t sums = a->kinds[0] == VIEW_BF16 ? (int64_t)pixels * columns : 0;
    return lay_out_room(&widest, task->isa, pixels, sums, task->scratch, room);
}

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    const contract_arguments *a = &l->arguments.contract;
    product_sizes s = product_sizes_of(l, isa, threads);
    int panel_parts = is_depthwise(a) ? pieces_of(s.columns, MOST_DEPTHWISE_COLUMNS) : 1;
    int64_t cached = pixels_for_cache(a, s.channels / panel_parts, s.columns / panel_parts);
    int pixel_parts = (int)max_i64(1, (pixel_count(l) + cached / 2) / cached);
    /* Panels are shared out before pixels, since each part of the pixels packs them again. */
    int wanted = pieces_of(s.tasks, s.groups);
    panel_parts = max_int(panel_parts, min_int(pieces_of(wanted, pixel_parts), s.panels));
    int worthwhile =
        max_int(pixel_count(l) / FEWEST_ROWS, pieces_of(threads, s.groups * panel_parts));
    pixel_parts = max_int(pixel_parts, min_int(pieces_of(wanted, panel_parts), worthwhile));
    if (s.groups * panel_parts == 1 && pixel_parts > threads)
        pixel_parts = (int)round_up(pixel_parts, threads);
    pixel_parts = min_int(pixel_parts, pieces_of(pixel_count(l), pixel_unit(l)));
    cpu_plan plan = {{s.groups, pixel_parts, panel_parts},
                     .takes_sequel = pixel_parts == 1 || pixel_unit(l) == STRIDED_CHAIN};
    plan.scratch_bytes = room_for(&(cpu_task){isa, l, .parts = plan.parts}, &s, NULL) +
                         evaluator_scratch_bytes(MAX_TERMS);
    return plan;
}

static typed_matrix result_from(const cpu_task *task, block region) {
    typed_matrix image = image_from(task, 0, task->launch->footprint.grid.channels, region.column);
    return from_element(image, (ptrdiff_t)region.row * image.pitch);
}

/* `sums` starts at the region's corner. */
static void finish_sums(const cpu_task *task, void *scratch, block region, matrix sums) {
    const contract_arguments *a = &task->launch->arguments.contract;
    int channels = task->launch->footprint.grid.channels;
    view output = {a->kinds[0], .stride = {[ROW_AXIS] = channels, [COLUMN_AXIS] = 1}};
    if (a->epilogue.term_count > 0) {
        evaluator e;
        evaluator_start(&e, task, &a->epilogue, scratch);
        e.is_in_cache = !is_depthwise(a);
        if (output.kind == VIEW_BF16) evaluator_take_sums(&e, sums, region);
        evaluate_into(&e, &output, region);
    } else if (output.kind == VIEW_BF16) {
        task->isa->round(result_from(task, region),
                         (typed_matrix){sums.data, (int)sums.pitch, VIEW_F32}, region.rows,
                         region.columns, NULL, NULL);
    }
}

static right_operand filter_of(const cpu_task *task, const product_sizes *s, range columns,
                               const int *taps) {
    const contract_arguments *a = &task->launch->arguments.contract;
    float *filter = task->operands->at[2] + task->part[0] * (a->outputs / a->groups);
    int inputs = a->inputs / a->groups;
    right_operand right = {.block = {filter + columns.first, a->outputs, VIEW_F32},
                           .column_pitch = 1,
                           .tap_pitch = (ptrdiff_t)inputs * a->outputs,
                           .taps = taps,
                           .terms = is_depthwise(a) ? 1 : s->channels,
                           .form = term_form_of(a, task->isa),
                           .is_cached = (int64_t)filter_rows(a) * a->outputs <= CACHED_FLOATS / 4};
    if (a->direction == FORWARD && terms_at_tap(a, inputs) == inputs) {
        /* Each tap starts where the last one ends. */
        right.taps = NULL;
        right.terms = filter_rows(a);
    } else if (a->direction == DATA_GRADIENT && !is_depthwise(a)) {
        right.block = (typed_matrix){filter + columns.first * a->outputs, 1, VIEW_F32};
        right.column_pitch = a->outputs;
    }
    return right;
}

/* A task's part of the work. */
typedef struct portion {
    range pixels, columns; /* the latter within the group */
    block region;
    patches patches;
} portion;

static portion portion_of(const cpu_task *task, const product_sizes *s) {
    const contract_arguments *a = &task->launch->arguments.contract;
    range pixels = units_of_part(pixel_count(task->launch), pixel_unit(task->launch),
                                 task->parts[1], task->part[1]);
    range columns = columns_of_part(s, task->isa, task->parts[2], task->part[2]);
    int group = task->part[0];
    range channels =
        is_depthwise(a) ? columns : shifted((range){0, s->channels}, group * s->channels);
    return (portion){pixels,
                     columns,
                     {pixels.first, pixels.end - pixels.first, group * s->columns + columns.first,
                      columns.end - columns.first},
                     patches_of(a, task->isa, channels)};
}

/* First what the epilogue reads, then what the next task reads and writes. A depthwise product is
 * too short to hide all that, so its slab and its epilogue prefetch for themselves. */
static void list_errands(const cpu_task *task, const product_sizes *s, block region,
                         errands *list) {
    const contract_arguments *a = &task->launch->arguments.contract;
    int pitch = s->columns * s->groups;
    cpu_task next = *task;
    if (advance_task(&next)) {
        portion p = portion_of(&next, s);
        add_errand(list, errand_for(result_from(task, p.region), p.region.rows, p.region.columns));
        if (next.part[2] == 0 && !is_depthwise(a))
            add_errand(list, source_errand(&p.patches, task, p.pixels));
    }
    if (is_depthwise(a)) return;
    FOR_EACH (const view, v, a->epilogue.loads, a->epilogue.load_count) {
        if (v->slot == 0 || v->stride[ROW_AXIS] != pitch || v->stride[COLUMN_AXIS] != 1) continue;
        typed_matrix image = {task->operands->at[v->slot], pitch, v->kind};
        image = from_element(image, v->start + region.row * pitch + region.column);
        add_errand(list, errand_for(image, region.rows, region.columns));
    }
}

static depth_pattern channel_pattern(const patches *p) {
    bool has_whole_runs = p->y.taps * p->x.taps == 1 || p->tap_depth % CONSECUTIVE_DEPTHS == 0;
    return has_whole_runs && !p->swaps_channels ? DEPTHS_CONSECUTIVE : DEPTHS_ORDERLY;
}

static void run(const cpu_task *task) {
    const launch *l = task->launch;
    const contract_arguments *a = &l->arguments.contract;
    product_sizes s = product_sizes_of(l, task->isa, 1);
    product_room room;
    room_for(task, &s, &room);
    portion own = portion_of(task, &s);
    range pixels = own.pixels;
    block region = own.region;
    patches p = own.patches;

    right_operand right = filter_of(task, &s, own.columns, room.taps);
    matrix sums = {room.spare, region.columns};
    typed_matrix result = result_from(task, region);
    if (result.kind == VIEW_F32) sums = (matrix){result.data, result.pitch};
    errands ahead = {0};
    list_errands(task, &s, region, &ahead);
    product whole = {.left = prepare_slab(&p, task, pixels, room.slab),
                     .left_rows = room.pixels,
                     .left_depths = room.pairs,
                     .out = sums.data,
                     .out_rows = room.out_rows,
                     .columns = region.columns,
                     .errands = &ahead,
                     .pattern = channel_pattern(&p),
                     .depthwise = is_depthwise(a)};
    for (phase ph = {0}; ph.y < p.y.phases; ph.y++)
        for (ph.x = 0; ph.x < p.x.phases; ph.x++) {
            whole.depth = list_taps(&p, ph, room.pairs, room.taps);
            pixel_lists lists = {room.pixels, room.out_rows, (int)sums.pitch};
            zoning zones = list_zones(&p, pixels, ph, room.taps, whole.depth, lists);
            whole.rows = zones.at[zones.count - 1].rows.end;
            if (whole.rows > 0) multiply_panels(task->isa, whole, &zones, &right, room.panels);
        }
    finish_sums(task, room.rest, region, sums);
    if (task->sequel) reduce_region(task->sequel, room.rest, region);
}

const cpu_driver contract_driver = {plan, run};
