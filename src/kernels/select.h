/* Marks the largest scores of each row. An item kernel; grid: rows, 1, 1.
 *
 * It finds the last score to keep one bit at a time, which takes 32 passes over the row and no
 * memory to sort in. */
#ifndef KEEL_KERNELS_SELECT_H
#define KEEL_KERNELS_SELECT_H

#include "kernels/arguments.h"

/* The bits of a float as a number that is larger whenever the float is. Both zeros rank alike, and
 * every NaN above all else, since devices give NaNs different bits. */
INLINE uint32_t rank_of(uint32_t bits) {
    uint32_t size = bits & 0x7FFFFFFFU;
    if (size > 0x7F800000U) return 0xFFFFFFFFU;
    return bits == size ? 0x80000000U + size : 0x80000000U - size;
}

INLINE int count_above(GLOBAL const uint32_t *scores, int length, uint32_t rank) {
    int count = 0;
    for (int i = 0; i < length; i++) count += rank_of(scores[i]) > rank;
    return count;
}

INLINE void select_kernel(const select_arguments *a, const operands *p, work_item at) {
    GLOBAL const uint32_t *scores = (GLOBAL const uint32_t *)p->at[1] + at.line * a->length;
    float asked = p->at[2][at.line];
    int wanted = asked >= (float)a->length ? a->length : asked >= 1 ? (int)asked : 0;
    uint32_t last = 0;
    for (uint32_t bit = 0x80000000U; bit != 0; bit >>= 1)
        if (count_above(scores, a->length, (last | bit) - 1) >= wanted) last |= bit;
    int ties = wanted - count_above(scores, a->length, last);
    for (int i = 0; i < a->length; i++) {
        uint32_t rank = rank_of(scores[i]);
        p->at[0][at.line * a->length + i] = (float)(rank > last || (rank == last && ties-- > 0));
    }
}

#endif
