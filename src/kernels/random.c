#include "kernels/random.h"

#include <string.h>
#include <xxhash.h>

#include "kernels/philox.h"
#include "kernels/portable_math.h"

random_stream random_stream_for(uint64_t seed, const char *purpose) {
    return (random_stream){XXH64(purpose, strlen(purpose), seed)};
}

static philox_block draw(random_stream stream, uint64_t round, uint64_t index) {
    philox_block counter = {
        {(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)round, (uint32_t)(round >> 32)}};
    return philox(counter, (uint32_t)stream.key, (uint32_t)(stream.key >> 32));
}

static uint64_t half_of(philox_block block, size_t half) {
    return (uint64_t)block.word[2 * half + 1] << 32 | block.word[2 * half];
}

static double to_unit(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

uint64_t random_bits(random_stream stream, uint64_t round, uint64_t index) {
    return half_of(draw(stream, round, index), 0);
}

double random_uniform(random_stream stream, uint64_t round, uint64_t index) {
    return to_unit(random_bits(stream, round, index));
}

/* Box and Muller's transform. */
double random_normal(random_stream stream, uint64_t round, uint64_t index) {
    philox_block block = draw(stream, round, index);
    double radius = sqrt(-2 * portable_log(1 - to_unit(half_of(block, 0))));
    return radius * portable_cos_pi(to_unit(half_of(block, 1)));
}

/* Fisher and Yates, inside out. The remainder's bias is below 2^-32. */
void random_permutation(random_stream stream, uint64_t round, uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t j = random_bits(stream, round, i) % (i + 1);
        if (j != i) order[i] = order[j];
        order[j] = (uint32_t)i;
    }
}
