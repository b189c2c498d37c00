/* The processes that mpirun started, as ranks that pass bytes to each other. Open MPI is loaded at
 * run time, and only carries the bytes: its own reductions have no fixed order.
 *
 * NULL stands for a process on its own, which is rank 0 of 1, and every function accepts it. Use
 * a cluster only from the thread that joined it. */
#ifndef KEEL_RUN_CLUSTER_H
#define KEEL_RUN_CLUSTER_H

#include "base/error.h"
#include "base/report.h"

typedef struct cluster cluster;

/* Gives NULL unless mpirun started several ranks. `report` hears of long waits. */
keel_status cluster_join(reporter *report, cluster **c, keel_error *error);
/* `together` means that every rank is leaving now. A rank that fails alone leaves without waiting,
 * and mpirun ends the others when its process exits. */
void cluster_leave(cluster *c, bool together);

typedef struct cluster_place {
    int rank, ranks;
    int local_rank, local_ranks; /* on this machine */
} cluster_place;

cluster_place cluster_place_of(const cluster *c);
/* Since joining. */
uint64_t cluster_bytes_sent(const cluster *c);

/* Start transfers, which two ranks match in order. Leave the bytes alone until cluster_wait(),
 * which also reports these two's failures, and names a rank that does not answer in time. */
void cluster_send(cluster *c, int to, const void *data, int64_t bytes);
void cluster_receive(cluster *c, int from, void *data, int64_t bytes);
keel_status cluster_wait(cluster *c, keel_error *error);

/* ---- Every rank must call these, in the same order ---- */

/* Each rank gives `bytes`, and gets those of all ranks, by rank. They last until the next call. */
keel_status cluster_gather(cluster *c, const void *own, int64_t bytes, const void **all,
                           keel_error *error);
/* Gives every rank the status and the message of the first rank that has failed, if one has, and
 * that rank's number in `who`. `error` must not be NULL. */
keel_status cluster_agree(cluster *c, keel_status own, int *who, keel_error *error);

#endif
