/* The blocked driver of contractions. In every direction the left operand is an image's patches,
 * read through tables, and the right one is packed into panels that stay in cache:
 *
 *   direction         rows             depth            right operand
 *   forward           output pixels    tap, channel     the filter
 *   data gradient     input pixels     tap, channel     the filter, each tap transposed
 *   filter gradient   tap, channel     a chain's pixels the output's gradient
 *
 * Tasks are a grid of (group and chain, rows, panels). */
#include "base/pages.h"
#include "device/cpu/blocks.h"
#include "device/cpu/patches.h"

enum {
    DEPTH_BLOCK = 512,      /* rows of a panel; a longer chain is resumed */
    SLAB_BYTES = 256 << 10, /* a task's share of the second-level cache */
    FEWEST_ROWS = 96,       /* fewer would not repay packing a panel */
    MOST_ROWS = 2048,
    TASK_FMAS = 1 << 18, /* less is done sooner than another thread can be told of it */
    TASKS_PER_THREAD = 4,
};

/* What the plan and its tasks both derive from the arguments. */
typedef struct problem {
    const contract_arguments *a;
    patches patches;
    int lines;   /* of the pixels that patches are taken around */
    int pairs;   /* (tap, channel), in one group */
    int columns; /* of the output, in one group */
    int panels;
} problem;

/* The parts of a task's scratch memory. */
enum { REGISTERS, PANEL, SLAB, PIXELS, PAIRS, OUT_ROWS, TAPS, SCRATCH_PARTS };

typedef struct workspace {
    float *registers, *panel, *slab;
    int *pixels, *pairs, *out_rows, *taps;
} workspace;

/* The right operand: row k starts at data + k * pitch. Or, given taps, column c of the block for
 * tap t starts at data + t * tap_pitch + c * pitch, and that block has tap_depth rows. */
typedef struct right_operand {
    float *data;
    ptrdiff_t pitch, tap_pitch;
    const int *taps;
    int tap_depth;
} right_operand;

static problem problem_of(const launch *l, const cpu_isa *isa) {
    problem p = {.a = &l->arguments.contract, .patches = patches_of(&l->arguments.contract)};
    p.lines = p.a->window.samples * p.patches.y.target;
    p.pairs = p.patches.y.taps * p.patches.x.taps * p.patches.channels;
    p.columns = l->footprint.grid.channels / p.a->groups;
    p.panels = pieces_of(p.columns, isa->panel_columns);
    return p;
}

/* Where each part starts, and then where the last ends. */
static void lay_out_scratch(const problem *p, const cpu_isa *isa, int row_parts,
                            int64_t at[SCRATCH_PARTS + 1]) {
    int width = p->patches.x.target;
    int lines = p->a->direction == FILTER_GRADIENT ? min_int(FILTER_CHAIN / width + 2, p->lines)
                                                   : pieces_of(p->lines, row_parts);
    int64_t pixels = (int64_t)lines * width;
    int64_t words[SCRATCH_PARTS] = {
        [REGISTERS] = evaluator_scratch_bytes(&p->a->epilogue) / 4,
        [PANEL] = (int64_t)DEPTH_BLOCK * isa->panel_columns,
        [SLAB] = slab_floats(&p->patches, lines),
        [PIXELS] = pixels,
        [PAIRS] = p->pairs,
        [OUT_ROWS] = max_i64(pixels, p->pairs),
        [TAPS] = (int64_t)p->patches.y.taps * p->patches.x.taps,
    };
    at[0] = 0;
    for (int part = 0; part < SCRATCH_PARTS; part++)
        at[part + 1] = at[part] + round_up(words[part] * 4, CACHE_LINE);
}

static workspace workspace_of(const cpu_task *task, const problem *p) {
    int64_t at[SCRATCH_PARTS + 1];
    lay_out_scratch(p, task->isa, task->parts[1], at);
    void *part[SCRATCH_PARTS];
    for (int i = 0; i < SCRATCH_PARTS; i++) part[i] = (char *)task->scratch + at[i];
    return (workspace){part[REGISTERS], part[PANEL],    part[SLAB], part[PIXELS],
                       part[PAIRS],     part[OUT_ROWS], part[TAPS]};
}

/* Enough parts for each task's lines to stay in cache. */
static int parts_for_cache(const problem *p) {
    const patches *q = &p->patches;
    int64_t pixel_bytes = (int64_t)q->channels * q->y.step * q->x.step * (int64_t)sizeof(float);
    int64_t rows = min_i64(max_i64(SLAB_BYTES / pixel_bytes, 2 * FEWEST_ROWS), MOST_ROWS);
    return (int)ceil_div(p->lines, ceil_div(rows * q->y.phases * q->x.phases, q->x.target));
}

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    problem p = problem_of(l, isa);
    bool filter = p.a->direction == FILTER_GRADIENT;
    int64_t fmas = (int64_t)output_pixels(&p.a->window) * filter_rows(p.a) * p.a->outputs;
    int wanted = (int)min_i64(fmas / TASK_FMAS + 1, threads > 1 ? threads * TASKS_PER_THREAD : 1);
    int outer = p.a->groups * l->footprint.grid.lines;
    /* Panels are shared out before rows, since each part of the rows packs them again. */
    int row_parts = filter ? 1 : parts_for_cache(&p);
    int panel_parts = (int)min_i64(ceil_div(wanted, (int64_t)outer * row_parts), p.panels);
    int64_t others = (int64_t)outer * panel_parts;
    int worthwhile = max_int(l->footprint.grid.columns / FEWEST_ROWS,
                             (int)ceil_div(min_int(wanted, threads), others));
    row_parts = max_int(row_parts, (int)min_i64(ceil_div(wanted, others), worthwhile));
    if (others == 1 && row_parts > threads) row_parts = (int)round_up(row_parts, threads);
    row_parts = min_int(row_parts, filter ? pieces_of(p.pairs, TILE_ROWS) : p.lines);
    int64_t at[SCRATCH_PARTS + 1];
    lay_out_scratch(&p, isa, row_parts, at);
    return (cpu_plan){{outer, row_parts, panel_parts}, at[SCRATCH_PARTS]};
}

static void pack(const cpu_isa *isa, const right_operand *right, range depths, range columns,
                 float *panel) {
    int width = columns.end - columns.first, pitch = (int)round_up(width, isa->lanes);
    if (pitch != width) isa->fill(panel, 0, (depths.end - depths.first) * pitch);
    if (!right->taps) {
        matrix source = {right->data + depths.first * right->pitch + columns.first, right->pitch};
        isa->copy((matrix){panel, pitch}, source, depths.end - depths.first, width);
        return;
    }
    for (int k = depths.first, count; k < depths.end; k += count) {
        int within = k % right->tap_depth;
        count = min_int(right->tap_depth - within, depths.end - k);
        float *tap = right->data + right->taps[k / right->tap_depth] * right->tap_pitch;
        isa->transpose((matrix){panel + (k - depths.first) * pitch, pitch},
                       (matrix){tap + columns.first * right->pitch + within, right->pitch}, width,
                       count);
    }
}

static range task_columns(const cpu_task *task, const problem *p) {
    range panels = part_of(p->panels, task->parts[2], task->part[2]);
    int width = task->isa->panel_columns;
    return (range){panels.first * width, (int)min_i64((int64_t)panels.end * width, p->columns)};
}

/* `whole` has all the depth, and `out` at column 0. */
static void multiply_panels(const cpu_isa *isa, product whole, const right_operand *right,
                            range columns, float *panel) {
    int blocks = max_int(1, pieces_of(whole.depth, DEPTH_BLOCK));
    for (int b = 0; b < blocks; b++) {
        range depths = part_of(whole.depth, blocks, b);
        product job = whole;
        job.panel = panel;
        job.left_depths += depths.first;
        job.depth = depths.end - depths.first;
        job.resume = b > 0;
        for (int column = columns.first; column < columns.end; column += job.columns) {
            job.columns = min_int(isa->panel_columns, columns.end - column);
            job.out = whole.out + column;
            pack(isa, right, depths, (range){column, column + job.columns}, panel);
            isa->multiply(&job);
        }
    }
}

static void run_epilogue(const cpu_task *task, const workspace *w, block region) {
    const expression *epilogue = &task->launch->arguments.contract.epilogue;
    view output = {.stride = {[ROW_AXIS] = epilogue->dim[COLUMN_AXIS], [COLUMN_AXIS] = 1}};
    evaluator e;
    evaluator_start(&e, task, epilogue, w->registers);
    evaluate_into(&e, &output, region);
}

static void run_image(const cpu_task *task, const problem *p, const workspace *w) {
    const contract_arguments *a = p->a;
    const patches *q = &p->patches;
    float *const *at = task->operands->at;
    int group = task->part[0], pitch = p->columns * a->groups;
    range lines = part_of(p->lines, task->parts[1], task->part[1]), columns = task_columns(task, p);
    block region = {lines.first * q->x.target, (lines.end - lines.first) * q->x.target,
                    group * p->columns + columns.first, columns.end - columns.first};
    right_operand right = {.data = at[2] + group * (a->outputs / a->groups), .pitch = a->outputs};
    if (a->direction == DATA_GRADIENT) {
        right.taps = w->taps;
        right.tap_depth = q->channels;
        right.tap_pitch = (ptrdiff_t)p->columns * a->outputs;
    }
    product whole = {.left =
                         prepare_slab(q, task->isa, at[1] + group * q->channels, lines, w->slab),
                     .left_rows = w->pixels,
                     .left_depths = w->pairs,
                     .out = at[0] + region.row * pitch + group * p->columns,
                     .out_rows = w->out_rows};
    for (phase ph = {0}; ph.y < q->y.phases; ph.y++)
        for (ph.x = 0; ph.x < q->x.phases; ph.x++) {
            whole.rows = list_pixels(q, lines, ph, w->pixels, w->out_rows, pitch);
            if (whole.rows == 0) continue;
            whole.depth = list_taps(q, ph, w->pairs, w->taps);
            multiply_panels(task->isa, whole, &right, columns, w->panel);
        }
    if (a->epilogue.term_count > 0) run_epilogue(task, w, region);
}

static void run_filter(const cpu_task *task, const problem *p, const workspace *w) {
    const contract_arguments *a = p->a;
    const patches *q = &p->patches;
    float *const *at = task->operands->at;
    int chain = task->part[0] / a->groups, group = task->part[0] % a->groups, width = q->x.target;
    int first = chain * FILTER_CHAIN,
        count = min_int(FILTER_CHAIN, output_pixels(&a->window) - first);
    range lines = {first / width, (first + count - 1) / width + 1};
    range tiles = part_of(pieces_of(p->pairs, TILE_ROWS), task->parts[1], task->part[1]);
    range rows = {tiles.first * TILE_ROWS, min_int(tiles.end * TILE_ROWS, p->pairs)};
    list_pixels(q, lines, (phase){0}, w->pixels, w->out_rows, 0);
    list_taps(q, (phase){0}, w->pairs, w->taps);
    for (int row = rows.first; row < rows.end; row++) w->out_rows[row] = row * a->outputs;
    right_operand right = {.data = at[2] + first * a->outputs + group * p->columns,
                           .pitch = a->outputs};
    product whole = {.left =
                         prepare_slab(q, task->isa, at[1] + group * q->channels, lines, w->slab),
                     .left_rows = w->pairs + rows.first,
                     .left_depths = w->pixels + first % width,
                     .out = at[0] + chain * p->pairs * a->outputs + group * p->columns,
                     .out_rows = w->out_rows + rows.first,
                     .rows = rows.end - rows.first,
                     .depth = count};
    multiply_panels(task->isa, whole, &right, task_columns(task, p), w->panel);
}

static void run(const cpu_task *task) {
    problem p = problem_of(task->launch, task->isa);
    workspace w = workspace_of(task, &p);
    (p.a->direction == FILTER_GRADIENT ? run_filter : run_image)(task, &p, &w);
}

const cpu_driver contract_driver = {plan, run};
