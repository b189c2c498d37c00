/* A contraction with one channel in each group. Nothing is shared between channels, so there is no
 * tile: a thread makes one output, and neighbours take neighbouring channels. The grid is chains or
 * phases, rows, channels. Follows evaluate(). */
#include "kernels/gpu/contract_operands.h"

INLINE void depthwise_item(const contract_parameters *a, const operands *p, work_item at) {
    product m = product_at(a, at.line * a->groups.value + at.channel);
    int row = output_row(a, &m, at.column);
    if (row < 0) return;
    spot own = row_at(a, &m, at.column);
    float sum = 0;
    for (int term = 0; term < m.depth; term++)
        sum = lane_fma(left_element(a, p, &m, own, term_at(a, &m, term)),
                       right_element(a, p, &m, term, 0), sum);
    store_sum(a, p, row, at.channel, 0, sum);
}

#define RUN_ITEM depthwise_item
