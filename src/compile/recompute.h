/* Trades time for memory: chooses the values to drop after the forward pass and remake for the
 * backward pass. Each is remade by the launch that first made it, from the same inputs, so no bit
 * changes. The choice depends on the flow and the room alone. */
#ifndef KEEL_COMPILE_RECOMPUTE_H
#define KEEL_COMPILE_RECOMPUTE_H

#include "compile/offsets.h"

typedef struct scratch_plan {
    agenda agenda;
    block_layout layout;
    int64_t bytes;
} scratch_plan;

/* The plan that takes least time, of those found within `room`; if there is none, the smallest.
 * So a room of 0 tells the least that is needed, and any room from there up is enough. */
keel_status plan_scratch(scratch_plan *plan, arena *a, const flow *f, int64_t room,
                         keel_error *error);

#endif
