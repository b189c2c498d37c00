#include "run/team.h"

static keel_status number_members(team *t, keel_error *error) {
    const void *counts;
    TRY(cluster_gather(t->cluster, &t->replicas, sizeof t->replicas, &counts, error));
    for (int rank = 0; rank < t->ranks; rank++)
        t->first_members[rank + 1] = t->first_members[rank] + ((const int *)counts)[rank];
    t->members = t->first_members[t->ranks];
    return KEEL_OK;
}

keel_status team_open(team *t, keel_store_options options, engine_choice engine, cluster *c,
                      keel_error *error) {
    cluster_place place = cluster_place_of(c);
    *t = (team){.cluster = c, .rank = place.rank, .ranks = place.ranks};
    TRY(devices_open(&(device_request){options.device, options.threads, place.local_rank,
                                       place.local_ranks, place.cores, engine},
                     &t->devices, error));
    size_t count = (size_t)t->devices.count;
    t->first_members = ARENA_NEW(&t->memory, int, (size_t)t->ranks + 1);
    t->work = ARENA_NEW(&t->memory, workspace, count);
    t->errors = ARENA_NEW(&t->memory, keel_error, count);
    t->statuses = ARENA_NEW(&t->memory, keel_status, count);
    for (t->description = ""; !t->memory.failed && t->replicas < t->devices.count; t->replicas++) {
        device *d = t->work[t->replicas].device = t->devices.at[t->replicas];
        t->description = arena_format(&t->memory, "%s%s%s", t->description,
                                      t->replicas > 0 ? ", " : "", d->description.text);
    }
    if (t->memory.failed) return fail_memory(error);
    TRY(pool_create(t->replicas, t->replicas, &t->drivers, error));
    return number_members(t, error);
}

void team_close(team *t) {
    pool_destroy(t->drivers);
    for (int replica = 0; replica < t->replicas; replica++) workspace_free(&t->work[replica]);
    devices_close(&t->devices);
    arena_free(&t->memory);
}

share replica_share(const team *t, int replica, int64_t count) {
    int member = t->first_members[t->rank] + replica;
    return share_of(count, t->members, member, member + 1);
}

share rank_share(const team *t, int rank, int64_t count) {
    return share_of(count, t->members, t->first_members[rank], t->first_members[rank + 1]);
}

typedef struct team_job {
    team *team;
    replica_task task;
    void *context;
} team_job;

static void run_replica(void *context, int replica, int thread) {
    (void)thread;
    const team_job *job = context;
    job->team->statuses[replica] = job->task(job->context, replica, &job->team->errors[replica]);
}

keel_status team_run(team *t, replica_task task, void *context, keel_error *error) {
    pool_run(t->drivers, t->replicas, run_replica, &(team_job){t, task, context});
    for (int replica = 0; replica < t->replicas; replica++) {
        if (t->statuses[replica] == KEEL_OK) continue;
        if (error) *error = t->errors[replica];
        return t->statuses[replica];
    }
    return KEEL_OK;
}

keel_status team_complete(const team *t, char *data, share (*part)(const void *context, int rank),
                          const void *context, keel_error *error) {
    share own = part(context, t->rank);
    /* Each rank starts with its successor, so that not all send to one at once. */
    for (int i = 1; i < t->ranks; i++) {
        int rank = (t->rank + i) % t->ranks;
        share theirs = part(context, rank);
        cluster_receive(t->cluster, rank, data + theirs.first, share_size(theirs));
        cluster_send(t->cluster, rank, data + own.first, share_size(own));
    }
    return cluster_wait(t->cluster, error);
}
