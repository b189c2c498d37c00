/* One lane, in plain C. See kernels/lane.h. */
#ifndef KEEL_KERNELS_LANES_SCALAR_H
#define KEEL_KERNELS_LANES_SCALAR_H

#include "kernels/dialect.h"

enum { LANES = 1 };

typedef float lane;
typedef uint32_t lane_bits;
typedef bool lane_mask;

INLINE lane lane_splat(float x) {
    return x;
}
INLINE lane lane_fma(lane a, lane b, lane c) {
    return fmaf(a, b, c);
}
INLINE lane lane_sqrt(lane x) {
    return sqrtf(x);
}
INLINE lane lane_load(GLOBAL const float *from, int count) {
    return count > 0 ? *from : 0;
}
INLINE void lane_store(GLOBAL float *to, lane x, int count) {
    if (count > 0) *to = x;
}
INLINE lane lane_load_bf16(GLOBAL const uint16_t *from, int count) {
    return count > 0 ? float_from_bf16(*from) : 0;
}
INLINE void lane_store_bf16(GLOBAL uint16_t *to, lane x, int count) {
    if (count > 0) *to = (uint16_t)(float_to_bits(x) >> 16);
}
INLINE lane_mask lane_less(lane a, lane b) {
    return a < b;
}
INLINE lane_mask lane_equal(lane a, lane b) {
    return a == b;
}
INLINE lane lane_select(lane_mask mask, lane yes, lane no) {
    return mask ? yes : no;
}
INLINE lane lane_lesser(lane a, lane b) {
    return a < b ? a : b;
}
INLINE lane lane_greater(lane a, lane b) {
    return a > b ? a : b;
}
INLINE bool lane_all(lane_mask mask) {
    return mask;
}
INLINE lane_bits lane_to_bits(lane x) {
    return float_to_bits(x);
}
INLINE lane lane_from_bits(lane_bits bits) {
    return float_from_bits(bits);
}
INLINE lane lane_zip_low(lane a, lane b) {
    (void)b;
    return a;
}
INLINE lane lane_zip_high(lane a, lane b) {
    (void)a;
    return b;
}

#endif
