/* A sample's random numbers. */
#ifndef KEEL_IMAGE_CHANCE_H
#define KEEL_IMAGE_CHANCE_H

#include "kernels/random.h"

/* All that decides a sample's random draws. `sample` is its index in the data set. */
typedef struct sample_key {
    uint64_t seed, epoch;
    uint32_t sample;
} sample_key;

/* The draws for one purpose, in turn. Purposes are independent, so a change to one setting leaves
 * the draws of the others as they were. */
typedef struct chance {
    random_stream stream;
    uint64_t epoch, index;
} chance;

static inline chance chance_for(sample_key key, const char *purpose) {
    return (chance){random_stream_for(key.seed, purpose), key.epoch, (uint64_t)key.sample << 32};
}

static inline double chance_between(chance *c, double low, double high) {
    return low + (high - low) * random_uniform(c->stream, c->epoch, c->index++);
}

static inline bool chance_happens(chance *c, double probability) {
    return chance_between(c, 0, 1) < probability;
}

/* From 0 to count - 1. */
static inline int chance_below(chance *c, int count) {
    return (int)(random_bits(c->stream, c->epoch, c->index++) % (uint64_t)count);
}

#endif
