/* Four lanes, in AArch64's NEON. See kernels/lane.h. */
#ifndef KEEL_KERNELS_LANES_NEON_H
#define KEEL_KERNELS_LANES_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "kernels/dialect.h"

enum { LANES = 4 };

typedef float32x4_t lane;
typedef uint32x4_t lane_bits;
typedef uint32x4_t lane_mask;

INLINE lane lane_splat(float x) {
    return vdupq_n_f32(x);
}
INLINE lane lane_fma(lane a, lane b, lane c) {
    return vfmaq_f32(c, a, b);
}
INLINE lane lane_sqrt(lane x) {
    return vsqrtq_f32(x);
}
INLINE lane lane_load(const float *from, int count) {
    if (count == LANES) return vld1q_f32(from);
    lane x = vdupq_n_f32(0);
    if (count > 0) x = vld1q_lane_f32(from, x, 0);
    if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
}
INLINE void lane_store(float *to, lane x, int count) {
    if (count == LANES) {
        vst1q_f32(to, x);
        return;
    }
    if (count > 0) vst1q_lane_f32(to, x, 0);
    if (count > 1) vst1q_lane_f32(to + 1, x, 1);
    if (count > 2) vst1q_lane_f32(to + 2, x, 2);
}
INLINE lane lane_load_bf16(const uint16_t *from, int count) {
    uint16_t part[LANES] = {0};
    if (count < LANES) from = memcpy(part, from, (size_t)count * sizeof *from);
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(from), 16));
}
INLINE void lane_store_bf16(uint16_t *to, lane x, int count) {
    uint16x4_t all = vshrn_n_u32(vreinterpretq_u32_f32(x), 16);
    memcpy(to, &all, (size_t)count * sizeof *to);
}
INLINE lane_mask lane_less(lane a, lane b) {
    return vcltq_f32(a, b);
}
INLINE lane_mask lane_equal(lane a, lane b) {
    return vceqq_f32(a, b);
}
INLINE lane lane_select(lane_mask mask, lane yes, lane no) {
    return vbslq_f32(mask, yes, no);
}
INLINE lane lane_lesser(lane a, lane b) {
    return lane_select(lane_less(a, b), a, b);
}
INLINE lane lane_greater(lane a, lane b) {
    return lane_select(lane_less(b, a), a, b);
}
INLINE bool lane_all(lane_mask mask) {
    return vminvq_u32(mask) != 0;
}
INLINE lane_bits lane_to_bits(lane x) {
    return vreinterpretq_u32_f32(x);
}
INLINE lane lane_from_bits(lane_bits bits) {
    return vreinterpretq_f32_u32(bits);
}
INLINE lane lane_zip_low(lane a, lane b) {
    return vzip1q_f32(a, b);
}
INLINE lane lane_zip_high(lane a, lane b) {
    return vzip2q_f32(a, b);
}

#endif
