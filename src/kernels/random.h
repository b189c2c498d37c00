/* Random numbers on the host. A draw is a pure function of its stream and its two counters, so
 * it does not depend on what was drawn before, or by which thread. */
#ifndef KEEL_KERNELS_RANDOM_H
#define KEEL_KERNELS_RANDOM_H

#include "base/common.h"

typedef struct random_stream {
    uint64_t key;
} random_stream;

/* `purpose` keeps the uses of one seed apart: "shuffle", or a parameter's name. */
random_stream random_stream_for(uint64_t seed, const char *purpose);

uint64_t random_bits(random_stream stream, uint64_t round, uint64_t index);
/* In [0, 1). */
double random_uniform(random_stream stream, uint64_t round, uint64_t index);
double random_normal(random_stream stream, uint64_t round, uint64_t index);
/* Fills `order` with a permutation of 0 to count - 1. */
void random_permutation(random_stream stream, uint64_t round, uint32_t *order, size_t count);

#endif
