/* Joining and leaving, and sharing a machine's cores. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "kernels/dialect.h"
#include "run/cluster_parts.h"

enum { DEFAULT_TIMEOUT_SECONDS = 600, LINGER_SECONDS = 5 };

/* `fallback` if the variable is unset, and -1 if it is no count. */
static int count_in(const char *variable, int fallback) {
    const char *text = machine_variable(variable);
    if (!text || !*text) return fallback;
    char *end;
    long count = strtol(text, &end, 10);
    return *end == '\0' && count >= 0 && count <= INT_MAX ? (int)count : -1;
}

cluster_place cluster_launched_as(void) {
    int local_rank = max_int(0, count_in("OMPI_COMM_WORLD_LOCAL_RANK", 0));
    return (cluster_place){.rank = max_int(0, count_in("OMPI_COMM_WORLD_RANK", 0)),
                           .ranks = max_int(1, count_in("OMPI_COMM_WORLD_SIZE", 1)),
                           .local_rank = local_rank,
                           .local_ranks =
                               max_int(local_rank + 1, count_in("OMPI_COMM_WORLD_LOCAL_SIZE", 1))};
}

keel_status cluster_check_library(keel_error *error) {
    mpi_library mpi;
    return mpi_load(&mpi, error);
}

static keel_status start(cluster *c, keel_error *error) {
    const mpi_library *mpi = &c->mpi;
    keel_error reason;
    if (mpi_load(&c->mpi, &reason) != KEEL_OK)
        return fail(error, KEEL_ESYSTEM, "mpirun started this, but Open MPI cannot be loaded: %s",
                    reason.message);
    int running = 0, ended = 0, threads;
    (void)mpi->initialized(&running);
    (void)mpi->finalized(&ended);
    if (ended)
        return fail(error, KEEL_ESYSTEM,
                    "MPI has ended in this process; to train twice, call MPI_Init() first");
    if (!running && mpi->init_thread(NULL, NULL, MPI_THREADS_FUNNELED, &threads) != 0)
        return fail(error, KEEL_ESYSTEM, "MPI could not be started");
    c->started_mpi = !running;
    /* A communicator of our own keeps our messages, and our error handler, from the host's. */
    int code = mpi->comm_dup(mpi->world, &c->comm);
    if (code == 0) code = mpi->comm_set_errhandler(c->comm, mpi->errors_return);
    if (code == 0) code = mpi->comm_rank(c->comm, &c->place.rank);
    if (code == 0) code = mpi->comm_size(c->comm, &c->place.ranks);
    if (code != 0) return fail_mpi(c, code, error);
    c->peers = ARENA_NEW(&c->memory, peer, (size_t)c->place.ranks);
    if (!c->peers) return fail_memory(error);
    code = farewells_expect(c);
    return code == 0 ? KEEL_OK : fail_mpi(c, code, error);
}

/* Every release begins with these same bytes, so any two can tell each other apart. */
static keel_status compare_releases(cluster *c, keel_error *error) {
    char release[32] = KEEL_VERSION;
    TRY(cluster_broadcast(c, 0, release, sizeof release - 1, error));
    if (strcmp(release, keel_version()) == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "its release is %s, and rank 0's is %s; install the same Keel on every machine",
                keel_version(), release);
}

typedef struct seat {
    short_text machine;
    core_set cores;
} seat;

/* mpirun may bind a rank to a core, to a socket or to nothing. So a rank divides its cores by the
 * ranks that are bound there too, and only the cgroup's quota by all on the machine. */
static keel_status share_cores(cluster *c, keel_error *error) {
    seat own = {machine_name(), machine_core_set()};
    const void *gathered;
    TRY(cluster_gather(c, &own, sizeof own, &gathered, error));
    const seat *seats = gathered;
    core_set taken = {0};
    int sharers = 0, quota = machine_core_quota();
    for (int rank = 0; rank < c->place.ranks; rank++) {
        if (strcmp(seats[rank].machine.text, own.machine.text) != 0) continue;
        sharers += core_sets_overlap(&seats[rank].cores, &own.cores);
        core_set_add(&taken, &seats[rank].cores);
    }
    int unshared = core_set_size(&own.cores) / max_int(1, sharers);
    c->place.cores = max_int(1, min_int(unshared, quota / c->place.local_ranks));
    core_set offered = machine_parent_core_set();
    c->place.idle_cores =
        max_int(0, min_int(core_set_size(&offered), quota) - core_set_size(&taken));
    return KEEL_OK;
}

keel_status cluster_join(reporter *report, cluster **c, keel_error *error) {
    *c = NULL;
    cluster_place place = cluster_launched_as();
    /* Else each process would train alone, and believe that it had company. */
    if (place.ranks == 1 && count_in("PMI_SIZE", 0) > 1)
        return fail(error, KEEL_EINPUT,
                    "another MPI's launcher started this; Keel works with Open MPI's mpirun");
    if (place.ranks == 1) return KEEL_OK;
    cluster *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    int timeout = count_in("KEEL_RANK_TIMEOUT", DEFAULT_TIMEOUT_SECONDS);
    *made = (cluster){.place = place,
                      .report = report,
                      .timeout_seconds = timeout > 0 ? timeout : DEFAULT_TIMEOUT_SECONDS};
    keel_status status = start(made, error);
    if (status != KEEL_OK) {
        error_prepend(error, "rank %d on %s: ", place.rank, machine_name().text);
        arena_free(&made->memory);
        free(made);
        return status;
    }
    *c = made;
    if (timeout < 1)
        return fail(error, KEEL_EINPUT,
                    "KEEL_RANK_TIMEOUT must be a whole number of seconds, 1 or more");
    TRY(compare_releases(made, error));
    return share_cores(made, error);
}

/* After a failure MPI is left as it is: ending it would wait for ranks that may never answer, and
 * for an mpirun that may be busy killing. */
void cluster_leave(cluster *c) {
    if (!c) return;
    if (c->verdict.status == KEEL_OK) {
        (void)c->mpi.comm_free(&c->comm);
        if (c->started_mpi) (void)c->mpi.finalize();
    } else if (c->verdict.message[0] == '\0') {
        /* The first exit makes mpirun kill the rest, so the rank with the message goes first. */
        machine_sleep(LINGER_SECONDS);
    }
    arena_free(&c->memory);
    free(c);
}
