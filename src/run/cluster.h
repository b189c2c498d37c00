/* The processes that mpirun started, as ranks that pass bytes to each other. Open MPI is loaded at
 * run time, and only carries the bytes: its own reductions have no fixed order.
 *
 * A rank may fail anywhere. It goes to cluster_conclude(), and any rank that waits for it fails
 * and follows, so no caller has to ask whether the others are well.
 *
 * NULL stands for a process on its own, which is rank 0 of 1, and every function accepts it. Use
 * a cluster only from the thread that joined it. With a cluster, `error` must not be NULL. */
#ifndef KEEL_RUN_CLUSTER_H
#define KEEL_RUN_CLUSTER_H

#include "base/error.h"
#include "base/report.h"

typedef struct cluster cluster;

typedef struct cluster_place {
    int rank, ranks;
    int local_rank, local_ranks; /* on this machine */
    int cores;                   /* this rank's share of those that it may use; 0 for all */
    int idle_cores;              /* of this machine: those that mpirun bound no rank to */
} cluster_place;

/* What the launcher says, with no need to join. It knows nothing of cores. */
cluster_place cluster_launched_as(void);
/* Fails with the reason if Open MPI cannot be loaded. */
keel_status cluster_check_library(keel_error *error);

/* Gives NULL unless mpirun started several ranks. `report` hears of long waits. Conclude and leave
 * after a failure too. */
keel_status cluster_join(reporter *report, cluster **c, keel_error *error);
/* Ends this rank's work with `own`, and gives the job's status. One rank gets the message, which
 * names the rank that failed unless all did alike; the others get an empty one. No transfer may
 * follow. It may be called again. */
keel_status cluster_conclude(cluster *c, keel_status own, keel_error *error);
/* After a failure the process should exit with it, upon which mpirun ends any rank that is left. */
void cluster_leave(cluster *c);

cluster_place cluster_place_of(const cluster *c);
/* Since joining. */
uint64_t cluster_bytes_sent(const cluster *c);

/* Start transfers, which two ranks match in order. Leave the bytes alone until cluster_wait(),
 * which also reports these two's failures, and gives up on a rank that does not answer in time. */
void cluster_send(cluster *c, int to, const void *data, int64_t bytes);
void cluster_receive(cluster *c, int from, void *data, int64_t bytes);
keel_status cluster_wait(cluster *c, keel_error *error);

/* ---- Every rank must call these, in the same order ---- */

/* Overwrites `data` with that of rank `from`. */
keel_status cluster_broadcast(cluster *c, int from, void *data, int64_t bytes, keel_error *error);
/* Each rank gives `bytes`, and gets those of all ranks, by rank. They last until the next call. */
keel_status cluster_gather(cluster *c, const void *own, int64_t bytes, const void **all,
                           keel_error *error);
/* Sets each bit that any rank has set. */
keel_status cluster_any(cluster *c, unsigned *bits, keel_error *error);
/* Gives every rank the status and the message of the first rank that has failed, if one has, and
 * that rank's number in `who`. */
keel_status cluster_agree(cluster *c, keel_status own, int *who, keel_error *error);

#endif
