/* The tree that joins the chains of a long sum. Grid: 1, 1, width. */
#ifndef KEEL_KERNELS_MERGE_H
#define KEEL_KERNELS_MERGE_H

#include "kernels/arguments.h"
#include "kernels/lane_math.h"

typedef struct subtree {
    lane value;  /* a sum, a maximum or a mean */
    lane spread; /* moments only, like `terms` */
    int terms;
} subtree;

INLINE float reduce_start(reduce_kind kind) {
    return kind == REDUCE_MAX ? -INFINITY : 0;
}

INLINE lane reduce_step(reduce_kind kind, lane so_far, lane next) {
    return kind == REDUCE_MAX ? lane_maximum(so_far, next) : so_far + next;
}

INLINE void join_subtrees(reduce_kind kind, subtree *left, const subtree *right) {
    if (kind != REDUCE_MOMENTS) {
        left->value = reduce_step(kind, left->value, right->value);
        return;
    }
    /* Chan's formula, which never subtracts two large sums of squares. */
    int terms = left->terms + right->terms;
    lane share = lane_splat((float)right->terms / (float)terms);
    lane gap = right->value - left->value;
    left->value = lane_fma(gap, share, left->value);
    left->spread =
        lane_fma(gap * gap, share * lane_splat((float)left->terms), left->spread + right->spread);
    left->terms = terms;
}

/* The subtree of `count` chains from `first`, which is a multiple of a power of two >= count. */
INLINE subtree merge_chains(const merge_arguments *a, const operands *p, work_item at, int first,
                            int count) {
    bool moments = a->kind == REDUCE_MOMENTS;
    subtree stack[32];
    int depth = 0, chain = first;
    do {
        GLOBAL const float *from = p->at[1] + chain * (moments ? 2 : 1) * a->width + at.channel;
        stack[depth].value = lane_load(from, at.lanes);
        if (moments) {
            stack[depth].spread = lane_load(from + a->width, at.lanes);
            stack[depth].terms = min_int(STRIDED_CHAIN, a->length - chain * STRIDED_CHAIN);
        }
        depth++;
        for (int joins = joins_after(chain - first, count); joins > 0; joins--) {
            depth--;
            join_subtrees(a->kind, &stack[depth - 1], &stack[depth]);
        }
    } while (++chain < first + count);
    return stack[0];
}

INLINE void store_merged(const merge_arguments *a, const operands *p, work_item at, subtree whole) {
    lane_store(p->at[0] + at.channel, whole.value, at.lanes);
    if (a->kind == REDUCE_MOMENTS)
        lane_store(p->at[0] + a->width + at.channel, whole.spread, at.lanes);
}

INLINE void merge_kernel(const merge_arguments *a, const operands *p, work_item at) {
    store_merged(a, p, at, merge_chains(a, p, at, 0, a->chains));
}

#endif
