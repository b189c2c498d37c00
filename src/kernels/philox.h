/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw. */
#ifndef KEEL_KERNELS_PHILOX_H
#define KEEL_KERNELS_PHILOX_H

#include "kernels/dialect.h"

typedef struct philox_block {
    uint32_t word[4];
} philox_block;

INLINE philox_block philox(philox_block counter, uint32_t key_low, uint32_t key_high) {
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53U * counter.word[0];
        uint64_t second = (uint64_t)0xCD9E8D57U * counter.word[2];
        philox_block next = {
            {(uint32_t)(second >> 32) ^ counter.word[1] ^ key_low, (uint32_t)second,
             (uint32_t)(first >> 32) ^ counter.word[3] ^ key_high, (uint32_t)first}};
        counter = next;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return counter;
}

#endif
