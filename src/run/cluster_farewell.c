/* The end of a job. Each rank sends all others a farewell with its status. Those that hear the same
 * farewells reach the same verdict, and the lowest of them tells it. */
#include <string.h>

#include "base/machine.h"
#include "kernels/dialect.h"
#include "run/cluster_parts.h"

/* How long a rank that has failed waits for the others, which may be far from their next wait. */
enum { PATIENCE_SECONDS = 5, MOST_RANKS_NAMED = 8 };

int farewells_expect(cluster *c) {
    int code = 0;
    for (int rank = 0; rank < c->place.ranks && code == 0; rank++) {
        peer *p = &c->peers[rank];
        if (rank != c->place.rank)
            code = c->mpi.irecv(&p->farewell, (int)sizeof p->farewell, c->mpi.byte, rank,
                                TAG_FAREWELL, c->comm, &p->incoming);
    }
    return code;
}

static bool is_complete(const cluster *c, mpi_handle *request) {
    int done = 0;
    return *request && c->mpi.test(request, &done, NULL) == 0 && done;
}

bool has_said_farewell(cluster *c, int rank) {
    peer *p = &c->peers[rank];
    if (p->heard) return true;
    int done = 0;
    /* A request that fails is spent, and would pass the next test. */
    if (p->incoming && c->mpi.test(&p->incoming, &done, NULL) != 0) p->incoming = NULL;
    p->heard = p->incoming && done;
    return p->heard;
}

static void say_farewell(cluster *c, ending why, keel_status own, const keel_error *error) {
    peer *self = &c->peers[c->place.rank];
    *self = (peer){.heard = true, .told = true, .farewell = {why, machine_name(), {own, ""}}};
    if (own != KEEL_OK) error_set(&self->farewell.error, own, "%s", error->message);
    for (int rank = 0; rank < c->place.ranks; rank++) {
        peer *p = &c->peers[rank];
        if (p != self && c->mpi.isend(&self->farewell, (int)sizeof self->farewell, c->mpi.byte,
                                      rank, TAG_FAREWELL, c->comm, &p->outgoing) != 0)
            p->told = true;
    }
}

/* The first rank with which a farewell is still on its way, or -1. */
static int first_unfinished(cluster *c) {
    int first = -1;
    for (int rank = c->place.ranks; rank-- > 0;) {
        peer *p = &c->peers[rank];
        p->told = p->told || is_complete(c, &p->outgoing);
        if (!has_said_farewell(c, rank) || !p->told) first = rank;
    }
    return first;
}

/* ---- The verdict ---- */

/* The first rank that was heard to fail in that way, or -1. */
static int first_to_fail(const cluster *c, ending why) {
    for (int rank = 0; rank < c->place.ranks; rank++) {
        const peer *p = &c->peers[rank];
        if (p->heard && p->farewell.why == why && p->farewell.error.status != KEEL_OK) return rank;
    }
    return -1;
}

/* Only the first lines count, since rank 0 adds advice. */
static int count_alike(const cluster *c, const keel_error *failure) {
    size_t length = strcspn(failure->message, "\n");
    int alike = 0;
    FOR_EACH (const peer, p, c->peers, c->place.ranks)
        alike += p->heard && p->farewell.error.status == failure->status &&
                 strcspn(p->farewell.error.message, "\n") == length &&
                 strncmp(p->farewell.error.message, failure->message, length) == 0;
    return alike;
}

static void blame(cluster *c, int rank) {
    const farewell *f = &c->peers[rank].farewell;
    int others = count_alike(c, &f->error) - 1;
    c->verdict = f->error;
    if (others == 0)
        error_prepend(&c->verdict, "rank %d on %s: ", rank, f->machine.text);
    else if (others < c->place.ranks - 1)
        error_prepend(&c->verdict, "rank %d on %s, and %d more: ", rank, f->machine.text, others);
}

/* A rank may have been waiting for one that was only waiting too. The silent ones are the cause. */
static void blame_silence(cluster *c, int silent) {
    error_set(&c->verdict, KEEL_ESYSTEM, NO_ANSWER "%s", silent > 1 ? "s" : "");
    for (int rank = 0, named = 0; rank < c->place.ranks && named < MOST_RANKS_NAMED; rank++)
        if (!c->peers[rank].heard) error_append(&c->verdict, "%s %d", named++ > 0 ? "," : "", rank);
    if (silent > MOST_RANKS_NAMED)
        error_append(&c->verdict, " and %d more", silent - MOST_RANKS_NAMED);
    error_append(&c->verdict, NO_ANSWER_FOR, c->timeout_seconds);
}

static void reach_verdict(cluster *c) {
    int silent = 0, teller = 0;
    for (int rank = 0; rank < c->place.ranks; rank++) silent += !c->peers[rank].heard;
    int culprit = first_to_fail(c, ENDED_ITSELF);
    for (ending why = ENDED_WAITING; culprit < 0 && silent == 0 && why <= ENDED_FOLLOWING; why++)
        culprit = first_to_fail(c, why);
    if (culprit >= 0)
        blame(c, culprit);
    else if (silent > 0)
        blame_silence(c, silent);
    while (!c->peers[teller].heard) teller++;
    if (teller != c->place.rank) c->verdict.message[0] = '\0';
}

keel_status farewells_exchange(cluster *c, ending why, keel_status own, keel_error *error) {
    if (!c->concluded) {
        c->concluded = true;
        say_farewell(c, why, own, error);
        /* In these two cases rank 0 may still be saving. */
        bool is_orderly = own == KEEL_OK || own == KEEL_ESTOPPED;
        int limit = is_orderly ? c->timeout_seconds : min_int(c->timeout_seconds, PATIENCE_SECONDS);
        vigil v = {.start = machine_seconds()};
        for (int rank; (rank = first_unfinished(c)) >= 0 && v.waited < limit;)
            vigil_pause(c, &v, rank);
        reach_verdict(c);
    }
    if (c->verdict.status == KEEL_OK) return own;
    *error = c->verdict;
    return c->verdict.status;
}

keel_status cluster_conclude(cluster *c, keel_status own, keel_error *error) {
    return c ? farewells_exchange(c, ENDED_ITSELF, own, error) : own;
}
