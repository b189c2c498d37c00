#include "device/cpu/blocks.h"

#include "base/pages.h"
#include "kernels/expression.h"

/* Terms take turns, so an operand is read in bursts, which the hardware's prefetcher does not keep
 * ahead of. */
enum { PREFETCH_FLOATS = 2 * BLOCK_FLOATS };

int64_t evaluator_scratch_bytes(int terms) {
    return (int64_t)terms * REGISTER_FLOATS * (int64_t)sizeof(float);
}

static float *register_of(const evaluator *e, int index) {
    return e->registers + index * REGISTER_FLOATS;
}

void evaluator_start(evaluator *e, const cpu_task *task, const expression *body, void *scratch) {
    *e = (evaluator){
        .isa = task->isa, .body = body, .operands = task->operands, .registers = scratch};
    int used = (int)min_i64((int64_t)body->dim[ROW_AXIS] * body->dim[COLUMN_AXIS], BLOCK_FLOATS);
    for (int i = 0; i < body->term_count; i++) {
        e->values[i] = register_of(e, i);
        if (body->terms[i].code == OP_CONSTANT)
            e->isa->fill(e->values[i], body->terms[i].constant, used);
    }
    for (int i = 0; i < body->load_count; i++)
        e->floats_in[i] = task->launch->footprint.bytes[body->loads[i].slot] / 4;
    evaluator_seek(e, 0);
}

void evaluator_take_sums(evaluator *e, matrix sums, block region) {
    e->sums = sums;
    e->summed = region;
}

void evaluator_seek(evaluator *e, int plane) {
    place_plane(e->body, plane, e->point);
    for (int i = 0; i < e->body->load_count; i++)
        e->plane_start[i] = view_index(&e->body->loads[i], e->point);
}

static int block_start(const view *v, int plane_start, block b) {
    return plane_start + b.row * v->stride[ROW_AXIS] + b.column * v->stride[COLUMN_AXIS];
}

static bool has_dense_rows(const view *v, block b) {
    return v->kind == VIEW_F32 && (b.columns == 1 || v->stride[COLUMN_AXIS] == 1);
}

static bool is_dense(const view *v, block b) {
    return has_dense_rows(v, b) && (b.rows == 1 || v->stride[ROW_AXIS] == b.columns);
}

/* One of the two is bf16, and neither has gaps in its rows. */
static void convert(const evaluator *e, typed_matrix to, typed_matrix from, block b) {
    bool is_one_row = to.pitch == b.columns && from.pitch == b.columns;
    e->isa->round(to, from, is_one_row ? 1 : b.rows, is_one_row ? b.rows * b.columns : b.columns,
                  NULL, NULL);
}

static void gather(const evaluator *e, const view *v, int start, block b, float *to) {
    float *data = e->operands->at[v->slot];
    int row_stride = v->stride[ROW_AXIS], column_stride = v->stride[COLUMN_AXIS];
    matrix target = {to, b.columns};
    if (has_dense_rows(v, b)) {
        e->isa->copy(target, (matrix){data + start, row_stride}, b.rows, b.columns);
    } else if (v->kind == VIEW_BF16 && column_stride == 1) {
        convert(e, (typed_matrix){to, b.columns, VIEW_F32},
                from_element((typed_matrix){data, row_stride, VIEW_BF16}, start), b);
    } else if (column_stride == 0) {
        for (int r = 0; r < b.rows; r++)
            e->isa->fill(to + r * b.columns, view_element(v->kind, data, start + r * row_stride),
                         b.columns);
    } else if (v->kind == VIEW_F32 && row_stride == 1) {
        e->isa->transpose(target, (matrix){data + start, column_stride}, b.columns, b.rows);
    } else {
        for (int r = 0; r < b.rows; r++)
            for (int c = 0; c < b.columns; c++)
                *to++ = view_element(v->kind, data, start + r * row_stride + c * column_stride);
    }
}

static float *load(evaluator *e, int index, block b, float *spare) {
    const view *v = &e->body->loads[index];
    /* A block is whole rows of the region, or part of one row, so its sums are dense. */
    if (e->sums.data && is_own_sum(v))
        return e->sums.data + (b.row - e->summed.row) * e->sums.pitch + b.column - e->summed.column;
    int start = block_start(v, e->plane_start[index], b);
    if (is_dense(v, b)) {
        float *data = e->operands->at[v->slot] + start;
        int count = b.rows * b.columns;
        if (!e->is_in_cache && e->floats_in[index] - start >= PREFETCH_FLOATS + count)
            e->wanted[e->wanted_count++] = data + PREFETCH_FLOATS;
        return data;
    }
    if (e->gathered[index].start != start || e->gathered[index].columns != b.columns ||
        e->gathered[index].rows < b.rows) {
        gather(e, v, start, b, spare);
        e->gathered[index].start = start;
        e->gathered[index].rows = b.rows;
        e->gathered[index].columns = b.columns;
    }
    return spare;
}

/* The last term goes to `last_to`, if it is arithmetic and that is not NULL. */
static void run_terms(evaluator *e, block b, float *last_to) {
    int count = e->body->term_count;
    for (int i = 0; i < count; i++) {
        const term *t = &e->body->terms[i];
        if (t->code == OP_LOAD) {
            e->values[i] = load(e, t->argument[0], b, register_of(e, i));
        } else if (t->code != OP_CONSTANT) {
            const float *in[4];
            for (int k = 0; k < 4; k++) in[k] = e->values[t->argument[k]];
            e->values[i] = last_to && i + 1 == count ? last_to : register_of(e, i);
            e->isa->apply(t->code, e->values[i], in, b.rows * b.columns,
                          e->wanted_count > 0 ? e->wanted[--e->wanted_count] : e->values[i]);
        }
    }
    for (; e->wanted_count > 0; e->wanted_count--)
        for (int i = 0; i < b.rows * b.columns; i += CACHE_LINE / 4)
            PREFETCH(e->wanted[e->wanted_count - 1] + i, 0);
}

void evaluate_block(evaluator *e, block b) {
    run_terms(e, b, NULL);
}

/* Only a tensor that is written whole and in order is kept as bf16. */
static void store_narrow(evaluator *e, const view *output, int plane_start, block b) {
    typed_matrix whole = {e->operands->at[output->slot], output->stride[ROW_AXIS], VIEW_BF16};
    run_terms(e, b, NULL);
    convert(e, from_element(whole, block_start(output, plane_start, b)),
            (typed_matrix){e->values[e->body->results[0]], b.columns, VIEW_F32}, b);
}

static void store_block(evaluator *e, const view *output, int plane_start, block b) {
    float *to = e->operands->at[output->slot] + block_start(output, plane_start, b);
    run_terms(e, b, is_dense(output, b) ? to : NULL);
    float *from = e->values[e->body->results[0]];
    int row_stride = output->stride[ROW_AXIS], column_stride = output->stride[COLUMN_AXIS];
    if (from == to && is_dense(output, b)) return;
    if (has_dense_rows(output, b)) {
        e->isa->copy((matrix){to, row_stride}, (matrix){from, b.columns}, b.rows, b.columns);
        return;
    }
    for (int r = 0; r < b.rows; r++)
        for (int c = 0; c < b.columns; c++) to[r * row_stride + c * column_stride] = *from++;
}

void evaluate_into(evaluator *e, const view *output, block region) {
    int plane_start = view_index(output, e->point);
    block most = block_shape(region.columns), b;
    for (int r = 0; r < region.rows; r += b.rows) {
        b.row = region.row + r;
        b.rows = min_int(most.rows, region.rows - r);
        for (int c = 0; c < region.columns; c += b.columns) {
            b.column = region.column + c;
            b.columns = min_int(most.columns, region.columns - c);
            (output->kind == VIEW_BF16 ? store_narrow : store_block)(e, output, plane_start, b);
        }
    }
}
