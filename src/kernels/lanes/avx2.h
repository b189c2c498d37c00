/* Eight lanes, in AVX2 with FMA. See kernels/lane.h. */
#ifndef KEEL_KERNELS_LANES_AVX2_H
#define KEEL_KERNELS_LANES_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "kernels/dialect.h"

enum { LANES = 8 };

typedef float lane __attribute__((vector_size(32)));
typedef uint32_t lane_bits __attribute__((vector_size(32)));
/* The compiler's own comparisons, since gcc 12 adds a second one to every _mm256_blendv_ps(). */
typedef int32_t lane_mask __attribute__((vector_size(32)));

INLINE __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
INLINE lane lane_splat(float x) {
    return _mm256_set1_ps(x);
}
INLINE lane lane_fma(lane a, lane b, lane c) {
    return _mm256_fmadd_ps(a, b, c);
}
INLINE lane lane_sqrt(lane x) {
    return _mm256_sqrt_ps(x);
}
INLINE lane lane_load(const float *from, int count) {
    return count == LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}
INLINE void lane_store(float *to, lane x, int count) {
    if (count == LANES)
        _mm256_storeu_ps(to, x);
    else
        _mm256_maskstore_ps(to, first_lanes(count), x);
}
INLINE lane lane_load_bf16(const uint16_t *from, int count) {
    uint16_t part[LANES] = {0};
    if (count < LANES) from = memcpy(part, from, (size_t)count * sizeof *from);
    return (lane)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)), 16);
}
INLINE void lane_store_bf16(uint16_t *to, lane x, int count) {
    __m256i wide = _mm256_srli_epi32((__m256i)x, 16);
    __m128i all = _mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    memcpy(to, &all, (size_t)count * sizeof *to);
}
INLINE lane_mask lane_less(lane a, lane b) {
    return a < b;
}
INLINE lane_mask lane_equal(lane a, lane b) {
    return a == b;
}
INLINE lane lane_select(lane_mask mask, lane yes, lane no) {
    return (lane)((mask & (lane_mask)yes) | (~mask & (lane_mask)no));
}
INLINE lane lane_lesser(lane a, lane b) {
    return _mm256_min_ps(a, b);
}
INLINE lane lane_greater(lane a, lane b) {
    return _mm256_max_ps(a, b);
}
INLINE bool lane_all(lane_mask mask) {
    return _mm256_movemask_ps((lane)mask) == 0xFF;
}
INLINE lane_bits lane_to_bits(lane x) {
    return (lane_bits)x;
}
INLINE lane lane_from_bits(lane_bits bits) {
    return (lane)bits;
}
INLINE lane lane_zip_low(lane a, lane b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}
INLINE lane lane_zip_high(lane a, lane b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

#endif
