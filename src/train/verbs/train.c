#include <inttypes.h>
#include <string.h>

#include "base/machine.h"
#include "base/text.h"
#include "train/job/engine.h"
#include "train/job/profiling.h"
#include "train/job/ranks.h"
#include "train/job/staffing.h"
#include "train/loop/advice.h"
#include "train/loop/loop.h"
#include "train/loop/stopping.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

typedef struct training {
    job job;
    run_folder folder;               /* rank 0's only, like the next */
    checkpoint saved;                /* open from when it is found until it is loaded */
    const data_schema *saved_schema; /* NULL unless the run goes on from a checkpoint */
    bool start_has_moved;            /* see checkpoint_hash_start_paths() */
    progress done;
    bool recipe_is_new; /* the folder's recipe has to be written */
    profiling profiling;
    run_report *report; /* rank 0's only */
} training;

/* ---- A new run, or the rest of an old one ---- */

static keel_status prepare_new(training *t, keel_error *error) {
    job *j = &t->job;
    if (j->options->resume && !j->recipe.data.data)
        return fail(error, KEEL_EINPUT,
                    "%s holds no run to resume; given the whole command, --resume starts one",
                    j->options->out);
    t->recipe_is_new = true;
    TRY(job_resolve(j, NEEDS_ALL, error));
    TRY(checkpoint_hash_start_paths(&j->recipe, &t->done.paths_hash, error));
    return job_load_data(j, NULL, error);
}

static keel_status open_old_run(training *t, const recipe *asked, keel_error *error) {
    if (t->folder.checkpoints.count > 0) {
        TRY(checkpoint_open_newest(&t->saved, &t->folder, error));
        t->done = t->saved.done;
        t->saved_schema = &t->saved.file.schema;
    } else if (t->folder.has_weights) {
        return fail(error, KEEL_EINPUT,
                    "%s has weights but no checkpoint; a new run can start from them, with "
                    "--weights and another --out",
                    t->folder.path);
    }
    recipe *r = &t->job.recipe;
    const char *path;
    TRY(run_folder_file(&t->folder, RUN_RECIPE, &path, error));
    TRY(recipe_read(r, path, NULL, 0, error));
    TRY(recipe_resolve(r, (inheritance){0}, NEEDS_ALL, t->job.report, error));
    if (t->saved_schema) TRY(checkpoint_check_recipe(&t->saved, r, error));
    TRY(recipe_resume(r, asked, t->done.steps, &t->recipe_is_new, error));
    TRY(checkpoint_hash_start_paths(r, &t->done.paths_hash, error));
    t->start_has_moved = t->saved_schema && t->done.paths_hash != t->saved.done.paths_hash;
    return KEEL_OK;
}

static keel_status send_recipe(job *j, keel_error *error) {
    strbuf yaml = {0};
    keel_status status = recipe_write(&j->recipe, &yaml, error);
    const char *text = strbuf_text(&yaml);
    if (status == KEEL_OK) status = ranks_share_text(j, &text, error);
    strbuf_free(&yaml);
    return status;
}

/* The rank's own command can still say where its data is. */
static keel_status receive_recipe(training *t, const recipe *asked, keel_error *error) {
    job *j = &t->job;
    const char *text = NULL;
    TRY(ranks_share_text(j, &text, error));
    TRY(recipe_read_text(&j->recipe, text, error));
    TRY(recipe_resolve(&j->recipe, (inheritance){0}, NEEDS_ALL, j->report, error));
    return recipe_resume(&j->recipe, asked, t->done.steps, &t->recipe_is_new, error);
}

static keel_status share_old_run(training *t, const recipe *asked, keel_error *error) {
    job *j = &t->job;
    TRY(cluster_broadcast(j->cluster, 0, &t->done, sizeof t->done, error));
    TRY(ranks_share_schema(j, &t->saved_schema, error));
    return job_leads(j) ? send_recipe(j, error) : receive_recipe(t, asked, error);
}

static keel_status load_same_data(training *t, keel_error *error) {
    keel_status status = job_load_data(&t->job, t->saved_schema, error);
    if (status == KEEL_EINPUT)
        error_append(error, "\nthe run needs the data that it began with; if that has moved, say "
                            "where with --data and --val");
    TRY(status);
    return job_leads(&t->job) ? checkpoint_check_data(&t->saved, t->job.data, error) : KEEL_OK;
}

/* Only starting again shows whether other files give the same start. */
static keel_status load_as_at_first(job *j, keel_error *error) {
    dataset_destroy(j->data);
    j->data = NULL;
    keel_status status = job_load_data(j, NULL, error);
    if (status == KEEL_EINPUT)
        error_append(error, "\na resume reads weights and classes only since a path of theirs has "
                            "changed, in this command or in " RUN_RECIPE);
    return status;
}

static keel_status prepare_resumed(training *t, keel_error *error) {
    job *j = &t->job;
    recipe asked = j->recipe;
    j->recipe = (recipe){0};
    keel_status status = job_leads(j) ? open_old_run(t, &asked, error) : KEEL_OK;
    if (status == KEEL_OK && j->cluster) status = share_old_run(t, &asked, error);
    recipe_free(&asked);
    TRY(status);
    j->is_resumed = true;
    if (!t->saved_schema) return job_load_data(j, NULL, error);
    TRY(load_same_data(t, error));
    return t->start_has_moved ? load_as_at_first(j, error) : KEEL_OK;
}

static keel_status load_checkpoint(training *t, keel_error *error) {
    job *j = &t->job;
    if (t->start_has_moved) TRY(checkpoint_check_start(&t->saved, j, error));
    if (job_leads(j)) TRY(checkpoint_load(&t->saved, j->net.store, error));
    checkpoint_close(&t->saved);
    return ranks_share_state(j, error);
}

static bool is_profiled(const training *t) {
    return t->job.options->profile && job_leads(&t->job);
}

static keel_status prepare(training *t, keel_error *error) {
    job *j = &t->job;
    TRY(job_read_recipe(j, error));
    if (!j->options->resume) TRY(run_folder_check_unused(&t->folder, error));
    bool is_old = run_folder_holds_run(&t->folder);
    if (!is_old) TRY(run_report_check_unused(&t->folder, error));
    TRY(cluster_broadcast(j->cluster, 0, &is_old, sizeof is_old, error));
    TRY(is_old ? prepare_resumed(t, error) : prepare_new(t, error));
    TRY(job_plan(j, error));
    TRY(job_check_budget(j, error));
    if (is_profiled(t))
        TRY(profiling_start(&t->profiling, store_team(j->net.store)->work[0].device, error));
    TRY(job_reserve(j, error));
    TRY(t->saved_schema ? load_checkpoint(t, error)
                        : checkpoint_hash_start(j, &t->done.start_hash, error));
    return ranks_compare_weights(j, error);
}

/* The recipe is worded first, so that one that cannot be leaves no folder behind. */
static keel_status begin_folder(training *t, keel_error *error) {
    const char *path;
    strbuf yaml = {0};
    keel_status status = recipe_write(&t->job.recipe, &yaml, error);
    if (status == KEEL_OK) status = run_folder_begin(&t->folder, t->job.options->out, error);
    if (status == KEEL_OK) status = run_folder_file(&t->folder, RUN_RECIPE, &path, error);
    if (status == KEEL_OK && t->recipe_is_new)
        status = file_replace(path, strbuf_text(&yaml), yaml.length, error);
    strbuf_free(&yaml);
    return status;
}

/* So that the next resume needs no starting files, even if this one takes no step. */
static keel_status record_moved_start(training *t, keel_error *error) {
    const char *path;
    TRY(run_folder_checkpoint(&t->folder, t->done.steps, &path, error));
    return checkpoint_write(&t->job, &t->done, path, error);
}

static keel_status open_report(training *t, keel_error *error) {
    keel_status status = run_report_open(&t->job, &t->folder, &t->done, &t->report, error);
    if (status == KEEL_ESYSTEM) advise_resuming(&t->folder, error);
    return status;
}

/* ---- What the user is told ---- */

static bool is_finished(const training *t) {
    return ending_of(&t->job.recipe, &t->done) != NOT_ENDED;
}

static void suggest_pretrained_weights(const job *j) {
    enum { ENOUGH_FROM_SCRATCH = 50000 };
    const recipe *r = &j->recipe;
    if (!j->data->schema.photo || r->weights || j->data->train.count >= ENOUGH_FROM_SCRATCH) return;
    const builtin_model *fitting = builtin_pretrained_for(j->data->schema.task);
    short_text choice = {""};
    if (!r->said.model || !r->said.model->pretrained)
        (void)snprintf(choice.text, sizeof choice.text, "--model %s ", fitting->name);
    report_notice(j->report,
                  "hint: %zu photos are few to learn from scratch; %s--weights pretrained will do "
                  "far better, and sooner",
                  j->data->train.count, choice.text);
}

/* The head's own rate is a default that the user would not otherwise see. */
static short_text show_rates(const recipe *r) {
    short_text shown;
    int length = snprintf(shown.text, sizeof shown.text, "%g", r->schedule.rate);
    const factor_list *factors = &r->said.lr_factors;
    if (factors->count == 1 && strcmp(factors->items->name, "head") == 0)
        (void)snprintf(shown.text + length, sizeof shown.text - (size_t)length,
                       " (%g for the head)", r->schedule.rate * factors->items->factor);
    return shown;
}

static void announce(const training *t) {
    const job *j = &t->job;
    const recipe *r = &j->recipe;
    const char *folder = t->folder.path;
    if (is_finished(t)) {
        static const char *const ways_on[] = {
            [ENDED_AS_PLANNED] = "a larger --epochs makes it longer",
            [ENDED_BY_PATIENCE] = "a larger --patience makes it longer",
            [ENDED_BY_GOAL] = "--weights starts a new run from it"};
        report_notice(j->report, "%s is finished; %s", folder, ways_on[ending_of(r, &t->done)]);
        return;
    }
    report_notice(j->report, "data fingerprint %s", show_hash(j->data->hash).text);
    strbuf devices = {0};
    append_devices(j, &devices);
    report_notice(j->report, "%s: %" PRId64 " parameters, %s planned, on %s", r->model.name,
                  job_parameters(j), show_bytes(j->plan.total).text, strbuf_text(&devices));
    strbuf_free(&devices);
    memory_plan_announce(&j->plan, j->report);
    engine_announce(r, j->report);
    int64_t steps = job_steps_per_epoch(j);
    report_notice(j->report,
                  "training in %s: --epochs %" PRId64 " (%" PRId64 " step%s each), --batch %" PRId64
                  ", --lr %s",
                  folder, r->schedule.epochs, steps, steps == 1 ? "" : "s", r->batch,
                  show_rates(r).text);
    if (t->done.steps > 0)
        report_notice(j->report, "resuming after step %" PRId64, t->done.steps);
    else
        suggest_pretrained_weights(j);
}

/* Judges by the best validation score, or failing that by the training metric. */
static void review_result(const training *t) {
    const dataset *data = t->job.data;
    const data_schema *schema = &data->schema;
    const task *k = t->job.net.task;
    if (!k->review_result) return;
    if (data->val.count > 0)
        k->review_result(schema, &data->val, t->done.best.metric, t->job.report);
    else if (k->training.metric && strcmp(k->training.metric_name, k->scoring.metric_name) == 0)
        k->review_result(schema, &data->train, k->training.metric(schema, t->done.train),
                         t->job.report);
}

static keel_status print_summary(const training *t, const outcome *last, const char *fingerprint,
                                 keel_error *error) {
    const data_schema *schema = &t->job.data->schema;
    const progress *done = &t->done;
    strbuf text = {0};
    strbuf_format(&text, "run          %s\n", t->folder.path);
    strbuf_format(&text, "report       %s\n", run_report_page_path(t->report));
    strbuf_format(&text, "steps        %" PRId64 "%s\n", done->steps,
                  is_finished(t) ? "" : " (--resume goes on)");
    strbuf_format(&text, "training     %s\n", show_totals(schema, done->train).text);
    if (last->val.samples > 0)
        strbuf_format(&text, "validation   %s\n", show_score(t->job.net.task, last->val).text);
    if (done->best_epoch > 0)
        strbuf_format(&text, "best         %s (epoch %" PRId64 ")\n",
                      show_score(t->job.net.task, done->best).text, done->best_epoch);
    if (last->samples_per_second > 0)
        strbuf_format(&text, "speed        %.*f samples/s\n", last->samples_per_second < 100,
                      last->samples_per_second);
    strbuf_format(&text, "batches      %s\n", show_hash(done->batches_hash).text);
    strbuf_format(&text, "fingerprint  %s%s\n", fingerprint,
                  t->job.recipe.engine == ENGINE_OWN ? "" : " (not reproducible)");
    return output_text(t->job.report, &text, error);
}

static keel_status conclude(training *t, const outcome *last, json_t **result, keel_error *error) {
    const job *j = &t->job;
    report_ending(j, &t->done);
    if (is_finished(t)) review_result(t);
    uint64_t hash;
    TRY(store_fingerprint(j->net.store, &hash, error));
    short_text fingerprint = show_hash(hash);
    TRY(run_report_conclude(t->report, fingerprint.text, error));
    // clang-format off
    *result = json_pack("{s:I, s:f, s:o, s:o, s:s, s:s, s:f, s:I, s:I, s:b, s:o}",
                        "steps", (json_int_t)t->done.steps,
                        "loss", mean_loss(t->done.train),
                        "metrics", metrics_to_json(j->net.task, last->val),
                        "best_metrics", metrics_to_json(j->net.task, t->done.best),
                        "fingerprint", fingerprint.text,
                        "batches_fingerprint", show_hash(t->done.batches_hash).text,
                        "samples_per_second", last->samples_per_second,
                        "planned_bytes", (json_int_t)j->plan.total,
                        "peak_bytes", (json_int_t)machine_peak_bytes(),
                        "reproducible", j->recipe.engine == ENGINE_OWN,
                        "run", t->folder.path ? json_string_nocheck(t->folder.path) : json_null());
    // clang-format on
    if (!*result) return fail_memory(error);
    if (t->profiling.profile.steps > 0 &&
        json_object_set_new(*result, "profile", profiling_to_json(&t->profiling)) != 0)
        return fail_memory(error);
    return j->options->json ? KEEL_OK : print_summary(t, last, fingerprint.text, error);
}

static keel_status report_profile(training *t, keel_error *error) {
    int64_t traced = t->profiling.profile.traced_steps;
    if (traced == 0) return KEEL_OK;
    const char *path;
    TRY(run_folder_file(&t->folder, RUN_TRACE, &path, error));
    TRY(profiling_write_trace(&t->profiling, path, error));
    report_notice(t->job.report, "%s has a trace of %" PRId64 " step%s, which Perfetto opens", path,
                  traced, traced == 1 ? "" : "s");
    if (t->job.options->json) return KEEL_OK;
    strbuf text = {0};
    profiling_format(&t->profiling, &text);
    return output_text(t->job.report, &text, error);
}

static keel_status report_traffic(const job *j, uint64_t own, keel_error *error) {
    const void *gathered;
    TRY(cluster_gather(j->cluster, &own, sizeof own, &gathered, error));
    const uint64_t *by_rank = gathered;
    uint64_t most = 0, total = 0;
    for (int rank = 0; rank < cluster_place_of(j->cluster).ranks; rank++) {
        if (by_rank[rank] > most) most = by_rank[rank];
        total += by_rank[rank];
    }
    if (total > 0)
        report_notice(j->report,
                      "sent per step: %" PRIu64 " bytes by the busiest rank, %" PRIu64 " by all",
                      most, total);
    return KEEL_OK;
}

static keel_status train(training *t, json_t **result, keel_error *error) {
    job *j = &t->job;
    TRY(prepare(t, error));
    TRY(ranks_agree_on_stopping(j->cluster, j->report, error));
    if (j->report->stop_wanted) return fail(error, KEEL_ESTOPPED, "stopped before any step");
    if (job_leads(j)) {
        TRY(begin_folder(t, error));
        if (t->start_has_moved) TRY(record_moved_start(t, error));
        announce(t);
        TRY(open_report(t, error));
        if (t->done.steps == 0) TRY(job_review_data(j, NULL, NULL, error));
    }
    outcome last = {0};
    profile *timing = is_profiled(t) ? &t->profiling.profile : NULL;
    keel_status status = train_loop(j, &t->folder, t->report, &t->done, timing, &last, error);
    if (status == KEEL_OK || status == KEEL_ESTOPPED) TRY(report_profile(t, error));
    TRY(status);
    TRY(report_traffic(j, last.most_bytes_sent, error));
    return job_leads(j) ? conclude(t, &last, result, error) : KEEL_OK;
}

keel_status verb_train(const options *o, cluster *c, reporter *report, json_t **result,
                       keel_error *error) {
    training t = {.job = {.options = o, .report = report, .cluster = c}};
    keel_status status = KEEL_OK;
    if (job_leads(&t.job)) {
        t.job.report = &t.folder.report;
        status = run_folder_open(&t.folder, o->out, report, error);
    }
    if (status == KEEL_OK) status = train(&t, result, error);
    status = cluster_conclude(c, status, error); /* so that the log has any rank's failure */
    if (status != KEEL_OK && error) run_folder_log(&t.folder, "", error->message);
    if (status != KEEL_OK && error && t.report)
        run_report_note_failure(t.report, status, error->message);
    run_report_close(t.report);
    checkpoint_close(&t.saved);
    profile_free(&t.profiling.profile);
    job_free(&t.job);
    run_folder_close(&t.folder);
    return status;
}
