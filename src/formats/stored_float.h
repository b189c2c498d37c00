/* Floating-point numbers as files hold them: little-endian, and at any alignment. */
#ifndef KEEL_FORMATS_STORED_FLOAT_H
#define KEEL_FORMATS_STORED_FLOAT_H

#include <stdint.h>
#include <string.h>

static inline float from_f32(const unsigned char *bytes) {
    float value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline float from_f64(const unsigned char *bytes) {
    double value;
    memcpy(&value, bytes, sizeof value);
    return (float)value;
}

static inline float from_bf16(const unsigned char *bytes) {
    return from_f32((const unsigned char[]){0, 0, bytes[0], bytes[1]});
}

static inline float from_f16(const unsigned char *bytes) {
    uint32_t exponent = (bytes[1] >> 2U) & 31U;
    uint32_t fraction = (bytes[1] & 3U) << 8U | bytes[0];
    uint32_t bits = (exponent == 31 ? 255 : exponent - 15 + 127) << 23U | fraction << 13U;
    float magnitude =
        exponent == 0 ? (float)fraction * 0x1p-24F : from_f32((const unsigned char *)&bits);
    return bytes[1] & 0x80U ? -magnitude : magnitude;
}

#endif
