/* The register tile at the heart of every contraction. See `product` in isa.h. */
#ifndef KEEL_DEVICE_CPU_MICRO_KERNEL_H
#define KEEL_DEVICE_CPU_MICRO_KERNEL_H

#include <string.h>

#include "device/cpu/isa.h"
#include "kernels/lane.h"

/* Steps in a row with no loop between them, and between two turns at the errands. Where two threads
 * share a core, as in most clouds, the count of instructions is what limits a tile. */
enum { UNROLLED_STEPS = 4, STEPS_OF_A_TURN = 32 };

enum { TILE_COLUMNS = PANEL_VECTORS * LANES };

/* All but the first row are constants, so the loops over a tile unroll and it lives in registers.
 */
typedef struct tile_area {
    int first, rows, vectors;
    bool may_overhang;
} tile_area;

typedef struct tile {
    const void *left[TILE_ROWS];
    lane sum[TILE_ROWS][PANEL_VECTORS];
} tile;

/* A tile that hangs over the last row does that row again, and stores the same values twice. */
INLINE int tile_row(const product *job, tile_area at, int r) {
    return at.may_overhang ? min_int(at.first + r, job->rows - 1) : at.first + r;
}

INLINE int lanes_in(const product *job, int vector, int vectors) {
    return vector + 1 < vectors ? LANES : job->columns - vector * LANES;
}

INLINE const void *left_element(const product *job, const void *from, ptrdiff_t index) {
    return (const char *)from + index * element_bytes(job->paired ? VIEW_BF16 : VIEW_F32);
}

/* Adds one term to each sum, or one pair of terms. */
INLINE lane add_products(const product *job, lane left, lane right, lane sum) {
#ifdef LANES_MULTIPLY_PAIRS
    if (job->paired) return lane_dot_pairs(left, right, sum);
#endif
    (void)job;
#if defined(LANES_AVX512) || defined(LANES_AVX2)
    /* Left to itself, gcc folds the panel's loads into every fma, or shuffles and spills the sums.
     */
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
#else
    return lane_fma(left, right, sum);
#endif
}

INLINE void start_tile(const product *job, tile_area at, tile *t) {
    UNROLL for (int r = 0; r < at.rows; r++) {
        t->left[r] = left_element(job, job->left, job->left_rows[tile_row(job, at, r)]);
        __asm__("" : "+r"(t->left[r])); /* or gcc works the pointer out anew at every step */
        const float *out = job->out + job->out_rows[tile_row(job, at, r)];
        UNROLL for (int v = 0; v < at.vectors; v++) {
            if (v * (int)sizeof(lane) % CACHE_LINE == 0) __builtin_prefetch(out + v * LANES, 1);
            t->sum[r][v] = lane_splat(0);
        }
    }
    if (!job->resume) return;
    UNROLL for (int r = 0; r < at.rows; r++) {
        const float *out = job->out + job->out_rows[tile_row(job, at, r)];
        UNROLL for (int v = 0; v < at.vectors; v++) t->sum[r][v] =
            lane_load(out + v * LANES, lanes_in(job, v, at.vectors));
    }
}

INLINE void advance_tile(const product *job, tile_area at, tile *t, const float *panel,
                         ptrdiff_t depth) {
    lane right[PANEL_VECTORS];
    UNROLL for (int v = 0; v < at.vectors; v++) right[v] = lane_load(panel + v * LANES, LANES);
    UNROLL for (int r = 0; r < at.rows; r++) {
        float word;
        memcpy(&word, left_element(job, t->left[r], depth), sizeof word);
        lane left = lane_splat(word);
        UNROLL for (int v = 0; v < at.vectors; v++) t->sum[r][v] =
            add_products(job, left, right[v], t->sum[r][v]);
    }
}

INLINE void advance_depthwise(const product *job, tile_area at, tile *t, const float *panel,
                              ptrdiff_t depth) {
    UNROLL for (int v = 0; v < at.vectors; v++) {
        lane right = lane_load(panel + v * LANES, LANES);
        UNROLL for (int r = 0; r < at.rows; r++) {
            lane left = lane_load(left_element(job, t->left[r], depth + v * LANES),
                                  lanes_in(job, v, at.vectors));
            t->sum[r][v] = lane_fma(left, right, t->sum[r][v]);
        }
    }
}

INLINE int terms_of_a_step(const product *job) {
    return job->paired ? 2 : 1;
}

INLINE void advance_unrolled(const product *job, tile_area at, tile *t, const float *panel,
                             const int *depths) {
    UNROLL for (int step = 0; step < UNROLLED_STEPS; step++) {
        int k = step * terms_of_a_step(job);
        if (job->pattern == DEPTHS_HOPPING)
            PREFETCH(left_element(job, t->left[at.rows - 1], depths[k + DEPTHS_AHEAD]), 0);
        advance_tile(job, at, t, panel + step * at.vectors * LANES,
                     job->pattern == DEPTHS_CONSECUTIVE ? (ptrdiff_t)depths[0] + k : depths[k]);
    }
}

/* About as many as memory delivers in a turn; in a depthwise tile, as many as it writes. */
INLINE int errand_lines(const product *job, tile_area at) {
    int floats = at.vectors * LANES;
    return pieces_of(job->depthwise ? TILE_ROWS * floats * (int)sizeof(float)
                                    : STEPS_OF_A_TURN * floats,
                     CACHE_LINE);
}

INLINE void deliver_rows(delivery *shared) {
    delivery d = *shared;
    UNROLL for (int r = 0; r < ROWS_DELIVERED_IN_A_TURN; r++) {
        prefetch_row(d.from + ROWS_PREFETCHED_FOR_DELIVERY * d.pitch, TILE_COLUMNS);
        UNROLL for (int c = 0; c < TILE_COLUMNS; c += LANES)
            lane_store(d.to + c, lane_load(d.from + c, LANES), LANES);
        d = (delivery){d.from + d.pitch, d.to + TILE_COLUMNS, d.pitch, d.rows - 1};
    }
    *shared = d;
}

INLINE void take_turn(const product *job, tile_area at) {
    if (!job->depthwise && job->errands->panel.rows >= ROWS_DELIVERED_IN_A_TURN)
        deliver_rows(&job->errands->panel);
    else
        run_errands(job->errands, errand_lines(job, at));
}

INLINE void multiply_tile(const product *job, tile_area at) {
    tile t;
    start_tile(job, at, &t);
    const float *panel = job->panel;
    const int *depth = job->left_depths, *end = depth + job->depth;
    const int stride = UNROLLED_STEPS * terms_of_a_step(job);
    const bool unrolls = !job->depthwise && job->panel_pitch == at.vectors * LANES;
    do {
        take_turn(job, at);
        int turn = min_int((int)(end - depth), STEPS_OF_A_TURN * terms_of_a_step(job));
        const int *turn_end = depth + turn, *unrolled_end = depth + (unrolls ? turn & -stride : 0);
        for (; depth < unrolled_end; depth += stride, panel += UNROLLED_STEPS * at.vectors * LANES)
            advance_unrolled(job, at, &t, panel, depth);
        for (; depth < turn_end; depth += terms_of_a_step(job), panel += job->panel_pitch)
            if (job->depthwise)
                advance_depthwise(job, at, &t, panel, *depth);
            else
                advance_tile(job, at, &t, panel, *depth);
    } while (depth < end);
    UNROLL for (int r = 0; r < at.rows; r++) {
        float *out = job->out + job->out_rows[tile_row(job, at, r)];
        UNROLL for (int v = 0; v < at.vectors; v++)
            lane_store(out + v * LANES, t.sum[r][v] + lane_splat(0), lanes_in(job, v, at.vectors));
    }
}

/* The bulk of a product, for which nothing needs checking. Returns the rows done. */
INLINE int multiply_whole_tiles(product job, depth_pattern pattern) {
    job.columns = TILE_COLUMNS;
    job.pattern = pattern;
    int row = 0;
    for (; job.rows - row >= TILE_ROWS; row += TILE_ROWS)
        multiply_tile(&job, (tile_area){row, TILE_ROWS, PANEL_VECTORS, .may_overhang = false});
    return row;
}

INLINE void multiply_rest(const product *job, int row, int vectors) {
    for (; job->rows - row > TILE_ROWS / 2; row += TILE_ROWS)
        multiply_tile(job, (tile_area){row, TILE_ROWS, vectors, .may_overhang = true});
    if (row < job->rows)
        multiply_tile(job, (tile_area){row, TILE_ROWS / 2, vectors, .may_overhang = true});
}

/* From a row on, and no wider than a tile. */
INLINE void multiply_edge(product job, int row) {
    int vectors = pieces_of(job.columns, LANES);
    job.pattern = DEPTHS_ORDERLY;
    if (vectors == 1) multiply_rest(&job, row, 1);
    if (vectors == 2) multiply_rest(&job, row, 2);
#if PANEL_VECTORS == 4
    if (vectors == 3) multiply_rest(&job, row, 3);
    if (vectors == 4) multiply_rest(&job, row, 4);
#endif
}

/* The job is a copy, which stores cannot alias. */
INLINE void multiply_dense(product job, bool paired) {
    job.depthwise = false;
    job.paired = paired;
    int row = 0;
    if (job.columns == TILE_COLUMNS) switch (job.pattern) {
        case DEPTHS_ORDERLY: row = multiply_whole_tiles(job, DEPTHS_ORDERLY); break;
        case DEPTHS_HOPPING: row = multiply_whole_tiles(job, DEPTHS_HOPPING); break;
        case DEPTHS_CONSECUTIVE: row = multiply_whole_tiles(job, DEPTHS_CONSECUTIVE); break;
        }
    multiply_edge(job, row);
}

INLINE product depthwise_columns(product job, int first, int count) {
    job.left = (const float *)job.left + first;
    job.panel += first;
    job.out += first;
    job.columns = count;
    return job;
}

INLINE void multiply_across(const product *job, tile_area at) {
    for (int column = 0; job->columns - column >= TILE_COLUMNS; column += TILE_COLUMNS) {
        product part = depthwise_columns(*job, column, TILE_COLUMNS);
        multiply_tile(&part, at);
    }
}

/* It is bound by memory, so tiles go across all its columns first, in the order of the image. */
static void multiply_depthwise(product job) {
    job.depthwise = true;
    job.paired = false;
    int row = 0, rest = job.columns % TILE_COLUMNS;
    for (; job.rows - row >= TILE_ROWS; row += TILE_ROWS)
        multiply_across(&job, (tile_area){row, TILE_ROWS, PANEL_VECTORS, .may_overhang = false});
    for (; row < job.rows; row += TILE_ROWS / 2)
        multiply_across(&job, (tile_area){row, TILE_ROWS / 2, PANEL_VECTORS, .may_overhang = true});
    multiply_edge(depthwise_columns(job, job.columns - rest, rest), 0);
}

static void multiply(const product *job) {
    if (job->depthwise) multiply_depthwise(*job);
#ifdef LANES_MULTIPLY_PAIRS
    else if (job->paired)
        multiply_dense(*job, true);
#endif
    else
        multiply_dense(*job, false);
}

#endif
