/* The lane type: a vector of LANES floats on a CPU, one float elsewhere. A lane kernel puts
 * independent outputs side by side and never mixes them, so the width cannot change a bit.
 *
 * + - * / work on `lane`, and integer operators on `lane_bits`. Each file in lanes/ adds:
 *   lane_splat, lane_fma, lane_sqrt
 *   lane_load, lane_store      touch only the first `count` floats; the other lanes load as 0
 *   lane_less, lane_equal      false for a NaN
 *   lane_select, lane_all      consume their masks
 *   lane_to_bits, lane_from_bits
 *   lane_zip_low, lane_zip_high   interleave two halves; for the CPU's packing, not for kernels */
#ifndef KEEL_KERNELS_LANE_H
#define KEEL_KERNELS_LANE_H

#include "kernels/dialect.h"

#if defined(LANES_AVX512)
#include "kernels/lanes/avx512.h"
#elif defined(LANES_AVX2)
#include "kernels/lanes/avx2.h"
#elif defined(LANES_NEON)
#include "kernels/lanes/neon.h"
#else
#include "kernels/lanes/scalar.h"
#endif

/* A load from a tensor that is being read from start to end. A kernel does too much between its
 * loads for a CPU to have many under way, so this also asks for what lies ahead. */
INLINE lane lane_stream(GLOBAL const float *from, int count) {
    if (LANES > 1) PREFETCH(from, 6144);
    return lane_load(from, count);
}

#endif
