/* A processor with vdpbf16ps, on any machine: the engine's own driver, packing and micro-kernel,
 * with the one instruction emulated. */
#ifndef KEEL_TESTS_PAIRS_H
#define KEEL_TESTS_PAIRS_H

#include "device/device.h"

typedef enum pair_flaw {
    AS_DOCUMENTED,
    EVEN_TERM_FIRST,
    PAIR_SUMMED_FIRST, /* and rounded once, as a matrix unit might */
    ROUNDS_TOWARD_ZERO,
} pair_flaw;

/* Opens a `cpu` device, whose description has "emulated" if it uses the instruction. The last flaw
 * that was asked for holds for all. */
device *open_with_emulated_pairs(int threads, pair_flaw flaw);

#endif
