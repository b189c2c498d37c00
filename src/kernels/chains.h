/* The order of every sum, which depends on shapes alone. Changing a number here changes results.
 *
 * A long sum is cut into chains of these lengths. Each chain is added up in order, from +0, and
 * the chains' results are added in a tree that splits at the largest power of two below their
 * count. That keeps the sum accurate, and lets any thread take any chain. */
#ifndef KEEL_KERNELS_CHAINS_H
#define KEEL_KERNELS_CHAINS_H

#include "kernels/dialect.h"

enum {
    /* Pixels, or rows of a dense layer, in a weight gradient. */
    FILTER_CHAIN = 1024,
    /* Terms of a reduction whose neighbours in memory belong to other outputs. */
    STRIDED_CHAIN = 128,
    /* Terms of a reduction along the contiguous axis. Term i of such a chain goes to strand
     * i % STRANDS; then the upper half of the strands is added to the lower, until one is left. */
    CONTIGUOUS_CHAIN = 4096,
    STRANDS = 16,
};

/* In bf16 a contraction takes its terms in pairs, the second of each pair first, as vdpbf16ps does.
 * Pairs are neighbouring channels of one tap, or in a filter's gradient, neighbouring pixels of one
 * chain. An odd one left over is paired with a zero. A depthwise convolution has no pairs. */
INLINE int paired_order(int step) {
    return step ^ 1;
}

INLINE int whole_pairs(int terms) {
    return terms + (terms & 1);
}

/* The tree runs on a stack: push leaf `index` of `count`, then join the top two this many times.
 * Each trailing 1 of the index completes a subtree, and the last leaf completes them all. */
INLINE int joins_after(int index, int count) {
    int joins = 0;
    bool last = index + 1 == count;
    for (; index != 0 && (last || (index & 1) != 0); index >>= 1) joins += index & 1;
    return joins;
}

#endif
