/* The devices that work on a store. Each holds a replica of all its state. A member is a device of
 * any rank, numbered rank by rank; a replica is one of this process, numbered from 0. */
#ifndef KEEL_RUN_TEAM_H
#define KEEL_RUN_TEAM_H

#include "base/arena.h"
#include "base/pool.h"
#include "device/choice.h"
#include "keel/store.h"
#include "run/cluster.h"
#include "run/tree.h"
#include "run/workspace.h"

typedef struct team {
    arena memory;
    cluster *cluster;
    int rank, ranks;
    int replicas, members;
    int *first_members; /* by rank, and one more */
    device_set devices;
    workspace *work; /* by replica, like the next two */
    keel_error *errors;
    keel_status *statuses;
    thread_pool *drivers; /* a thread for each replica */
    const char *description;
} team;

/* Start from {0}, and close it even after a failure. With a cluster, all ranks call this. */
keel_status team_open(team *t, keel_store_options options, engine_choice engine, cluster *c,
                      keel_error *error);
void team_close(team *t);

/* The library that has all its devices' contractions, or NULL. */
static inline const char *team_vendor(const team *t) {
    return t->devices.at[0]->vendor;
}

/* What falls to a replica, and to all of a rank's, when `count` things are shared out. */
share replica_share(const team *t, int replica, int64_t count);
share rank_share(const team *t, int rank, int64_t count);

typedef keel_status (*replica_task)(void *context, int replica, keel_error *error);

/* Runs a task for every replica, side by side. Reports the first, by number, that failed. */
keel_status team_run(team *t, replica_task task, void *context, keel_error *error);

/* `data` is the same array on every rank, and each has filled its own part. Fills in the others.
 * part(context, rank) is in bytes. */
keel_status team_complete(const team *t, char *data, share (*part)(const void *context, int rank),
                          const void *context, keel_error *error);

#endif
