/* A map, with a thread for each point. Grid: 1, 1, points. Follows evaluate() and OUTPUT_KIND. */
#include "kernels/expression.h"
#include "kernels/gpu/parameters.h"

#define RUN_ITEM map_point

INLINE void map_point(const map_parameters *a, const operands *p, work_item at) {
    int point[SPACE_RANK], index = at.channel;
    UNROLL
    for (int axis = SPACE_RANK - 1; axis >= 0; axis--) point[axis] = peel(&index, a->dim[axis]);
    lane_write(OUTPUT_KIND, p->at[0], view_index(&a->output, point),
               evaluate(&a->body, p, point, 0).value[0], 1);
}
