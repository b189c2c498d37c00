/* Taking rows of a table by number, and the gradient of that. Slot 2 holds the numbers, as floats.
 * One that is no row's takes zeros, so none is ever used as an address unchecked. */
#ifndef KEEL_KERNELS_GATHER_H
#define KEEL_KERNELS_GATHER_H

#include "kernels/bunch.h"

/* Below 0 if there is none. */
INLINE int row_of(const gather_arguments *a, const operands *p, int pick) {
    float number = p->at[2][pick];
    return number >= 0 && number < (float)a->rows ? (int)number : -1;
}

/* Grid: picks, 1, width. */
INLINE void gather_kernel(const gather_arguments *a, const operands *p, work_item at) {
    int row = row_of(a, p, at.line);
    GLOBAL float *to = p->at[0] + at.line * a->width + at.channel;
    GLOBAL const float *from = p->at[1] + max_int(row, 0) * a->width + at.channel;
    FOR_BUNCH(at, lane_store(to + i, row < 0 ? lane_splat(0) : lane_load(from + i, lanes), lanes))
}

/* Grid: 1, 1, width. A column has one owner, which adds the picks in order. */
INLINE void gather_gradient_kernel(const gather_arguments *a, const operands *p, work_item at) {
    for (int row = 0; row < a->rows; row++) {
        GLOBAL float *to = p->at[0] + row * a->width + at.channel;
        FOR_BUNCH(at, lane_store(to + i, lane_splat(0), lanes))
    }
    for (int pick = 0; pick < a->picks; pick++) {
        int row = row_of(a, p, pick);
        if (row < 0) continue;
        GLOBAL float *to = p->at[0] + row * a->width + at.channel;
        GLOBAL const float *from = p->at[1] + pick * a->width + at.channel;
        FOR_BUNCH(at,
                  lane_store(to + i, lane_load(to + i, lanes) + lane_load(from + i, lanes), lanes))
    }
}

#endif
