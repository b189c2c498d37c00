#include "run/cluster.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/machine.h"
#include "run/mpi.h"

enum {
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    SECONDS_BETWEEN_NOTICES = 30,
    DEFAULT_TIMEOUT_SECONDS = 600,
};

typedef struct transfer {
    mpi_handle request;
    int peer;
} transfer;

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
};

/* `fallback` if the variable is unset, and -1 if it is no count. */
static int count_in(const char *variable, int fallback) {
    const char *text = machine_variable(variable);
    if (!text || !*text) return fallback;
    char *end;
    long count = strtol(text, &end, 10);
    return *end == '\0' && count >= 0 && count <= INT_MAX ? (int)count : -1;
}

static keel_status fail_mpi(const cluster *c, int code, keel_error *error) {
    char text[MPI_ERROR_TEXT_BYTES + 1] = "";
    int length;
    (void)c->mpi.error_string(code, text, &length);
    return fail(error, KEEL_ESYSTEM, "MPI failed: %s", text);
}

static keel_status start(cluster *c, keel_error *error) {
    const mpi_library *mpi = &c->mpi;
    TRY(mpi_load(&c->mpi, error));
    int running = 0, ended = 0, threads, code = 0;
    (void)mpi->initialized(&running);
    (void)mpi->finalized(&ended);
    if (ended)
        return fail(error, KEEL_ESYSTEM,
                    "MPI has ended in this process; to train twice, call MPI_Init() first");
    if (!running && mpi->init_thread(NULL, NULL, MPI_THREADS_FUNNELED, &threads) != 0)
        return fail(error, KEEL_ESYSTEM, "MPI could not be started");
    c->started_mpi = !running;
    /* A communicator of our own keeps our messages, and our error handler, from the host's. */
    code = mpi->comm_dup(mpi->world, &c->comm);
    if (code == 0) code = mpi->comm_set_errhandler(c->comm, mpi->errors_return);
    if (code == 0) code = mpi->comm_rank(c->comm, &c->place.rank);
    if (code == 0) code = mpi->comm_size(c->comm, &c->place.ranks);
    return code == 0 ? KEEL_OK : fail_mpi(c, code, error);
}

keel_status cluster_join(reporter *report, cluster **c, keel_error *error) {
    *c = NULL;
    int ranks = count_in("OMPI_COMM_WORLD_SIZE", 0);
    /* Else each process would train alone, and believe that it had company. */
    if (ranks <= 0 && count_in("PMI_SIZE", 0) > 1)
        return fail(error, KEEL_EINPUT,
                    "another MPI's launcher started this; Keel works with Open MPI's mpirun");
    if (ranks <= 1) return KEEL_OK;
    int timeout = count_in("KEEL_RANK_TIMEOUT", DEFAULT_TIMEOUT_SECONDS);
    if (timeout < 1)
        return fail(error, KEEL_EINPUT,
                    "KEEL_RANK_TIMEOUT must be a whole number of seconds, 1 or more");
    cluster *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    made->report = report;
    made->timeout_seconds = timeout;
    made->place.local_rank = (int)max_i64(0, count_in("OMPI_COMM_WORLD_LOCAL_RANK", 0));
    made->place.local_ranks =
        (int)max_i64(made->place.local_rank + 1, count_in("OMPI_COMM_WORLD_LOCAL_SIZE", 1));
    keel_status status = start(made, error);
    if (status == KEEL_OK)
        *c = made;
    else
        cluster_leave(made, false);
    return status;
}

void cluster_leave(cluster *c, bool together) {
    if (!c) return;
    if (together) (void)c->mpi.comm_free(&c->comm);
    if (together && c->started_mpi) (void)c->mpi.finalize();
    arena_free(&c->memory);
    free(c);
}

cluster_place cluster_place_of(const cluster *c) {
    return c ? c->place : (cluster_place){.ranks = 1, .local_ranks = 1};
}

uint64_t cluster_bytes_sent(const cluster *c) {
    return c ? c->bytes_sent : 0;
}

/* One of `from` and `to` is NULL. */
static void begin(cluster *c, int peer, const char *from, char *to, int64_t bytes) {
    for (int64_t done = 0; done < bytes && c->failure == 0; done += LARGEST_MESSAGE) {
        if (!LIST_PUSH(&c->memory, &c->transfers, (transfer){.peer = peer})) return;
        mpi_handle *request = &c->transfers.items[c->transfers.count - 1].request;
        int count = (int)min_i64(LARGEST_MESSAGE, bytes - done);
        c->failure = from ? c->mpi.isend(from + done, count, c->mpi.byte, peer, 0, c->comm, request)
                          : c->mpi.irecv(to + done, count, c->mpi.byte, peer, 0, c->comm, request);
        c->failed_peer = peer;
    }
}

void cluster_send(cluster *c, int to, const void *data, int64_t bytes) {
    c->bytes_sent += (uint64_t)bytes;
    begin(c, to, data, NULL, bytes);
}

void cluster_receive(cluster *c, int from, void *data, int64_t bytes) {
    begin(c, from, NULL, data, bytes);
}

static keel_status fail_transfer(const cluster *c, int code, int peer, keel_error *error) {
    keel_status status = fail_mpi(c, code, error);
    error_prepend(error, "rank %d lost rank %d: ", c->place.rank, peer);
    return status;
}

/* Polls, since MPI's own wait can neither speak nor give up. */
static keel_status finish(cluster *c, transfer *t, keel_error *error) {
    double start = machine_seconds();
    for (int notices = 0;;) {
        int done = 0, code = c->mpi.test(&t->request, &done, NULL);
        if (code != 0) return fail_transfer(c, code, t->peer, error);
        if (done) return KEEL_OK;
        double waited = machine_seconds() - start;
        if (waited >= c->timeout_seconds)
            return fail(error, KEEL_ESYSTEM,
                        "rank %d has had no answer from rank %d for %d seconds; KEEL_RANK_TIMEOUT "
                        "sets that limit",
                        c->place.rank, t->peer, c->timeout_seconds);
        if (waited >= (notices + 1) * SECONDS_BETWEEN_NOTICES)
            report_warning(c->report, "rank %d has waited %d seconds for rank %d", c->place.rank,
                           ++notices * SECONDS_BETWEEN_NOTICES, t->peer);
        machine_pause(waited);
    }
}

keel_status cluster_wait(cluster *c, keel_error *error) {
    if (!c) return KEEL_OK;
    if (c->memory.failed) return fail_memory(error);
    if (c->failure != 0) return fail_transfer(c, c->failure, c->failed_peer, error);
    for (size_t i = 0; i < c->transfers.count; i++) TRY(finish(c, &c->transfers.items[i], error));
    c->transfers.count = 0;
    return KEEL_OK;
}

keel_status cluster_gather(cluster *c, const void *own, int64_t bytes, const void **all,
                           keel_error *error) {
    *all = own;
    if (!c) return KEEL_OK;
    if (bytes * c->place.ranks > c->gathered_bytes) {
        c->gathered = arena_array(&c->memory, (size_t)c->place.ranks, (size_t)bytes);
        if (!c->gathered) return fail_memory(error);
        c->gathered_bytes = bytes * c->place.ranks;
    }
    char *own_copy = memcpy(c->gathered + c->place.rank * bytes, own, (size_t)bytes);
    for (int rank = 0; rank < c->place.ranks; rank++) {
        if (rank == c->place.rank) continue;
        cluster_receive(c, rank, c->gathered + rank * bytes, bytes);
        cluster_send(c, rank, own_copy, bytes);
    }
    *all = c->gathered;
    return cluster_wait(c, error);
}

keel_status cluster_agree(cluster *c, keel_status own, int *who, keel_error *error) {
    cluster_place place = cluster_place_of(c);
    const void *gathered;
    TRY(cluster_gather(c, &own, sizeof own, &gathered, error));
    const keel_status *all = gathered;
    int first = 0;
    while (first < place.ranks && all[first] == KEEL_OK) first++;
    if (first == place.ranks) return KEEL_OK;
    *who = first;
    if (place.rank != first) cluster_receive(c, first, error, sizeof *error);
    for (int rank = 0; place.rank == first && rank < place.ranks; rank++)
        if (rank != first) cluster_send(c, rank, error, sizeof *error);
    TRY(cluster_wait(c, error));
    return all[first];
}
