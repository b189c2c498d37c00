/* Unaligned integers, least significant byte first (little) or last (big). */
#ifndef KEEL_IMAGE_BYTES_H
#define KEEL_IMAGE_BYTES_H

#include "base/common.h"

static inline uint32_t little_endian(const uint8_t *at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; i++) value |= (uint32_t)at[i] << 8 * i;
    return value;
}

static inline uint32_t big_endian(const uint8_t *at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; i++) value = value << 8 | at[i];
    return value;
}

#endif
