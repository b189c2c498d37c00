/* The tiled kernel for every contraction. A group makes one tile of one product, and each thread
 * keeps THREAD_ROWS by THREAD_COLUMNS sums in registers. The factors pass through shared memory
 * TILE_SIDE terms at a time, and the next slice is fetched while this one is multiplied. Each sum
 * is one chain in order of depth, so the tile's size changes no bit. Follows evaluate(). */
#include "kernels/gpu/contract_operands.h"

enum {
    TILE_ROWS = TILE_SIDE * THREAD_ROWS,
    TILE_COLUMNS = TILE_SIDE * THREAD_COLUMNS,
    /* The padding spreads a slice's terms over the banks, and keeps each aligned. */
    LEFT_PITCH = TILE_ROWS + 4,
    RIGHT_PITCH = TILE_COLUMNS + 4,
};

#define SHARED_FLOATS (TILE_SIDE * (LEFT_PITCH + RIGHT_PITCH))

/* A thread fetches one term of each slice, for every TILE_SIDE-th row or column from `place`. */
typedef struct duty {
    int term, place;
} duty;

/* Neighbouring threads go along the axis that is contiguous in memory. */
INLINE duty duty_along(bool depth) {
    int fast = THREAD_INDEX % TILE_SIDE, slow = THREAD_INDEX / TILE_SIDE;
    duty d = {depth ? fast : slow, depth ? slow : fast};
    return d;
}

INLINE duty left_duty(void) {
    return duty_along(DIRECTION != FILTER_GRADIENT);
}

INLINE duty right_duty(void) {
    return duty_along(DIRECTION == DATA_GRADIENT);
}

typedef struct tile {
    product of;
    int first_row, first_column;
} tile;

INLINE tile tile_at(const contract_parameters *a, int index) {
    tile t;
    t.first_column = peel(&index, a->column_tiles) * TILE_COLUMNS;
    t.first_row = peel(&index, a->row_tiles) * TILE_ROWS;
    t.of = product_at(a, index);
    return t;
}

typedef struct fetched {
    float left[THREAD_ROWS], right[THREAD_COLUMNS];
} fetched;

INLINE void fetch_slice(const contract_parameters *a, const operands *p, const tile *t,
                        const spot *rows, int first_term, fetched *f) {
    spot term = term_at(a, &t->of, first_term + left_duty().term);
    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++) f->left[i] = left_element(a, p, &t->of, rows[i], term);
    duty d = right_duty();
    UNROLL
    for (int j = 0; j < THREAD_COLUMNS; j++)
        f->right[j] = right_element(a, p, &t->of, first_term + d.term,
                                    t->first_column + d.place + j * TILE_SIDE);
}

INLINE void share_slice(const fetched *f, LOCAL float *left, LOCAL float *right) {
    duty l = left_duty(), r = right_duty();
    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++)
        left[l.term * LEFT_PITCH + l.place + i * TILE_SIDE] = f->left[i];
    UNROLL
    for (int j = 0; j < THREAD_COLUMNS; j++)
        right[r.term * RIGHT_PITCH + r.place + j * TILE_SIDE] = f->right[j];
}

/* A thread's rows are adjacent, for wide loads. Its columns interleave with its neighbours', so
 * that they store side by side. */
INLINE int own_row(int i) {
    return THREAD_INDEX / TILE_SIDE * THREAD_ROWS + i;
}

INLINE int own_column(int j) {
    return THREAD_INDEX % TILE_SIDE + j * TILE_SIDE;
}

INLINE void multiply_slice(LOCAL const float *left, LOCAL const float *right, float *sums) {
    UNROLL_BY_FOUR
    for (int term = 0; term < TILE_SIDE; term++) {
        UNROLL
        for (int i = 0; i < THREAD_ROWS; i++) {
            float factor = left[term * LEFT_PITCH + own_row(i)];
            UNROLL
            for (int j = 0; j < THREAD_COLUMNS; j++)
                sums[i * THREAD_COLUMNS + j] =
                    lane_fma(factor, right[term * RIGHT_PITCH + own_column(j)],
                             sums[i * THREAD_COLUMNS + j]);
        }
    }
}

INLINE void store_sums(const contract_parameters *a, const operands *p, const tile *t,
                       const float *sums) {
    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++) {
        int row = output_row(a, &t->of, t->first_row + own_row(i));
        UNROLL
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            int column = t->first_column + own_column(j);
            if (row < 0 || column >= a->columns) continue;
            store_sum(a, p, row, t->of.group, column, sums[i * THREAD_COLUMNS + j]);
        }
    }
}

INLINE void run_thread(const contract_parameters *a, const item_grid *grid, const operands *p,
                       LOCAL float *shared) {
    (void)grid;
    LOCAL float *left = shared;
    LOCAL float *right = shared + TILE_SIDE * LEFT_PITCH;
    tile t = tile_at(a, GROUP_INDEX);
    spot rows[THREAD_ROWS];
    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++)
        rows[i] = row_at(a, &t.of, t.first_row + left_duty().place + i * TILE_SIDE);
    float sums[THREAD_ROWS * THREAD_COLUMNS] = {0};
    fetched next;
    int term = 0;
    fetch_slice(a, p, &t, rows, term, &next);
    do {
        share_slice(&next, left, right);
        BARRIER();
        term += TILE_SIDE;
        fetch_slice(a, p, &t, rows, term, &next);
        multiply_slice(left, right, sums);
        BARRIER();
    } while (term < t.of.depth);
    store_sums(a, p, &t, sums);
}
