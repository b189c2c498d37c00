/* Kernels are written once, in the C that a CPU's compiler and a GPU's both accept: no library
 * calls, no doubles, 32-bit indices, and these few words for what differs. */
#ifndef KEEL_KERNELS_DIALECT_H
#define KEEL_KERNELS_DIALECT_H

#ifdef KEEL_GPU
/* The driver has defined the words: see device/gpu/driver.h. OpenCL C reserves this name. */
#undef constant
#define constant constant_value
#define UNROLL _Pragma("unroll")
#define PREFETCH(pointer, bytes_ahead) (void)0
#define PREFETCH_TO_WRITE(pointer, bytes_ahead) (void)0
#define UNROLL_BY_FOUR _Pragma("unroll 4")
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Marks a pointer into device memory. */
#define GLOBAL
/* Every kernel and helper, so that a constant lane count or opcode folds away. */
#define INLINE static inline __attribute__((always_inline, unused))
#ifdef __SANITIZE_ADDRESS__
#define UNROLL /* with a check on every access, unrolled tiles take minutes to compile */
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
/* A hint, which may point past the end of a tensor. */
#define PREFETCH(pointer, bytes_ahead) __builtin_prefetch((const char *)(pointer) + (bytes_ahead))
/* This one also takes the line from other cores' caches, which a store would have to wait for. */
#define PREFETCH_TO_WRITE(pointer, bytes_ahead)                                                    \
    __builtin_prefetch((const char *)(pointer) + (bytes_ahead), 1)
/* Many work items may raise one flag at once, while others read it. */
#define RAISE_FLAG(flag) __atomic_store_n(flag, 1U, __ATOMIC_RELAXED)
#endif

INLINE int min_int(int a, int b) {
    return a < b ? a : b;
}

INLINE int max_int(int a, int b) {
    return a > b ? a : b;
}

/* For count >= 0; cannot overflow. */
INLINE int pieces_of(int count, int size) {
    return count / size + (count % size != 0);
}

typedef union float_pun {
    float value;
    uint32_t bits;
} float_pun;

INLINE uint32_t float_to_bits(float x) {
    float_pun pun;
    pun.value = x;
    return pun.bits;
}

INLINE float float_from_bits(uint32_t bits) {
    float_pun pun;
    pun.bits = bits;
    return pun.value;
}

INLINE float float_from_bf16(uint16_t upper) {
    return float_from_bits((uint32_t)upper << 16);
}

#endif
