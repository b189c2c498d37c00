/* Seeded random numbers for tests (SplitMix64), which owe nothing to the engine's generator. */
#ifndef KEEL_TESTS_DICE_H
#define KEEL_TESTS_DICE_H

#include "base/common.h"

typedef struct dice {
    uint64_t state;
} dice;

static inline uint64_t roll_bits(dice *d) {
    uint64_t z = d->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
}

/* From `low` to `high`, both included. */
static inline int roll_int(dice *d, int low, int high) {
    return (int)(low + (int64_t)(roll_bits(d) % (uint64_t)((int64_t)high - low + 1)));
}

static inline float roll_float(dice *d, double low, double high) {
    return (float)(low + (high - low) * (double)(roll_bits(d) >> 11U) * 0x1p-53);
}

static inline void roll_floats(dice *d, float *values, size_t count, double low, double high) {
    for (size_t i = 0; i < count; i++) values[i] = roll_float(d, low, high);
}

#define ROLL_ONE_OF(d, array) ((array)[roll_bits(d) % COUNT(array)])

#endif
