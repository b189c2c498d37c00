/* A reduction whose neighbours in memory belong to other outputs, so that a thread for each chain
 * loads side by side with its neighbours. Grid: chains, outer, inner. Follows evaluate(), KIND and
 * RESULTS. */
#include "kernels/gpu/parameters.h"
#include "kernels/merge.h"

#define RUN_ITEM reduce_chain

INLINE expression_results term_at(const reduce_parameters *a, const operands *p, work_item at,
                                  int index) {
    int point[SPACE_RANK] = {0, 0, 0, at.column, index, at.channel};
    return evaluate(&a->body, p, point, 0);
}

INLINE void reduce_chain(const reduce_parameters *a, const operands *p, work_item at) {
    int first = at.line * STRIDED_CHAIN, count = min_int(STRIDED_CHAIN, a->length - first);
    float total[2] = {reduce_start(KIND), reduce_start(KIND)};
    for (int i = 0; i < count; i++) {
        expression_results next = term_at(a, p, at, first + i);
        UNROLL
        for (int r = 0; r < RESULTS; r++) total[r] = reduce_step(KIND, total[r], next.value[r]);
    }
    if (KIND == REDUCE_MOMENTS) {
        total[0] = total[0] / (float)count;
        for (int i = 0; i < count; i++) {
            float gap = term_at(a, p, at, first + i).value[0] - total[0];
            total[1] = lane_fma(gap, gap, total[1]);
        }
    }
    int outputs = KIND == REDUCE_MOMENTS ? 2 : RESULTS;
    UNROLL
    for (int r = 0; r < outputs; r++)
        p->at[0][((at.line * outputs + r) * a->outer + at.column) * a->inner + at.channel] =
            total[r];
}
