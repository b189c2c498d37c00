#include "compile/space.h"

#include <string.h>

void collapse_space(map_arguments *map) {
    expression *e = &map->body;
    view *views[MAX_LOADS + 1] = {&map->output};
    int count = 1 + e->load_count, kept = SPACE_RANK;
    for (int i = 1; i < count; i++) views[i] = &e->loads[i - 1];
    for (int axis = SPACE_RANK - 1; axis >= 0; axis--) {
        if (e->dim[axis] == 1) continue;
        bool joins = kept < SPACE_RANK;
        for (int i = 0; joins && i < count; i++)
            joins = views[i]->stride[axis] == (int64_t)views[i]->stride[kept] * e->dim[kept];
        if (joins) {
            e->dim[kept] *= e->dim[axis];
            continue;
        }
        kept--;
        e->dim[kept] = e->dim[axis];
        for (int i = 0; i < count; i++) views[i]->stride[kept] = views[i]->stride[axis];
    }
    for (int axis = 0; axis < kept; axis++) {
        e->dim[axis] = 1;
        for (int i = 0; i < count; i++) views[i]->stride[axis] = 0;
    }
}

/* The coordinates of a dense index. A stride, put so, is a move along each axis. */
static void coordinates_of(const expression *e, int index, int *point) {
    for (int axis = SPACE_RANK - 1; axis >= 0; axis--) {
        point[axis] = index % e->dim[axis];
        index /= e->dim[axis];
    }
}

static int distance_along(const view *v, const int *move) {
    int distance = 0;
    for (int axis = 0; axis < SPACE_RANK; axis++) distance += move[axis] * v->stride[axis];
    return distance;
}

bool rebase_space(expression *e, const int *dim, const view *through) {
    int start[SPACE_RANK], moves[SPACE_RANK][SPACE_RANK];
    coordinates_of(e, through->start, start);
    for (int axis = 0; axis < SPACE_RANK; axis++)
        coordinates_of(e, through->stride[axis], moves[axis]);
    /* Coordinates add up like indices only while no axis carries into the next. */
    for (int old = 0; old < SPACE_RANK; old++) {
        int64_t furthest = start[old];
        for (int axis = 0; axis < SPACE_RANK; axis++)
            furthest += (int64_t)(dim[axis] - 1) * moves[axis][old];
        if (furthest >= e->dim[old]) return false;
    }
    for (int i = 0; i < e->load_count; i++) {
        view before = e->loads[i];
        e->loads[i].start += distance_along(&before, start);
        for (int axis = 0; axis < SPACE_RANK; axis++)
            e->loads[i].stride[axis] = distance_along(&before, moves[axis]);
    }
    memcpy(e->dim, dim, sizeof e->dim);
    return true;
}
