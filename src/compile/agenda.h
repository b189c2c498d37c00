/* The order in which a flow's nodes run, when some values are dropped at the end of the forward
 * pass. The nodes that wrote them run again just before they are needed. A node reads the latest
 * copy of a value, and all copies have the same bits. */
#ifndef KEEL_COMPILE_AGENDA_H
#define KEEL_COMPILE_AGENDA_H

#include "compile/flow.h"

typedef struct agenda {
    const flow *flow;
    int *steps; /* nodes; each one's first run is in the flow's order */
    int step_count;
    int64_t cost;

    bool *absent; /* by value */
    bool *wanted; /* by node */
} agenda;

/* Makes room for any agenda of the flow. Check the arena afterwards. */
agenda agenda_create(arena *a, const flow *f);
/* `dropped` is by value, and matters only for those that are KEEP_IF_ROOM. */
void agenda_fill(agenda *order, const bool *dropped);

#endif
