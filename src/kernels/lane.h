/* The lane type: a vector of LANES floats on a CPU, one float elsewhere. A lane kernel puts
 * independent outputs side by side and never mixes them, so the width cannot change a bit.
 *
 * + - * / work on `lane`, and integer operators on `lane_bits`. Each file in lanes/ adds:
 *   lane_splat, lane_fma, lane_sqrt
 *   lane_load, lane_store      touch only the first `count` floats; the other lanes load as 0
 *   lane_load_bf16, lane_store_bf16   likewise, with the upper half of each float in memory
 *   lane_less, lane_equal      false for a NaN
 *   lane_select, lane_all      consume their masks
 *   lane_lesser, lane_greater  give the second at a tie, and if either is a NaN
 *   lane_to_bits, lane_from_bits
 *   lane_zip_low, lane_zip_high   interleave two halves; for the CPU's packing, not for kernels
 * One that defines LANES_MULTIPLY_PAIRS also has lane_dot_pairs, which is vdpbf16ps. */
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

#endif
