/* A reduction along the contiguous axis. Each strand of a chain is a thread, so neighbours load
 * side by side. Grid: chains, outer, 1. Follows evaluate(), KIND and RESULTS. */
#include "kernels/gpu/parameters.h"
#include "kernels/merge.h"

#define SHARED_FLOATS (RESULTS * GROUP_THREADS)

INLINE expression_results reduce_strand(const reduce_parameters *a, const operands *p, work_item at,
                                        int strand) {
    int first = at.line * CONTIGUOUS_CHAIN, count = min_int(CONTIGUOUS_CHAIN, a->length - first);
    expression_results total = {{reduce_start(KIND), reduce_start(KIND)}};
    for (int i = strand; i < count; i += STRANDS) {
        int point[SPACE_RANK] = {0, 0, 0, 0, at.column, first + i};
        expression_results next = evaluate(&a->body, p, point, 0);
        UNROLL
        for (int r = 0; r < RESULTS; r++)
            total.value[r] = reduce_step(KIND, total.value[r], next.value[r]);
    }
    return total;
}

INLINE float fold_strands(LOCAL float *strand) {
    for (int kept = STRANDS / 2; kept > 0; kept /= 2)
        for (int s = 0; s < kept; s++) strand[s] = reduce_step(KIND, strand[s], strand[s + kept]);
    return strand[0];
}

INLINE void run_thread(const reduce_parameters *a, const item_grid *grid, const operands *p,
                       LOCAL float *shared) {
    int item = GROUP_INDEX * (GROUP_THREADS / STRANDS) + THREAD_INDEX / STRANDS;
    int strand = THREAD_INDEX % STRANDS;
    work_item at = item_at(grid, item);
    if (item < grid->items) {
        expression_results total = reduce_strand(a, p, at, strand);
        UNROLL
        for (int r = 0; r < RESULTS; r++) shared[r * GROUP_THREADS + THREAD_INDEX] = total.value[r];
    }
    BARRIER();
    /* The first strands each finish one result. */
    if (item < grid->items && strand < RESULTS)
        p->at[0][(at.line * RESULTS + strand) * a->outer + at.column] =
            fold_strands(shared + strand * GROUP_THREADS + THREAD_INDEX - strand);
}
