/* Bringing fetches home. One that starts with the batch axis goes straight to its samples' place.
 * Any other is kept for each group, and averaged in the groups' order once all have run. Every
 * rank ends up with all of them. */
#ifndef KEEL_RUN_FETCH_H
#define KEEL_RUN_FETCH_H

#include "run/executor_parts.h"

void fetches_plan(const planned_batch *batch);
/* After the program of group `index` has run. Replicas may do this at once. */
keel_status fetches_read(const planned_batch *batch, int64_t index, binding on, keel_error *error);
keel_status fetches_finish(const planned_batch *batch, keel_error *error);

#endif
