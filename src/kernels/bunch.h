/* A kernel that would spend its time on finding operands, or on waiting for results, takes a bunch
 * of vectors at a time. Its work item has either BUNCH * LANES channels, or at most LANES. */
#ifndef KEEL_KERNELS_BUNCH_H
#define KEEL_KERNELS_BUNCH_H

#include "kernels/arguments.h"
#include "kernels/lane.h"

enum { BUNCH = LANES == 1 ? 1 : LANES == 16 ? 2 : 4 };

/* Runs the statement for each vector `v` of such an item, which starts `i` channels into it and
 * has `lanes` of them. */
#define FOR_BUNCH(item, ...)                                                                       \
    UNROLL for (int v = 0; v < BUNCH; v++) {                                                       \
        const int i = v * LANES, lanes = min_int((item).lanes, LANES);                             \
        (void)i, (void)lanes;                                                                      \
        if (v == 0 || (item).lanes > LANES) __VA_ARGS__;                                           \
    }

INLINE work_item vector_of(work_item bunch, int v) {
    work_item at = {bunch.line, bunch.column, bunch.channel + v * LANES,
                    min_int(bunch.lanes, LANES)};
    return at;
}

INLINE void fill_bunch(lane *bunch, lane x) {
    UNROLL for (int v = 0; v < BUNCH; v++) bunch[v] = x;
}

INLINE void store_bunch(GLOBAL float *to, const lane *bunch, work_item at) {
    FOR_BUNCH(at, lane_store(to + i, bunch[v], lanes))
}

#endif
