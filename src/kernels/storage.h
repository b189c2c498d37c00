/* Rounding to bf16, and the loads and stores of a tensor that may be kept as f32 or as bf16. A bf16
 * is the upper half of a float, and all arithmetic on it is a float's. */
#ifndef KEEL_KERNELS_STORAGE_H
#define KEEL_KERNELS_STORAGE_H

#include "kernels/arguments.h"
#include "kernels/lane_math.h"

/* 2^-56. A bf16 that is no smaller is a multiple of 2^-63, so any sum of products of two is a
 * multiple of 2^-126 and never subnormal. That matters because vdpbf16ps would flush it. */
#define LEAST_BF16 1.38777878e-17F

/* To the nearest bf16, ties to even; but to +0 below LEAST_BF16. */
INLINE lane lane_round(lane x) {
    lane_bits bits = lane_to_bits(x);
    lane nearest = lane_from_bits((bits + 0x7FFFU + (bits >> 16 & 1U)) & 0xFFFF0000U);
    nearest = lane_if_less(lane_abs(x), LEAST_BF16, lane_splat(0), nearest);
    /* The carry could make a number of a NaN. */
    return lane_select(lane_equal(x, x), nearest, lane_splat(NAN));
}

/* `kind` is VIEW_F32 or VIEW_BF16. Like lane_load(), from element `index` on. */
INLINE lane lane_read(view_kind kind, GLOBAL const void *data, int index, int count) {
    return kind == VIEW_BF16 ? lane_load_bf16((GLOBAL const uint16_t *)data + index, count)
                             : lane_load((GLOBAL const float *)data + index, count);
}

/* From a tensor that is being read from start to end. A kernel does too much between its loads for
 * a CPU to have many under way, so this also asks for what lies ahead. */
INLINE lane lane_stream(view_kind kind, GLOBAL const void *data, int index, int count) {
    if (LANES > 1) PREFETCH(data, (int64_t)index * element_bytes(kind) + 6144);
    return lane_read(kind, data, index, count);
}

/* Storing as bf16 rounds. */
INLINE void lane_write(view_kind kind, GLOBAL void *data, int index, lane x, int count) {
    if (kind == VIEW_BF16)
        lane_store_bf16((GLOBAL uint16_t *)data + index, lane_round(x), count);
    else
        lane_store((GLOBAL float *)data + index, x, count);
}

#endif
