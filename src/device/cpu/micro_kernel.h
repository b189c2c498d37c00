/* The register tile at the heart of every contraction. See `product` in isa.h. */
#ifndef KEEL_DEVICE_CPU_MICRO_KERNEL_H
#define KEEL_DEVICE_CPU_MICRO_KERNEL_H

#include <string.h>

#include "device/cpu/isa.h"
#include "kernels/lane.h"

/* Keeps a value in a register. Otherwise gcc folds the panel's loads into every fma, and the loop
 * is bound by loads. */
#if defined(LANES_AVX512) || defined(LANES_AVX2)
#define PIN(value) __asm__("" : "+v"(value))
#else
#define PIN(value) (void)(value)
#endif

typedef struct tile {
    const void *left[TILE_ROWS];
    lane sum[TILE_ROWS][PANEL_VECTORS];
} tile;

/* A tile that hangs over the last row does that row again, and stores the same values twice. */
INLINE float *out_row(const product *job, int row) {
    return job->out + job->out_rows[min_int(row, job->rows - 1)];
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
    return lane_fma(left, right, sum);
}

/* `rows` and `vectors` are constants, so the loops over them unroll and `t` lives in registers. */
INLINE void start_tile(const product *job, tile *t, int first, int rows, int vectors) {
    UNROLL for (int r = 0; r < rows; r++) {
        t->left[r] =
            left_element(job, job->left, job->left_rows[min_int(first + r, job->rows - 1)]);
        const float *out = out_row(job, first + r), *next = out_row(job, first + rows + r);
        UNROLL for (int v = 0; v < vectors; v++) {
            __builtin_prefetch(next + v * LANES, 1);
            t->sum[r][v] =
                job->resume ? lane_load(out + v * LANES, lanes_in(job, v, vectors)) : lane_splat(0);
        }
    }
}

INLINE void advance_tile(const product *job, tile *t, const float *panel, ptrdiff_t depth, int rows,
                         int vectors) {
    lane right[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        right[v] = lane_load(panel + v * LANES, LANES);
        PIN(right[v]);
    }
    UNROLL for (int r = 0; r < rows; r++) {
        float word;
        memcpy(&word, left_element(job, t->left[r], depth), sizeof word);
        lane left = lane_splat(word);
        UNROLL for (int v = 0; v < vectors; v++) t->sum[r][v] =
            add_products(job, left, right[v], t->sum[r][v]);
    }
}

INLINE void advance_depthwise(const product *job, tile *t, const float *panel, ptrdiff_t depth,
                              int rows, int vectors) {
    UNROLL for (int v = 0; v < vectors; v++) {
        lane right = lane_load(panel + v * LANES, LANES);
        UNROLL for (int r = 0; r < rows; r++) {
            lane left = lane_load(left_element(job, t->left[r], depth + v * LANES),
                                  lanes_in(job, v, vectors));
            t->sum[r][v] = lane_fma(left, right, t->sum[r][v]);
        }
    }
}

INLINE void multiply_tile(const product *job, int first, int rows, int vectors) {
    tile t;
    start_tile(job, &t, first, rows, vectors);
    const float *panel = job->panel;
    for (const int *depth = job->left_depths, *end = depth + job->depth; depth < end;
         depth += job->paired ? 2 : 1) {
        /* A filter's gradient hops from pixel to pixel, which no hardware prefetcher follows. */
        PREFETCH(left_element(job, t.left[rows - 1], depth[DEPTHS_AHEAD]), 0);
        if (job->depthwise)
            advance_depthwise(job, &t, panel, *depth, rows, vectors);
        else
            advance_tile(job, &t, panel, *depth, rows, vectors);
        panel += job->panel_pitch;
    }
    UNROLL for (int r = 0; r < rows; r++) {
        float *out = out_row(job, first + r);
        UNROLL for (int v = 0; v < vectors; v++)
            lane_store(out + v * LANES, t.sum[r][v] + lane_splat(0), lanes_in(job, v, vectors));
    }
}

INLINE void multiply_tiles(const product *job, int vectors) {
    int row = 0;
    for (; job->rows - row > TILE_ROWS / 2; row += TILE_ROWS)
        multiply_tile(job, row, TILE_ROWS, vectors);
    if (row < job->rows) multiply_tile(job, row, TILE_ROWS / 2, vectors);
}

INLINE void multiply_known(const product *shared, bool depthwise, bool paired) {
    product job = *shared; /* a copy, which stores cannot alias */
    job.depthwise = depthwise;
    job.paired = paired;
    int vectors = pieces_of(job.columns, LANES);
    if (vectors == 1) multiply_tiles(&job, 1);
    if (vectors == 2) multiply_tiles(&job, 2);
#if PANEL_VECTORS == 4
    if (vectors == 3) multiply_tiles(&job, 3);
    if (vectors == 4) multiply_tiles(&job, 4);
#endif
}

static void multiply(const product *job) {
    if (job->depthwise) multiply_known(job, true, false);
#ifdef LANES_MULTIPLY_PAIRS
    else if (job->paired)
        multiply_known(job, false, true);
#endif
    else
        multiply_known(job, false, false);
}

#endif
