/* What the files of the cluster share. */
#ifndef KEEL_RUN_CLUSTER_PARTS_H
#define KEEL_RUN_CLUSTER_PARTS_H

#include "base/arena.h"
#include "base/strbuf.h"
#include "run/cluster.h"
#include "run/mpi.h"

enum { TAG_TRANSFER, TAG_FAREWELL };

#define NO_ANSWER "no answer from rank"
#define NO_ANSWER_FOR " for %d seconds; KEEL_RANK_TIMEOUT sets that limit"

typedef struct transfer {
    mpi_handle request;
    int peer;
} transfer;

/* Why a rank's work ended, the better explanations of a failure first. */
typedef enum ending {
    ENDED_ITSELF,
    ENDED_WAITING,  /* its patience ran out */
    ENDED_FOLLOWING /* a rank that it waited for had ended */
} ending;

/* The last message of each rank to each other. */
typedef struct farewell {
    ending why;
    short_text machine;
    keel_error error;
} farewell;

typedef struct peer {
    mpi_handle incoming, outgoing; /* the requests of the two farewells */
    bool heard, told;
    farewell farewell;
} peer;

struct cluster {
    mpi_library mpi;
    mpi_handle comm;
    bool started_mpi; /* else the host program did, and will end it */
    cluster_place place;
    reporter *report;
    int timeout_seconds;
    uint64_t bytes_sent;
    arena memory;
    LIST(transfer) transfers;
    int failure, failed_peer; /* of the first transfer that could not start */
    char *gathered;
    int64_t gathered_bytes;

    peer *peers; /* by rank, this one included */
    bool concluded;
    keel_error verdict;
};

keel_status fail_mpi(const cluster *c, int code, keel_error *error);

/* One turn of a loop that polls, since MPI's own wait can neither speak nor give up. Start from
 * {.start = machine_seconds()}. */
typedef struct vigil {
    double start, waited;
    int notices;
} vigil;
void vigil_pause(const cluster *c, vigil *v, int awaited_rank);

/* Makes ready to hear them. Returns MPI's code. */
int farewells_expect(cluster *c);
bool has_said_farewell(cluster *c, int rank);
/* cluster_conclude(), for any ending. */
keel_status farewells_exchange(cluster *c, ending why, keel_status own, keel_error *error);

#endif
