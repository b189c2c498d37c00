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

static int panel_floats(const cpu_isa *isa) {
    return DEPTH_BLOCK * max_int(isa->panel_columns, CACHE_LINE / sizeof(float));
}

int64_t lay_out_room(const patches *p, const cpu_isa *isa, int pixels, int64_t spare_floats,
                     char *scratch, product_room *room) {
    int64_t taps = (int64_t)p->y.taps * p->x.taps, pairs = taps * p->tap_depth;
    const int64_t words[] = {
        2 * panel_floats(isa), slab_floats(p, pixels), spare_floats, pixels + DEPTHS_AHEAD,
        pairs + DEPTHS_AHEAD,  max_i64(pixels, pairs), taps};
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

static int tap_depth_of(const right_operand *right) {
    return right->form >= TERMS_SWAPPED ? whole_pairs(right->terms) : right->terms;
}

/* The part from term k and a column on. */
static typed_matrix block_at(const right_operand *right, int k, int column) {
    int tap_depth = tap_depth_of(right), tap = right->taps ? right->taps[k / tap_depth] : 0;
    return from_element(right->block, tap * right->tap_pitch +
                                          (ptrdiff_t)(k % tap_depth) * right->block.pitch +
                                          column * right->column_pitch);
}

/* Makes the job's panel, of its columns from `column` on. */
static void pack(const cpu_isa *isa, const right_operand *right, range depths, int column,
                 float *panel, product *job) {
    job->panel = panel;
    job->panel_pitch = (int)round_up(job->columns, isa->lanes);
    if (job->panel_pitch != job->columns)
        isa->fill(panel, 0, (int)panel_offset(job, depths.end - depths.first));
    int tap_depth = tap_depth_of(right);
    for (int k = depths.first, count; k < depths.end; k += count) {
        int within = k % tap_depth;
        count = min_int(tap_depth - within, depths.end - k);
        pack_block(isa, right,
                   (matrix){panel + panel_offset(job, k - depths.first), job->panel_pitch},
                   block_at(right, k, column), min_int(count, right->terms - within), job->columns);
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
    FOR_EACH (const range, run, z->runs, z->run_count) {
        int first = max_int(run->first, depths.first);
        job.depth = min_int(run->end, depths.end) - first;
        if (job.depth <= 0 && run->end > 0) continue;
        job.left_depths = block->left_depths + first;
        job.panel = block->panel + panel_offset(block, first - depths.first);
        job.resume = block->resume || first > z->runs[0].first;
        isa->multiply(&job);
    }
}

/* The part of the right operand that one panel holds. */
typedef struct panel_area {
    range depths, columns;
} panel_area;

/* What pack() will read; of several taps, the first. */
static errand panel_errand(const right_operand *right, panel_area at) {
    int tap_depth = tap_depth_of(right), within = at.depths.first % tap_depth;
    int terms = min_int(at.depths.end - at.depths.first, right->terms - within);
    int width = at.columns.end - at.columns.first;
    typed_matrix from = block_at(right, at.depths.first, at.columns.first);
    if (right->column_pitch == 1) return errand_for(from, terms, width);
    from.pitch = (int)right->column_pitch;
    return errand_for(from, width, terms);
}

/* Has the job fetch the next panel as it multiplies: right into `spare`, if packing is a plain
 * copy. */
static void send_for(const cpu_isa *isa, const product *job, const right_operand *right,
                     panel_area next, float *spare) {
    bool is_plain = right->form == TERMS_EXACT && !right->taps && right->column_pitch == 1;
    if (!is_plain || job->depthwise || next.columns.end - next.columns.first < isa->panel_columns) {
        add_errand(job->errands, panel_errand(right, next));
        return;
    }
    delivery *d = &job->errands->panel;
    d->from = block_at(right, next.depths.first, next.columns.first).data;
    d->to = spare;
    d->pitch = right->block.pitch;
    d->rows = next.depths.end - next.depths.first;
    for (int r = 0; r < ROWS_PREFETCHED_FOR_DELIVERY; r++)
        prefetch_row(d->from + r * d->pitch, isa->panel_columns);
}

/* Copies the rows that the last job had no turn for. */
static void take_delivery(const cpu_isa *isa, const float *panel, product *job) {
    delivery *d = &job->errands->panel;
    isa->copy((matrix){d->to, job->columns}, (matrix){d->from, d->pitch}, d->rows, job->columns);
    *d = (delivery){0};
    job->panel = panel;
    job->panel_pitch = job->columns;
}

/* Panels go across all the columns, and then deeper. */
static panel_area area_of(const product *whole, int width, int blocks, int index) {
    int across = pieces_of(whole->columns, width);
    return (panel_area){units_of_part(whole->depth, CONSECUTIVE_DEPTHS, blocks, index / across),
                        units_of_part(whole->columns, width, across, index % across)};
}

void multiply_panels(const cpu_isa *isa, product whole, const zoning *zones,
                     const right_operand *right, float *panels) {
    int width =
        whole.depthwise ? (int)round_up(whole.columns, isa->panel_columns) : isa->panel_columns;
    int deepest =
        min_int(DEPTH_BLOCK, panel_floats(isa) / width / CONSECUTIVE_DEPTHS * CONSECUTIVE_DEPTHS);
    int blocks = max_int(1, pieces_of(whole.depth, deepest));
    int count = blocks * pieces_of(whole.columns, width);
    float *panel = panels, *spare = panels + panel_floats(isa);
    whole.paired = right->form == TERMS_PAIRED;
    for (int i = 0; i < count; i++) {
        panel_area at = area_of(&whole, width, blocks, i);
        product job = whole;
        job.columns = at.columns.end - at.columns.first;
        job.out = whole.out + at.columns.first;

        if (job.errands->panel.to) {
            float *filled = spare;
            spare = panel;
            panel = filled;
            take_delivery(isa, panel, &job);
        } else if (is_read_in_place(isa, &job, right)) {
            job.panel_pitch = right->block.pitch;
            job.panel = block_at(right, at.depths.first, at.columns.first).data;
        } else {
            pack(isa, right, at.depths, at.columns.first, panel, &job);
        }
        if (i + 1 < count && !right->is_cached)
            send_for(isa, &job, right, area_of(&whole, width, blocks, i + 1), spare);
        for (int z = 0; z < zones->count; z++) multiply_zone(isa, &job, at.depths, &zones->at[z]);
    }
}
