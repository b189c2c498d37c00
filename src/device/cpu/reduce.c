/* The driver of reductions. A unit of work is one chain of a block's worth of outputs. */
#include <string.h>

#include "device/cpu/blocks.h"
#include "kernels/merge.h"

/* Where one chain's outputs go. */
static float *chain_output(const cpu_task *task, int chain, int output) {
    const reduce_arguments *a = &task->launch->arguments.reduce;
    return task->operands->at[0] +
           (ptrdiff_t)(chain * reduce_output_count(a) + output) * a->outer * a->inner;
}

static range chain_terms(const reduce_arguments *a, int chain) {
    int first = chain * reduce_chain_length(a);
    return (range){first, first + min_int(reduce_chain_length(a), a->length - first)};
}

/* ---- Strided: a chain runs down each column ---- */

/* Folds the results into `chains`; or, given `means`, their squared distances from those. */
static void fold_columns(evaluator *e, reduce_kind kind, block region, const float *means,
                         float *const chains[2]) {
    int results = min_int(e->body->result_count, 2);
    for (int r = 0; r < results; r++) e->isa->fill(chains[r], reduce_start(kind), region.columns);
    int most = block_shape(region.columns).rows, end = region.row + region.rows;
    for (block b = region; b.row < end; b.row += b.rows) {
        b.rows = min_int(most, end - b.row);
        evaluate_block(e, b);
        for (int r = 0; r < results; r++) {
            const float *values = e->values[e->body->results[r]];
            if (means)
                e->isa->fold_spread(chains[r], means, values, b.rows, b.columns);
            else
                e->isa->fold(kind, chains[r], values, b.rows, b.columns);
        }
    }
}

/* One chain of the columns, which are no more than a block. */
static void reduce_columns(const cpu_task *task, evaluator *e, int outer, int chain,
                           range columns) {
    const reduce_arguments *a = &task->launch->arguments.reduce;
    range terms = chain_terms(a, chain);
    block region = {terms.first, terms.end - terms.first, columns.first,
                    columns.end - columns.first};
    ptrdiff_t at = (ptrdiff_t)outer * a->inner + columns.first;
    float *out[2] = {chain_output(task, chain, 0) + at,
                     chain_output(task, chain, reduce_output_count(a) - 1) + at};
    evaluator_seek(e, outer);
    fold_columns(e, a->kind, region, NULL, out);
    if (a->kind != REDUCE_MOMENTS) return;
    for (int c = 0; c < region.columns; c++) out[0][c] /= (float)region.rows;
    fold_columns(e, a->kind, region, out[0], (float *[]){out[1], out[1]});
}

static void reduce_strided(const cpu_task *task, evaluator *e, int unit) {
    const reduce_arguments *a = &task->launch->arguments.reduce;
    int strips = pieces_of(a->inner, BLOCK_FLOATS), chains = reduce_chain_count(a);
    reduce_columns(task, e, unit / strips / chains, unit / strips % chains,
                   units_of_part(a->inner, BLOCK_FLOATS, strips, unit % strips));
}

void reduce_region(const cpu_task *task, void *scratch, block region) {
    evaluator e;
    evaluator_start(&e, task, &task->launch->arguments.reduce.body, scratch);
    e.is_in_cache = true;
    int strips = pieces_of(region.columns, BLOCK_FLOATS);
    for (int chain = 0; chain < pieces_of(region.rows, STRIDED_CHAIN); chain++)
        for (int strip = 0; strip < strips; strip++) {
            range columns = units_of_part(region.columns, BLOCK_FLOATS, strips, strip);
            reduce_columns(task, &e, 0, region.row / STRIDED_CHAIN + chain,
                           shifted(columns, region.column));
        }
}

/* ---- Contiguous: a chain runs along each row, in strands ---- */

static void start_strands(reduce_kind kind, float *strands) {
    for (int s = 0; s < STRANDS; s++) strands[s] = reduce_start(kind);
}

static void fold_strands(const cpu_isa *isa, reduce_kind kind, float *strands, const float *values,
                         int count) {
    int whole = count / STRANDS;
    if (whole > 0) isa->fold(kind, strands, values, whole, STRANDS);
    for (int s = 0; s < count % STRANDS; s++)
        strands[s] = reduce_step(kind, strands[s], values[whole * STRANDS + s]);
}

static float join_strands(reduce_kind kind, float *strands) {
    for (int half = STRANDS / 2; half > 0; half /= 2)
        for (int s = 0; s < half; s++)
            strands[s] = reduce_step(kind, strands[s], strands[s + half]);
    return strands[0];
}

/* Short rows, such as each pixel's classes, are turned on their side, so that vectors go across
 * them. Strand s of the rows is then line s of `strands`. */
enum { SHORT_ROW = 4 * STRANDS, TURNED_ROWS = BLOCK_FLOATS / STRANDS };

static void reduce_short_rows(const cpu_isa *isa, reduce_kind kind, float *values, block b,
                              float *out) {
    float turned[BLOCK_FLOATS], strands[STRANDS * TURNED_ROWS];
    int whole = b.columns / STRANDS;
    for (int row = 0; row < b.rows; row += TURNED_ROWS) {
        int rows = min_int(TURNED_ROWS, b.rows - row), all = STRANDS * rows;
        isa->transpose((matrix){turned, rows}, (matrix){values + row * b.columns, b.columns}, rows,
                       b.columns);
        isa->fill(strands, reduce_start(kind), all);
        if (whole > 0) isa->fold(kind, strands, turned, whole, all);
        isa->fold(kind, strands, turned + whole * all, 1, b.columns % STRANDS * rows);
        for (int half = STRANDS / 2; half > 0; half /= 2)
            isa->fold(kind, strands, strands + half * rows, 1, half * rows);
        memcpy(out + row, strands, (size_t)rows * sizeof *out);
    }
}

/* Several rows of a block are whole chains; a long chain spans blocks of one row. So strands
 * never need to outlive a row. */
static void reduce_contiguous(const cpu_task *task, evaluator *e, int unit) {
    const reduce_arguments *a = &task->launch->arguments.reduce;
    int chains = reduce_chain_count(a), chain = unit % chains;
    block most = block_shape(a->length), b = {.row = unit / chains * most.rows};
    b.rows = min_int(most.rows, a->outer - b.row);
    range terms = chain_terms(a, chain);
    float strands[2][STRANDS] = {{0}};
    for (b.column = terms.first; b.column < terms.end; b.column += b.columns) {
        b.columns = min_int(most.columns, terms.end - b.column);
        evaluate_block(e, b);
        for (int r = 0; r < a->body.result_count; r++) {
            float *values = e->values[a->body.results[r]],
                  *out = chain_output(task, chain, r) + b.row;
            if (a->length <= SHORT_ROW) {
                reduce_short_rows(e->isa, a->kind, values, b, out);
                continue;
            }
            for (int row = 0; row < b.rows; row++) {
                if (b.column == terms.first) start_strands(a->kind, strands[r]);
                fold_strands(e->isa, a->kind, strands[r], values + row * b.columns, b.columns);
                if (b.column + b.columns == terms.end) out[row] = join_strands(a->kind, strands[r]);
            }
        }
    }
}

static int unit_count(const reduce_arguments *a) {
    int blocks = a->contiguous ? pieces_of(a->outer, block_shape(a->length).rows)
                               : a->outer * pieces_of(a->inner, BLOCK_FLOATS);
    return blocks * reduce_chain_count(a);
}

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    (void)isa;
    const reduce_arguments *a = &l->arguments.reduce;
    return (cpu_plan){{1, 1, tasks_by_bytes(l, unit_count(a), threads)},
                      .scratch_bytes = evaluator_scratch_bytes(a->body.term_count)};
}

static void run(const cpu_task *task) {
    const reduce_arguments *a = &task->launch->arguments.reduce;
    range units = part_of(unit_count(a), task->parts[2], task->part[2]);
    evaluator e;
    evaluator_start(&e, task, &a->body, task->scratch);
    for (int unit = units.first; unit < units.end; unit++)
        (a->contiguous ? reduce_contiguous : reduce_strided)(task, &e, unit);
}

const cpu_driver reduce_driver = {plan, run};
