/* Cuts the forward pass into segments. The values that cross a cut are kept, so the backward pass
 * can remake one segment at a time. While it does, memory holds that segment, its gradients, and
 * what crosses the cuts before it: the segment's demand. */
#ifndef KEEL_COMPILE_SEGMENTS_H
#define KEEL_COMPILE_SEGMENTS_H

#include "compile/flow.h"

typedef struct cutter {
    const flow *flow;
    /* One before each value that is KEEP_IF_ROOM, and one at the turn. */
    struct cut_point *points;
    int point_count;
} cutter;

/* Check the arena afterwards. */
cutter cutter_create(arena *a, const flow *f);
/* The smallest limit, within a percent or so, that cutter_cut() can meet. */
int64_t cutter_least_demand(cutter *c);
/* Chooses the cuts that keep least, with no demand over `limit`. Sets a flag for each value:
 * whether it is inside a segment other than the last, and so worth dropping. */
void cutter_cut(cutter *c, int64_t limit, bool *inside);

#endif
