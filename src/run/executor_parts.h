/* The inside of an executor, which executor.c builds and plans, and step.c runs. */
#ifndef KEEL_RUN_EXECUTOR_PARTS_H
#define KEEL_RUN_EXECUTOR_PARTS_H

#include "run/exchange.h"
#include "run/group.h"
#include "run/optimizer.h"

/* Batches of ever new sizes must not grow the process for ever. */
enum { CACHED_PROGRAMS = 32 };

struct keel_run {
    keel_store *store;
    team *team;
    const keel_graph *source;
    keel_optimizer optimizer;
    int64_t group;
    bool trains, corrects_bias;
    watcher watch;
    group_graph graphs[2]; /* by run_mode */
    step_totals totals;
    update_graph update_graph;
    int64_t graph_bytes;
    bound_program update, join, join_shards;
    group_program *programs[CACHED_PROGRAMS]; /* the most recently used first */
};

/* A batch with its programs, whose needs are planned. */
typedef struct planned_batch {
    executor *executor;
    const batch_source *source;
    int64_t groups;
    group_program *larger, *smaller;
    exchange exchange;
} planned_batch;

keel_status plan_batch(executor *e, run_mode mode, const batch_source *batch,
                       planned_batch *planned, keel_error *error);

/* The samples of groups [first, end). */
static inline share samples_of(const planned_batch *batch, int64_t first, int64_t end) {
    return share_of(batch->source->samples, batch->groups, first, end);
}

static inline group_program *program_for(const planned_batch *batch, int64_t index) {
    bool is_larger = share_size(samples_of(batch, index, index + 1)) == batch->larger->samples;
    return is_larger ? batch->larger : batch->smaller;
}

#endif
