#include "run/exchange.h"

/* The host's buffer holds the finished totals; then each of this rank's subtrees, whole; then,
 * under MPI, this rank's shards of every subtree. */

/* Walks the subtrees that the members compute, in order. Start from {0}. */
typedef struct subtree_walk {
    share subtree;
    int member, rank;
    int64_t seen, seen_here; /* before this one: in all, and of this process */
} subtree_walk;

static bool next_subtree(const exchange *x, subtree_walk *w) {
    const team *t = x->team;
    if (w->subtree.end > 0) {
        w->seen++;
        w->seen_here += w->rank == t->rank;
    }
    if (w->subtree.end == x->groups) return false;
    int64_t end;
    while ((end = share_of(x->groups, t->members, 0, w->member + 1).end) == w->subtree.end)
        w->member++;
    while (w->member >= t->first_members[w->rank + 1]) w->rank++;
    w->subtree = subtree_at(w->subtree.end, end, x->groups);
    return true;
}

static subtree_walk finished_walk(const exchange *x) {
    subtree_walk w = {0};
    while (next_subtree(x, &w)) {
    }
    return w;
}

static share in_bytes(share floats) {
    return (share){floats.first * 4, floats.end * 4};
}

static share shards_of_rank(const void *context, int rank) {
    const exchange *x = context;
    return in_bytes(rank_share(x->team, rank, x->bytes / 4));
}

int64_t largest_shard(const team *t, int64_t bytes) {
    return ceil_div(bytes / 4, t->members) * 4;
}

static int64_t inbox_offset(const exchange *x) {
    return (1 + finished_walk(x).seen_here) * x->bytes;
}

void exchange_plan(const exchange *x) {
    const team *t = x->team;
    int64_t inbox =
        t->ranks > 1 ? finished_walk(x).seen * share_size(shards_of_rank(x, t->rank)) : 0;
    workspace_need(&t->work[0], WORK_EXCHANGE, inbox_offset(x) + inbox);
}

static char *host_buffer(const exchange *x) {
    return x->team->work[0].buffers[WORK_EXCHANGE];
}

static char *own_subtree(const exchange *x, const subtree_walk *w) {
    return host_buffer(x) + (1 + w->seen_here) * x->bytes;
}

/* Where this rank's shards of a subtree are. */
static char *shards_here(const exchange *x, const subtree_walk *w, int64_t inbox) {
    share shards = shards_of_rank(x, x->team->rank);
    if (w->rank == x->team->rank) return own_subtree(x, w) + shards.first;
    return host_buffer(x) + inbox + w->seen * share_size(shards);
}

keel_status exchange_collect(const exchange *x, int replica, share subtree, keel_error *error) {
    subtree_walk w = {0};
    while (next_subtree(x, &w) && w.subtree.first != subtree.first) {
    }
    const workspace *work = &x->team->work[replica];
    return work->device->calls->read(work->device, work->buffers[WORK_TREE], 0, own_subtree(x, &w),
                                     x->bytes, error);
}

static keel_status scatter_shards(const exchange *x, keel_error *error) {
    const team *t = x->team;
    int64_t inbox = inbox_offset(x), own_bytes = share_size(shards_of_rank(x, t->rank));
    for (subtree_walk w = {0}; next_subtree(x, &w);) {
        if (w.rank != t->rank)
            cluster_receive(t->cluster, w.rank, shards_here(x, &w, inbox), own_bytes);
        for (int i = 1; w.rank == t->rank && i < t->ranks; i++) {
            int rank = (t->rank + i) % t->ranks;
            share theirs = shards_of_rank(x, rank);
            cluster_send(t->cluster, rank, own_subtree(x, &w) + theirs.first, share_size(theirs));
        }
    }
    return cluster_wait(t->cluster, error);
}

static keel_status add_up_shard(void *context, int replica, keel_error *error) {
    const exchange *x = context;
    const workspace *work = &x->team->work[replica];
    device *d = work->device;
    share shard = in_bytes(replica_share(x->team, replica, x->bytes / 4)), stack[MAX_TREE_DEPTH];
    if (share_size(shard) == 0) return KEEL_OK;
    int64_t inbox = inbox_offset(x), within = shard.first - shards_of_rank(x, x->team->rank).first;
    int depth = 0;
    for (subtree_walk w = {0}; next_subtree(x, &w);) {
        TRY(d->calls->write(d, work->buffers[WORK_TREE + depth], 0,
                            shards_here(x, &w, inbox) + within, share_size(shard), error));
        stack[depth++] = w.subtree;
        for (; depth > 1 && are_siblings(stack[depth - 2], stack[depth - 1], x->groups); depth--) {
            stack[depth - 2].end = stack[depth - 1].end;
            TRY(bound_program_run(x->join, (binding){.replica = replica, .level = depth - 2}, NULL,
                                  error));
        }
    }
    return d->calls->read(d, work->buffers[WORK_TREE], 0, host_buffer(x) + shard.first,
                          share_size(shard), error);
}

static keel_status deliver_totals(void *context, int replica, keel_error *error) {
    const exchange *x = context;
    const workspace *work = &x->team->work[replica];
    return work->device->calls->write(work->device, work->buffers[WORK_TREE], 0, host_buffer(x),
                                      x->bytes, error);
}

keel_status exchange_finish(exchange *x, keel_error *error) {
    TRY(scatter_shards(x, error));
    TRY(team_run(x->team, add_up_shard, x, error));
    TRY(team_complete(x->team, host_buffer(x), shards_of_rank, x, error));
    return team_run(x->team, deliver_totals, x, error);
}
