/* Transfers between ranks. */
#include <string.h>

#include "base/machine.h"
#include "run/cluster_parts.h"

enum {
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    SECONDS_BETWEEN_NOTICES = 30,
};

/* A rank's farewell could overtake its last bytes, so it counts only after this long. */
static const double farewell_delay = 0.25;

keel_status fail_mpi(const cluster *c, int code, keel_error *error) {
    char text[MPI_ERROR_TEXT_BYTES + 1] = "";
    int length;
    (void)c->mpi.error_string(code, text, &length);
    return fail(error, KEEL_ESYSTEM, "MPI failed: %s", text);
}

cluster_place cluster_place_of(const cluster *c) {
    return c ? c->place : (cluster_place){.ranks = 1, .local_ranks = 1};
}

uint64_t cluster_bytes_sent(const cluster *c) {
    return c ? c->bytes_sent : 0;
}

/* One of `from` and `to` is NULL. */
static void begin(cluster *c, int rank, const char *from, char *to, int64_t bytes) {
    for (int64_t done = 0; done < bytes && c->failure == 0; done += LARGEST_MESSAGE) {
        if (!LIST_PUSH(&c->memory, &c->transfers, (transfer){.peer = rank})) return;
        mpi_handle *request = &c->transfers.items[c->transfers.count - 1].request;
        int count = (int)min_i64(LARGEST_MESSAGE, bytes - done);
        c->failure = from ? c->mpi.isend(from + done, count, c->mpi.byte, rank, TAG_TRANSFER,
                                         c->comm, request)
                          : c->mpi.irecv(to + done, count, c->mpi.byte, rank, TAG_TRANSFER, c->comm,
                                         request);
        c->failed_peer = rank;
    }
}

void cluster_send(cluster *c, int to, const void *data, int64_t bytes) {
    c->bytes_sent += (uint64_t)bytes;
    begin(c, to, data, NULL, bytes);
}

void cluster_receive(cluster *c, int from, void *data, int64_t bytes) {
    begin(c, from, NULL, data, bytes);
}

void vigil_pause(const cluster *c, vigil *v, int awaited_rank) {
    v->waited = machine_seconds() - v->start;
    if (v->waited >= (v->notices + 1) * SECONDS_BETWEEN_NOTICES)
        report_warning(c->report, "rank %d has waited %d seconds for rank %d", c->place.rank,
                       ++v->notices * SECONDS_BETWEEN_NOTICES, awaited_rank);
    machine_pause(v->waited);
}

static keel_status fail_transfer(const cluster *c, int code, int rank, keel_error *error) {
    keel_status status = fail_mpi(c, code, error);
    error_prepend(error, "lost rank %d: ", rank);
    return status;
}

static keel_status finish(cluster *c, transfer *t, ending *why, keel_error *error) {
    for (vigil v = {.start = machine_seconds()};; vigil_pause(c, &v, t->peer)) {
        bool has_left = v.waited >= farewell_delay && has_said_farewell(c, t->peer);
        int done = 0, code = c->mpi.test(&t->request, &done, NULL);
        if (code != 0) return fail_transfer(c, code, t->peer, error);
        if (done) return KEEL_OK;
        if (!has_left && v.waited < c->timeout_seconds) continue;
        *why = has_left ? ENDED_FOLLOWING : ENDED_WAITING;
        if (has_left) return fail(error, KEEL_ESYSTEM, "rank %d ended too early", t->peer);
        return fail(error, KEEL_ESYSTEM, NO_ANSWER " %d" NO_ANSWER_FOR, t->peer,
                    c->timeout_seconds);
    }
}

static keel_status finish_all(cluster *c, ending *why, keel_error *error) {
    if (c->memory.failed) return fail_memory(error);
    if (c->failure != 0) return fail_transfer(c, c->failure, c->failed_peer, error);
    for (size_t i = 0; i < c->transfers.count; i++)
        TRY(finish(c, &c->transfers.items[i], why, error));
    c->transfers.count = 0;
    return KEEL_OK;
}

keel_status cluster_wait(cluster *c, keel_error *error) {
    if (!c) return KEEL_OK;
    ending why = ENDED_ITSELF;
    keel_status status = finish_all(c, &why, error);
    if (status == KEEL_OK) return KEEL_OK;
    /* Now, while the bytes of the unfinished transfers still exist. The verdict is kept for later:
     * callers must not take another rank's failure for their own. */
    (void)farewells_exchange(c, why, status, error);
    return fail(error, KEEL_ESYSTEM, "the ranks have parted");
}

keel_status cluster_broadcast(cluster *c, int from, void *data, int64_t bytes, keel_error *error) {
    cluster_place place = cluster_place_of(c);
    if (place.rank != from) cluster_receive(c, from, data, bytes);
    for (int rank = 0; place.rank == from && rank < place.ranks; rank++)
        if (rank != from) cluster_send(c, rank, data, bytes);
    return cluster_wait(c, error);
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

keel_status cluster_any(cluster *c, unsigned *bits, keel_error *error) {
    const void *all;
    TRY(cluster_gather(c, bits, sizeof *bits, &all, error));
    for (int rank = 0; rank < cluster_place_of(c).ranks; rank++)
        *bits |= ((const unsigned *)all)[rank];
    return KEEL_OK;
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
    TRY(cluster_broadcast(c, first, error, sizeof *error, error));
    return all[first];
}
