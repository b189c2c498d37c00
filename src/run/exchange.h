/* Finishing the gradient tree across devices. The totals are cut into a shard for each device.
 * Every device sends each shard of its subtrees to that shard's owner, which adds them up in the
 * tree's order and sends the result back to all. So a device sends and receives about two sets of
 * totals a step, however many devices there are. */
#ifndef KEEL_RUN_EXCHANGE_H
#define KEEL_RUN_EXCHANGE_H

#include "run/bound_program.h"

typedef struct exchange {
    team *team;
    int64_t groups;
    int64_t bytes;       /* of one set of totals */
    bound_program *join; /* adds two shards of largest_shard() bytes */
} exchange;

int64_t largest_shard(const team *t, int64_t bytes);
void exchange_plan(const exchange *x);

/* Takes a replica's subtree, which is at the bottom of its stack. Replicas may do so at once. */
keel_status exchange_collect(const exchange *x, int replica, share subtree, keel_error *error);
/* Once all are collected: leaves the batch's totals at the bottom of every replica's stack. */
keel_status exchange_finish(exchange *x, keel_error *error);

#endif
