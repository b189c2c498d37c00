#include "device/cpu/panels.h"

#include "base/pages.h"

enum {
    DEPTH_BLOCK = 384,   /* rows of a panel; a longer chain is resumed */
    TASK_FMAS = 1 << 18, /* less is done sooner than another thread can be told of it */
    TASKS_PER_THREAD = 4,
};

product_sizes product_sizes_of(const launch *l, const cpu_isa *isa, int threads) {
    const contract_arguments *a = &l->arguments.contract;
    product_sizes s = {.groups = is_depthwise(a) ? 1 : a->groups};
    s.channels = (a->direction == DATA_GRADIENT ? a->outputs : a->inputs) / s.groups;
    s.columns = l->footprint.grid.channels / s.groups;
    s.panels = pieces_of(s.columns, isa->panel_columns);
    int64_t fmas = (int64_t)output_pixels(&a->window) * filter_rows(a) * a->outputs;
    s.tasks = (int)min_i64(fmas / TASK_FMAS + 1, threads > 1 ? threads * TASKS_PER_THREAD : 1);
    if (s.tasks > threads) s.tasks -= s.tasks % threads;
    return s;
}

range columns_of_part(const product_sizes *s, const cpu_isa *isa, int parts, int index) {
    return units_of_part(s->columns, isa->panel_columns, parts, index);
}

int64_t lay_out_room(const patches *p, const cpu_isa *isa, int pixels, int64_t spare_floats,
                     char *scratch, product_room *room) {
    int64_t taps = (int64_t)p->y.taps * p->x.taps, pairs = taps * p->tap_depth;
    const int64_t words[] = {(int64_t)DEPTH_BLOCK * isa->panel_columns,
                             slab_floats(p, pixels),
                             spare_floats,
                             pixels + DEPTHS_AHEAD,
                             pairs + DEPTHS_AHEAD,
                             max_i64(pixels, pairs),
                             taps};
    void *at[COUNT(words)];
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT(words); i++) {
        at[i] = room ? scratch + bytes : NULL;
        bytes += round_up(words[i] * 4, CACHE_LINE);
    }
    if (room)
        *room = (product_room){at[0], at[1], at[2], at[3], at[4], at[5], at[6], scratch + bytes};
    return bytes;
}

/* Where the row of term k is in the job's panel. */
static ptrdiff_t panel_offset(const product *job, int k) {
    return (ptrdiff_t)(job->paired ? k / 2 : k) * job->panel_pitch;
}

static void pack_block(const cpu_isa *isa, const right_operand *right, matrix to, typed_matrix from,
                       int terms, int columns) {
    if (right->column_pitch != 1) {
        isa->transpose(to, (matrix){from.data, right->column_pitch}, columns, terms);
        from = (typed_matrix){to.data, (int)to.pitch, VIEW_F32};
    } else if (right->form == TERMS_EXACT) {
        isa->copy(to, (matrix){from.data, from.pitch}, terms, columns);
    }
    if (right->form == TERMS_ROUNDED)
        isa->round((typed_matrix){to.data, (int)to.pitch, VIEW_F32}, from, terms, columns, NULL,
                   NULL);
    else if (right->form != TERMS_EXACT)
        isa->pair_rows(right->form, to, from, terms, columns);
}

/* Makes the job's panel, of its columns from `column` on. */
static void pack(const cpu_isa *isa, const right_operand *right, range depths, int column,
                 float *panel, product *job) {
    job->panel = panel;
    job->panel_pitch = (int)round_up(job->columns, isa->lanes);
    if (job->panel_pitch != job->columns)
        isa->fill(panel, 0, (int)panel_offset(job, depths.end - depths.first));
    int tap_depth = right->form >= TERMS_SWAPPED ? whole_pairs(right->terms) : right->terms;
    for (int k = depths.first, count; k < depths.end; k += count) {
        int within = k % tap_depth, tap = right->taps ? right->taps[k / tap_depth] : 0;
        count = min_int(tap_depth - within, depths.end - k);
        ptrdiff_t start = tap * right->tap_pitch + (ptrdiff_t)within * right->block.pitch +
                          column * right->column_pitch;
        pack_block(
            isa, right, (matrix){panel + panel_offset(job, k - depths.first), job->panel_pitch},
            from_element(right->block, start), min_int(count, right->terms - within), job->columns);
    }
}

/* Two tiles do not repay a copy, unless the rows lie so far apart that they crowd the cache. */
static bool is_read_in_place(const cpu_isa *isa, const product *job, const right_operand *right) {
    return right->form == TERMS_EXACT && !right->taps && job->rows <= 2 * TILE_ROWS &&
           job->columns % isa->lanes == 0 && right->block.pitch <= 64;
}

/* The panel of `block` has these depths. */
static void multiply_zone(const cpu_isa *isa, const product *block, range depths, const zone *z) {
    product job = *block;
    job.left_rows += z->rows.first;
    job.out_rows += z->rows.first;
    job.rows = z->rows.end - z->rows.first;
    for (const range *run = z->runs; run < z->runs + z->run_count; run++) {
        int first = max_int(run->first, depths.first);
        job.depth = min_int(run->end, depths.end) - first;
        if (job.depth <= 0 && run->end > 0) continue;
        job.left_depths = block->left_depths + first;
        job.panel = block->panel + panel_offset(block, first - depths.first);
        job.resume = block->resume || first > z->runs[0].first;
        isa->multiply(&job);
    }
}

void multiply_panels(const cpu_isa *isa, product whole, const zoning *zones,
                     const right_operand *right, float *panel) {
    int blocks = max_int(1, pieces_of(whole.depth, DEPTH_BLOCK));
    whole.paired = right->form == TERMS_PAIRED;
    for (int b = 0; b < blocks; b++) {
        range depths = units_of_part(whole.depth, whole_pairs(isa->lanes), blocks, b);
        product job = whole;
        for (int column = 0; column < whole.columns; column += job.columns) {
            job.columns = min_int(isa->panel_columns, whole.columns - column);
            job.out = whole.out + column;
            if (job.depthwise) job.left = (const float *)whole.left + column;
            if (is_read_in_place(isa, &job, right)) {
                job.panel_pitch = right->block.pitch;
                job.panel =
                    (const float *)right->block.data + panel_offset(&job, depths.first) + column;
            } else {
                pack(isa, right, depths, column, panel, &job);
            }
            for (int z = 0; z < zones->count; z++) multiply_zone(isa, &job, depths, &zones->at[z]);
        }
    }
}
