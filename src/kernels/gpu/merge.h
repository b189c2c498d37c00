/* The tree that joins chains. Where there are many, several threads share an output: each takes a
 * complete subtree, and the first joins their roots. */
#include "kernels/gpu/parameters.h"
#include "kernels/merge.h"

#define SHARED_FLOATS (3 * GROUP_THREADS)

/* Joins neighbours, then neighbouring pairs, and so on, which is the tree of kernels/chains.h. */
INLINE subtree join_parts(const merge_parameters *a, LOCAL subtree *roots) {
    int apart = a->width.value;
    for (int reach = 1; reach < a->parts; reach *= 2)
        for (int part = 0; part + reach < a->parts; part += 2 * reach) {
            subtree left = roots[part * apart], right = roots[(part + reach) * apart];
            join_subtrees(a->merge.kind, &left, &right);
            roots[part * apart] = left;
        }
    return roots[0];
}

INLINE void run_thread(const merge_parameters *a, const item_grid *grid, const operands *p,
                       LOCAL float *shared) {
    LOCAL subtree *root = (LOCAL subtree *)shared + THREAD_INDEX;
    int part = THREAD_INDEX, place = peel(&part, a->width);
    work_item at = {0, 0, GROUP_INDEX * a->width.value + place, 1};
    bool has_work = at.channel < grid->items && part < a->parts;
    if (has_work) {
        int first = part * a->part_chains;
        int count = min_int(a->part_chains, a->merge.chains - first);
        *root = merge_chains(&a->merge, p, at, first, count);
    }
    BARRIER();
    if (has_work && part == 0) store_merged(&a->merge, p, at, join_parts(a, root));
}
