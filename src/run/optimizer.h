/* The update, as a graph: check the totals, clip, then move each weight and statistic. */
#ifndef KEEL_RUN_OPTIMIZER_H
#define KEEL_RUN_OPTIMIZER_H

#include "run/totals.h"

typedef struct update_graph {
    keel_graph *graph;
    LIST(placed_tensor) updates; /* the outputs of the update program */
    /* The outputs of the programs that add two blocks of totals, and two shards of them. */
    placed_tensor joined, joined_shards;
} update_graph;

keel_status optimizer_check(const keel_optimizer *optimizer, keel_error *error);
/* Destroy `u->graph` afterwards, even on failure. */
keel_status update_graph_build(update_graph *u, const step_totals *t, int64_t shard_bytes,
                               const keel_optimizer *optimizer, keel_error *error);
/* For the update that follows `steps` others. */
step_control control_for_step(double rate, int64_t steps);
/* With the Adam family's bias correction. */
double corrected_rate(const keel_optimizer *optimizer, double rate, int64_t steps);

#endif
