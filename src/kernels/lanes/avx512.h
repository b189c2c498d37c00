/* Sixteen lanes, in AVX-512. See kernels/lane.h. */
#ifndef KEEL_KERNELS_LANES_AVX512_H
#define KEEL_KERNELS_LANES_AVX512_H

#include <immintrin.h>
#include <string.h>

#include "kernels/dialect.h"

enum { LANES = 16 };

typedef float lane __attribute__((vector_size(64)));
typedef uint32_t lane_bits __attribute__((vector_size(64)));
typedef __mmask16 lane_mask;

INLINE lane_mask first_lanes(int count) {
    return (lane_mask)((1U << count) - 1);
}
INLINE lane lane_splat(float x) {
    return _mm512_set1_ps(x);
}
INLINE lane lane_fma(lane a, lane b, lane c) {
    return _mm512_fmadd_ps(a, b, c);
}
/* In assembly, so that nothing else in the file comes to need the extension. */
#define LANES_MULTIPLY_PAIRS
INLINE lane lane_dot_pairs(lane a, lane b, lane sum) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
INLINE lane lane_sqrt(lane x) {
    return _mm512_sqrt_ps(x);
}
INLINE lane lane_load(const float *from, int count) {
    return count == LANES ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps(first_lanes(count), from);
}
INLINE void lane_store(float *to, lane x, int count) {
    if (count == LANES)
        _mm512_storeu_ps(to, x);
    else
        _mm512_mask_storeu_ps(to, first_lanes(count), x);
}
INLINE lane lane_load_bf16(const uint16_t *from, int count) {
    uint16_t part[LANES] = {0};
    if (count < LANES) from = memcpy(part, from, (size_t)count * sizeof *from);
    __m256i all = _mm256_loadu_si256((const void *)from);
    return (lane)_mm512_slli_epi32(_mm512_cvtepu16_epi32(all), 16);
}
INLINE void lane_store_bf16(uint16_t *to, lane x, int count) {
    __m512i wide = _mm512_srli_epi32((__m512i)x, 16);
    if (count == LANES)
        _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16(wide));
    else
        _mm512_mask_cvtepi32_storeu_epi16(to, first_lanes(count), wide);
}
INLINE lane_mask lane_less(lane a, lane b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}
INLINE lane_mask lane_equal(lane a, lane b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}
INLINE lane lane_select(lane_mask mask, lane yes, lane no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}
INLINE lane lane_lesser(lane a, lane b) {
    return _mm512_min_ps(a, b);
}
INLINE lane lane_greater(lane a, lane b) {
    return _mm512_max_ps(a, b);
}
INLINE bool lane_all(lane_mask mask) {
    return mask == 0xFFFF;
}
INLINE lane_bits lane_to_bits(lane x) {
    return (lane_bits)x;
}
INLINE lane lane_from_bits(lane_bits bits) {
    return (lane)bits;
}
INLINE lane lane_zip_low(lane a, lane b) {
    __m512i order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, order, b);
}
INLINE lane lane_zip_high(lane a, lane b) {
    __m512i order = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    return _mm512_permutex2var_ps(a, order, b);
}

#endif
