/* Running a batch: each replica takes its share of the groups, on a thread of its own. */
#include <inttypes.h>

#include "run/checks.h"
#include "run/fault.h"
#include "run/fetch.h"
#include "run/profile.h"

typedef struct step {
    planned_batch batch;
    step_control control;
    /* By replica: */
    step_control outcomes[MAX_DEVICES];
    share faulty_samples[MAX_DEVICES];
    float scalars[MAX_SCALAR_TOTALS];
} step;

static keel_status prepare(step *s, executor *e, run_mode mode, const batch_source *batch,
                           keel_error *error) {
    TRY(plan_batch(e, mode, batch, &s->batch, error));
    TRY(check_fetch_room(batch, error));
    TRY(executor_reserve(e, error));
    return store_initialise(e->store, error);
}

static const watcher *watcher_of(const executor *e) {
    return e->watch.see ? &e->watch : NULL;
}

static profile *profile_of(const step *s, int replica) {
    return s->batch.executor->team->work[replica].profile;
}

static share groups_of(const step *s, int replica) {
    return replica_share(s->batch.executor->team, replica, s->batch.groups);
}

/* Sets the turn of `on`. */
static keel_status feed(const step *s, int64_t index, binding *on, keel_error *error) {
    on->turn = (int)(index % feed_turns(&s->batch.executor->team->work[on->replica]));
    return group_feed(program_for(&s->batch, index), *on, s->batch.source,
                      samples_of(&s->batch, index, index + 1), s->control, error);
}

static keel_status run_group(const step *s, int64_t index, binding on, keel_error *error) {
    profile_mark start = profile_begin(profile_of(s, on.replica));
    TRY(feed(s, index, &on, error));
    profile_end(profile_of(s, on.replica), "waiting for data", start);
    TRY(bound_program_run(&program_for(&s->batch, index)->bound, on, watcher_of(s->batch.executor),
                          error));
    return fetches_read(&s->batch, index, on, error);
}

/* ---- Evaluating ---- */

static keel_status evaluate_share(void *context, int replica, keel_error *error) {
    const step *s = context;
    share groups = groups_of(s, replica);
    for (int64_t index = groups.first; index < groups.end; index++)
        TRY(run_group(s, index, (binding){.replica = replica}, error));
    return KEEL_OK;
}

keel_status executor_evaluate(executor *e, const batch_source *batch, keel_error *error) {
    step s = {0};
    TRY(prepare(&s, e, RUN_EVALUATE, batch, error));
    TRY(team_run(e->team, evaluate_share, &s, error));
    return fetches_finish(&s.batch, error);
}

/* ---- Tracing a fault ---- */

static keel_status replay_share(void *context, int replica, keel_error *error) {
    step *s = context;
    share groups = groups_of(s, replica);
    for (int64_t index = groups.first; index < groups.end; index++) {
        binding on = {.replica = replica};
        share samples = samples_of(&s->batch, index, index + 1);
        TRY(feed(s, index, &on, error));
        keel_status status =
            find_fault_in_group(program_for(&s->batch, index), on, &samples, error);
        if (status == KEEL_ENONFINITE) s->faulty_samples[replica] = samples;
        TRY(status);
    }
    return KEEL_OK;
}

/* Every rank reports the fault of the first group that has one. */
static keel_status replay(step *s, step_result *result, keel_error *error) {
    team *t = s->batch.executor->team;
    keel_error found = {0};
    keel_status status = team_run(t, replay_share, s, &found);
    share own = {0};
    for (int replica = 0; replica < t->replicas && share_size(own) == 0; replica++)
        own = s->faulty_samples[replica];
    int who = 0;
    status = cluster_agree(t->cluster, status, &who, &found);
    if (status != KEEL_OK && error) *error = found;
    if (status != KEEL_ENONFINITE) return status;
    const void *all;
    TRY(cluster_gather(t->cluster, &own, sizeof own, &all, error));
    result->fault_first = ((const share *)all)[who].first;
    result->fault_count = share_size(((const share *)all)[who]);
    return status;
}

keel_status executor_find_fault(executor *e, const batch_source *batch, step_result *result,
                                keel_error *error) {
    *result = (step_result){0};
    step s = {0};
    TRY(prepare(&s, e, RUN_EVALUATE, batch, error));
    return replay(&s, result, error);
}

/* ---- Training ---- */

/* Leaves the subtree's totals at the bottom of the replica's stack. */
static keel_status add_up_subtree(const step *s, int replica, share subtree, keel_error *error) {
    executor *e = s->batch.executor;
    int leaves = (int)share_size(subtree);
    for (int leaf = 0, depth = 0; leaf < leaves; leaf++) {
        TRY(run_group(s, subtree.first + leaf, (binding){.replica = replica, .level = depth++},
                      error));
        for (int joins = joins_after(leaf, leaves); joins > 0; joins--, depth--)
            TRY(bound_program_run(&e->join, (binding){.replica = replica, .level = depth - 2},
                                  watcher_of(e), error));
    }
    return KEEL_OK;
}

static keel_status differentiate_share(void *context, int replica, keel_error *error) {
    const step *s = context;
    share groups = groups_of(s, replica);
    for (share subtree = {.end = groups.first}; subtree.end < groups.end;) {
        subtree = subtree_at(subtree.end, groups.end, s->batch.groups);
        TRY(add_up_subtree(s, replica, subtree, error));
        if (s->batch.executor->team->members > 1)
            TRY(exchange_collect(&s->batch.exchange, replica, subtree, error));
    }
    return KEEL_OK;
}

/* All replicas have the same totals, so the guard stops all their updates or none. */
static keel_status update_replica(void *context, int replica, keel_error *error) {
    step *s = context;
    executor *e = s->batch.executor;
    binding on = {.replica = replica};
    TRY(send_control(&e->team->work[replica], on.turn, s->control, error));
    TRY(bound_program_run(&e->update, on, watcher_of(e), error));
    TRY(bound_program_read(&e->update, on, (address){AREA_CONTROL, 0}, &s->outcomes[replica],
                           sizeof(step_control), error));
    address scalars = {AREA_TOTALS, e->totals.scalars_offset};
    return replica > 0 ? KEEL_OK
                       : bound_program_read(&e->update, on, scalars, s->scalars,
                                            e->totals.bytes - scalars.offset, error);
}

static keel_status update(step *s, step_result *result, keel_error *error) {
    executor *e = s->batch.executor;
    keel_status status = team_run(e->team, update_replica, s, error);
    step_control outcome = s->outcomes[0];
    if (status != KEEL_OK || !outcome.bad_totals)
        store_note_update(e->store, status == KEEL_OK && !outcome.bad_update);
    TRY(status);
    result->loss_sum = s->scalars[TOTAL_LOSS];
    result->loss_divisor = s->scalars[TOTAL_DIVISOR] == 0 ? 1 : s->scalars[TOTAL_DIVISOR];
    for (size_t i = 0; i < MAX_TALLIES; i++) result->tallies[i] = s->scalars[TOTAL_TALLIES + i];
    if (!outcome.bad_totals && !outcome.bad_update) return KEEL_OK;
    TRY(outcome.bad_totals ? replay(s, result, error) : find_fault_in_state(&e->update, error));
    return fail(error, KEEL_ENONFINITE, "each group's gradients are finite, but their sum is not");
}

static keel_status train(step *s, step_result *result, keel_error *error) {
    team *t = s->batch.executor->team;
    TRY(team_run(t, differentiate_share, s, error));
    TRY(fetches_finish(&s->batch, error));
    if (t->members > 1) {
        profile_mark start = profile_begin(profile_of(s, 0));
        TRY(exchange_finish(&s->batch.exchange, error));
        profile_end(profile_of(s, 0), "exchange", start);
    }
    return update(s, result, error);
}

keel_status executor_train(executor *e, const batch_source *batch, double learning_rate,
                           step_result *result, keel_error *error) {
    *result = (step_result){0};
    if (!(learning_rate >= 0 && isfinite(learning_rate)))
        return fail(error, KEEL_EINPUT, "the learning rate is %g, and must be finite and 0 or more",
                    learning_rate);
    TRY(store_check_sound(e->store, error));
    int64_t steps = store_steps(e->store);
    step s = {.control = control_for_step(learning_rate, steps)};
    if (e->corrects_bias)
        s.control.corrected_rate = (float)corrected_rate(&e->optimizer, learning_rate, steps);
    TRY(prepare(&s, e, RUN_TRAIN, batch, error));
    keel_status status = train(&s, result, error);
    if (status != KEEL_OK && status != KEEL_EINPUT)
        error_prepend(error, "step %" PRId64 ": ", steps + 1);
    return status;
}
