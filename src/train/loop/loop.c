#include "train/loop/loop.h"

#include <inttypes.h>
#include <math.h>

#include "base/machine.h"
#include "train/job/batches.h"
#include "train/job/scoring.h"
#include "train/loop/advice.h"
#include "train/loop/speedometer.h"
#include "train/loop/stopping.h"

enum {
    SECONDS_BETWEEN_CHECKPOINTS = 180,
    /* A loss this many times the first one means that the run has diverged. */
    DIVERGED_LOSS_FACTOR = 10,
};

typedef struct loop {
    job *job;
    run_folder *folder;
    run_report *report;
    progress *done;
    profile *profile;
    batches batches;
    int64_t steps_per_epoch;
    int64_t saved_step; /* of the newest checkpoint */
    double saved_at;
    totals unreported; /* since the last line of --log-every */
    speedometer speed;
    uint64_t unsaved_hash; /* of this rank's part of the batches since the newest checkpoint */
    uint64_t most_bytes_sent;
    short_text epoch_name;
} loop;

/* ---- Reporting ---- */

static int64_t last_step(const loop *l) {
    int64_t planned = l->job->recipe.schedule.epochs * l->steps_per_epoch;
    return l->job->options->steps > 0 ? min_i64(l->job->options->steps, planned) : planned;
}

static double seconds_left(const loop *l) {
    double rate = speedometer_rate(&l->speed);
    double epochs = (double)(last_step(l) - l->done->steps) / (double)l->steps_per_epoch;
    return rate > 0 ? epochs * (double)l->job->data->train.count / rate : -1;
}

static void name_epoch(loop *l) {
    (void)snprintf(l->epoch_name.text, sizeof l->epoch_name.text, "epoch %" PRId64 "/%" PRId64,
                   l->done->epochs + 1, l->job->recipe.schedule.epochs);
}

static keel_event progress_now(const loop *l) {
    int64_t total = (int64_t)l->job->data->train.count;
    int64_t steps_in_epoch = l->done->steps - l->done->epochs * l->steps_per_epoch;
    return (keel_event){.kind = KEEL_EVENT_PROGRESS,
                        .text = l->epoch_name.text,
                        .done = min_i64(steps_in_epoch * l->job->recipe.batch, total),
                        .total = total,
                        .per_second = speedometer_rate(&l->speed),
                        .seconds_left = seconds_left(l)};
}

static void report_step(loop *l, double rate) {
    const job *j = l->job;
    int64_t steps = l->done->steps, every = j->options->log_every;
    if (every > 0 && steps % every == 0) {
        report_notice(j->report, "step %" PRId64 ": loss %#.7g, lr %.4g", steps,
                      mean_loss(l->unreported), rate);
        l->unreported = (totals){0};
    }
    keel_event now = progress_now(l);
    report_event(j->report, &now);
}

static void report_epoch(const loop *l) {
    const data_schema *schema = &l->job->data->schema;
    const progress *done = l->done;
    bool validated = done->val.samples > 0 && is_check(&l->job->recipe, done->epochs);
    report_notice(l->job->report, "%s: train %s%s%s%s", l->epoch_name.text,
                  show_totals(schema, done->train).text, validated ? "; val " : "",
                  validated ? show_score(l->job->net.task, done->val).text : "",
                  done->best_epoch == done->epochs ? " (best)" : "");
}

/* ---- Saving ---- */

/* Nothing is saved that the devices disagree on. */
static keel_status check_replicas(const loop *l, keel_error *error) {
    keel_status status = store_check_replicas(l->job->net.store, error);
    if (status == KEEL_EDEVICE) error_prepend(error, "after step %" PRId64 ": ", l->done->steps);
    return status;
}

static keel_status save_weights(loop *l, const char *name, keel_error *error) {
    if (!job_leads(l->job)) return KEEL_OK;
    const char *path;
    TRY(run_folder_file(l->folder, name, &path, error));
    return state_file_save(l->job->net.store, SCOPE_MODEL, path, l->job->description.notes,
                           l->job->description.count, error);
}

static keel_status save_checkpoint(loop *l, keel_error *error) {
    int64_t step = l->done->steps, before = l->saved_step;
    l->saved_step = step;
    if (!job_leads(l->job)) return KEEL_OK;
    const char *path;
    TRY(run_folder_checkpoint(l->folder, step, &path, error));
    TRY(checkpoint_write(l->job, l->done, path, error));
    l->saved_at = machine_seconds();
    int64_t keep[] = {step, before, l->done->good_step};
    return step == before ? KEEL_OK : run_folder_prune(l->folder, keep, COUNT(keep), error);
}

static keel_status pool_batch_hashes(loop *l, keel_error *error) {
    cluster *c = l->job->cluster;
    const void *by_rank;
    TRY(cluster_gather(c, &l->unsaved_hash, sizeof l->unsaved_hash, &by_rank, error));
    for (int rank = 0; rank < cluster_place_of(c).ranks; rank++)
        l->done->batches_hash += ((const uint64_t *)by_rank)[rank];
    l->unsaved_hash = 0;
    return KEEL_OK;
}

static keel_status save_if_best(loop *l, keel_error *error) {
    const progress *done = l->done;
    bool is_best = done->best_epoch > 0 && done->steps == done->best_epoch * l->steps_per_epoch;
    return is_best ? save_weights(l, BEST_WEIGHTS, error) : KEEL_OK;
}

/* A run that is killed before the checkpoint redoes these steps, or others if it is made longer. So
 * the best weights, which cannot be taken back, come after it. */
static keel_status save(loop *l, keel_error *error) {
    TRY(pool_batch_hashes(l, error));
    TRY(save_weights(l, LATEST_WEIGHTS, error));
    if (l->report) TRY(run_report_save(l->report, error));
    TRY(save_checkpoint(l, error));
    TRY(save_if_best(l, error));
    return job_leads(l->job) ? run_folder_check_log(l->folder, error) : KEEL_OK;
}

static keel_status save_between_checks(loop *l, keel_error *error) {
    if (l->saved_step == l->done->steps) return KEEL_OK;
    TRY(check_replicas(l, error));
    return save(l, error);
}

/* Here the checkpoint goes first, since weights with no checkpoint cannot be resumed. The weights
 * are written on a resume too: a killed run may have left the latest ahead of the checkpoint, or
 * the best behind it. */
static keel_status save_start(loop *l, keel_error *error) {
    if (l->done->steps == 0) TRY(save_checkpoint(l, error));
    TRY(save_if_best(l, error));
    return save_weights(l, LATEST_WEIGHTS, error);
}

/* ---- Steps and epochs ---- */

static void add_step(totals *sums, const step_result *result) {
    sums->loss += result->loss_sum;
    sums->tally += result->tallies[0];
    sums->count += result->loss_divisor;
}

static void record_step(loop *l, const step_result *result) {
    progress *done = l->done;
    double loss = result->loss_sum / result->loss_divisor;
    if (done->steps == 0) done->first_loss = loss;
    /* Finite weights can be beyond repair. This loss is the first proof that those saved are not.
     */
    if (done->steps == l->saved_step && loss <= DIVERGED_LOSS_FACTOR * fmax(done->first_loss, 1))
        done->good_step = done->steps;
    if (done->steps % l->steps_per_epoch == 0) done->train = (totals){0};
    add_step(&done->train, result);
    add_step(&l->unreported, result);
    l->unsaved_hash += l->batches.hash;
    done->steps++;
}

static bool epoch_is_complete(const loop *l) {
    return l->done->steps == (l->done->epochs + 1) * l->steps_per_epoch;
}

static keel_status take_step(loop *l, keel_error *error) {
    const job *j = l->job;
    workspace *first_device = store_team(j->net.store)->work;
    profile_mark start = profile_begin_step(l->profile, first_device);
    batch_source batch = batches_at(&l->batches, l->done->steps, progress_now(l));
    double rate = schedule_rate(&j->recipe.schedule, l->done->steps, l->steps_per_epoch);
    step_result result = {0};
    uint64_t sent = cluster_bytes_sent(j->cluster);
    keel_status status = executor_train(j->net.executor, &batch, rate, &result, error);
    profile_end_step(l->profile, first_device, start);
    sent = cluster_bytes_sent(j->cluster) - sent;
    if (sent > l->most_bytes_sent) l->most_bytes_sent = sent;
    if (status == KEEL_ENONFINITE)
        error_append_samples(error, l->batches.current, result.fault_first, result.fault_count);
    TRY(status);
    record_step(l, &result);
    speedometer_count(&l->speed, batch.samples, feeder_seconds_waited(j->net.feeder), j->report);
    report_step(l, rate);
    return KEEL_OK;
}

/* A signal may reach any rank, and the clock is rank 0's, so the ranks pool what they know. */
static keel_status stop_or_save_if_due(loop *l, keel_error *error) {
    enum { STOP = 1, SAVE = 2 };
    const job *j = l->job;
    bool is_due = job_leads(j) && machine_seconds() - l->saved_at >= SECONDS_BETWEEN_CHECKPOINTS;
    unsigned wishes = (j->report->stop_wanted ? STOP : 0U) | (is_due ? SAVE : 0U);
    TRY(cluster_any(j->cluster, &wishes, error));
    if (wishes & STOP) return KEEL_ESTOPPED;
    return wishes & SAVE ? save_between_checks(l, error) : KEEL_OK;
}

static keel_status validate(loop *l, score *overall, keel_error *error) {
    job *j = l->job;
    if (j->data->val.count == 0) return KEEL_OK;
    double start = machine_seconds();
    keel_event activity = {.text = "validating", .seconds_left = seconds_left(l)};
    scores result = {.wants_mistakes = l->report != NULL};
    keel_status status = score_samples(&j->net, j->report, activity, &result, error);
    if (status == KEEL_OK && l->report) status = run_report_add_findings(l->report, &result, error);
    if (status == KEEL_OK) *overall = result.overall;
    arena_free(&result.memory);
    speedometer_leave_out(&l->speed, machine_seconds() - start);
    if (status == KEEL_ENONFINITE)
        error_prepend(error, "validation after step %" PRId64 ": ", l->done->steps);
    return status;
}

static keel_status check(loop *l, keel_error *error) {
    const task *t = l->job->net.task;
    progress *done = l->done;
    TRY(validate(l, &done->val, error));
    done->goals_met = meets_goal(&l->job->recipe, t, done) ? done->goals_met + 1 : 0;
    if (done->val.samples == 0) return KEEL_OK;
    if (done->best_epoch > 0 && !task_prefers(t, done->val, done->best)) return KEEL_OK;
    done->best = done->val;
    done->best_epoch = done->epochs + 1;
    return KEEL_OK;
}

static keel_status close_epoch(loop *l, keel_error *error) {
    int64_t epoch = l->done->epochs + 1, every = l->job->options->save_every;
    bool is_checked = is_check(&l->job->recipe, epoch);
    TRY(check_replicas(l, error));
    if (is_checked) TRY(check(l, error));
    l->done->epochs = epoch;
    if (l->report) TRY(run_report_add_epoch(l->report, error));
    if (every > 0 && epoch % every == 0) {
        short_text name;
        (void)snprintf(name.text, sizeof name.text, "epoch-%" PRId64 ".safetensors", epoch);
        TRY(save_weights(l, name.text, error));
    }
    if (is_checked) TRY(save(l, error));
    report_epoch(l);
    name_epoch(l);
    return KEEL_OK;
}

static keel_status run_steps(loop *l, outcome *result, keel_error *error) {
    const recipe *r = &l->job->recipe;
    name_epoch(l);
    for (;;) {
        if (epoch_is_complete(l)) TRY(close_epoch(l, error));
        if (l->done->steps >= last_step(l) || ending_of(r, l->done) != NOT_ENDED) break;
        TRY(stop_or_save_if_due(l, error));
        TRY(take_step(l, error));
    }
    result->samples_per_second = speedometer_rate(&l->speed);
    result->most_bytes_sent = l->most_bytes_sent;
    result->val = l->done->val;
    int64_t epochs = l->done->epochs;
    if (l->done->steps == epochs * l->steps_per_epoch && is_check(r, epochs)) return KEEL_OK;
    /* Scores from between checks never count for the best, or --steps would change the result. */
    TRY(save_between_checks(l, error));
    return validate(l, &result->val, error);
}

static keel_status stop(loop *l, keel_error *error) {
    TRY(save_between_checks(l, error));
    error_set(error, KEEL_ESTOPPED, "stopped and saved after step %" PRId64, l->done->steps);
    if (job_leads(l->job)) advise_resuming(l->folder, error);
    return KEEL_ESTOPPED;
}

keel_status train_loop(job *j, run_folder *folder, run_report *report, progress *done,
                       profile *timing, outcome *result, keel_error *error) {
    loop l = {.job = j,
              .folder = folder,
              .report = report,
              .done = done,
              .profile = timing,
              .steps_per_epoch = job_steps_per_epoch(j),
              .saved_step = done->steps,
              .saved_at = machine_seconds()};
    batches_start(&l.batches, j);
    keel_status status = save_start(&l, error);
    if (status == KEEL_OK) status = run_steps(&l, result, error);
    if (status == KEEL_ENONFINITE && job_leads(j)) advise_after_fault(j, folder, done, error);
    if (status == KEEL_ESTOPPED) status = stop(&l, error);
    if (status == KEEL_ESYSTEM && job_leads(j)) advise_resuming(folder, error);
    return status;
}
