/* `keel verify`: the first device trains, and each piece of each tensor that it writes is hashed.
 * The others train in turn, and stop at a piece with another hash. The first then trains again up
 * to that piece, so no more than two pieces are ever held. */
#include <inttypes.h>
#include <string.h>

#include "train/job/batches.h"
#include "train/verbs/output.h"
#include "train/verbs/trace.h"
#include "train/verbs/verbs.h"

enum { DEFAULT_STEPS = 3 };

typedef struct trial {
    short_text device, description, fingerprint;
} trial;

typedef struct verifier {
    job job;
    options options; /* the command's, with the device in hand */
    reporter *report, quiet;
    trial trials[MAX_DEVICES];
    int count, agreeing;
    trace trace;
    int64_t steps; /* that the last trial began */
} verifier;

/* ---- Training on one device ---- */

static void add_trial(verifier *v, const char *name) {
    short_text *text = &v->trials[v->count++].device;
    (void)snprintf(text->text, sizeof text->text, "%s", name);
}

/* Opening the devices spells out "auto", and finds a wrong name before any work is done. */
static keel_status choose_devices(verifier *v, keel_error *error) {
    device_set set;
    TRY(devices_open(&(device_request){.names = v->options.device, .threads = 1}, &set, error));
    bool is_cpu = strcmp(set.at[0]->name.text, "cpu") == 0;
    if (set.count == 1 && !is_cpu) add_trial(v, "cpu");
    for (int i = 0; i < set.count; i++) add_trial(v, set.at[i]->name.text);
    if (set.count == 1 && is_cpu) add_trial(v, "ref");
    devices_close(&set);
    return KEEL_OK;
}

static keel_status take_steps(verifier *v, const trial *t, keel_error *error) {
    job *j = &v->job;
    int64_t per_epoch = job_steps_per_epoch(j);
    int64_t wanted = min_i64(v->options.steps > 0 ? v->options.steps : DEFAULT_STEPS,
                             per_epoch * j->recipe.schedule.epochs);
    batches source;
    batches_start(&source, j);
    keel_event progress = {.kind = KEEL_EVENT_PROGRESS, .text = t->device.text, .seconds_left = -1};
    for (v->steps = 0; v->steps < wanted;) {
        if (v->report->stop_wanted) return fail(error, KEEL_ESTOPPED, "stopped");
        batch_source batch = batches_at(&source, v->steps, progress);
        double rate = schedule_rate(&j->recipe.schedule, v->steps++, per_epoch);
        step_result result;
        TRY(executor_train(j->net.executor, &batch, rate, &result, error));
        progress.done += batch.samples;
        report_event(v->report, &progress);
    }
    return KEEL_OK;
}

/* Succeeds also if the trace ends it early. */
static keel_status run_trial(verifier *v, trial *t, watcher watch, keel_error *error) {
    job *j = &v->job;
    v->options.device = t->device.text;
    j->watch = watch;
    TRY(job_start_over(j, error));
    TRY(job_plan(j, error));
    TRY(job_check_budget(j, error));
    TRY(job_reserve(j, error));
    t->description = store_team(j->net.store)->work[0].device->description;
    keel_status status = take_steps(v, t, error);
    if (v->trace.stopped) return KEEL_OK;
    if (status == KEEL_ENONFINITE)
        report_warning(j->report, "%s; the comparison ends there", error->message);
    else
        TRY(status);
    j->report = &v->quiet; /* the other trials would say the same */
    uint64_t hash;
    TRY(store_fingerprint(j->net.store, &hash, error));
    t->fingerprint = show_hash(hash);
    return KEEL_OK;
}

/* ---- What the user is told ---- */

static const char *pass_name(pass p) {
    if (p == PASS_UPDATE) return "update";
    return p == PASS_FORWARD ? "forward" : "backward";
}

static short_text show_value(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.9g (0x%08" PRIx32 ")", (double)value, bits);
    return shown;
}

/* `d` is NULL if no tensor differs. */
static keel_status print_trials(const verifier *v, const difference *d, keel_error *error) {
    strbuf text = {0};
    for (int i = 0; !d && i < v->count && v->trials[i].fingerprint.text[0]; i++)
        strbuf_format(&text, "%s  %s\n", v->trials[i].fingerprint.text,
                      v->trials[i].description.text);
    if (v->agreeing == v->count)
        strbuf_format(&text, "all %" PRId64 " tensors of %" PRId64 " step%s are the same\n",
                      v->trace.tensors, v->steps, v->steps == 1 ? "" : "s");
    if (d)
        strbuf_format(
            &text,
            "first difference: step %" PRId64 ", %s, element %" PRId64 "\n  %-10s %s\n  %-10s %s\n",
            v->steps, d->label, d->element, v->trials[0].device.text, show_value(d->values[0]).text,
            v->trials[v->agreeing].device.text, show_value(d->values[1]).text);
    return output_text(v->report, &text, error);
}

static json_t *difference_to_json(const verifier *v, const difference *d) {
    // clang-format off
    return json_pack("{s:[ss], s:I, s:s?, s:s, s:I, s:[ss]}",
                     "devices", v->trials[0].device.text, v->trials[v->agreeing].device.text,
                     "step", (json_int_t)v->steps,
                     "layer", d->layer,
                     "pass", pass_name(d->pass),
                     "element", (json_int_t)d->element,
                     "values", show_value(d->values[0]).text, show_value(d->values[1]).text);
    // clang-format on
}

static keel_status conclude(const verifier *v, const difference *d, json_t **result,
                            keel_error *error) {
    json_t *devices = json_array();
    bool failed = false;
    FOR_EACH (const trial, t, v->trials, v->count) {
        const char *fingerprint = t->fingerprint.text[0] ? t->fingerprint.text : NULL;
        failed |= json_array_append_new(devices, json_pack("{s:s, s:s?}", "name", t->device.text,
                                                           "fingerprint", fingerprint)) != 0;
    }
    *result = json_pack("{s:b, s:o, s:o}", "same", v->agreeing == v->count, "devices", devices,
                        "difference", d ? difference_to_json(v, d) : json_null());
    if (!*result || failed) return fail_memory(error);
    return v->options.json ? KEEL_OK : print_trials(v, d, error);
}

/* ---- Comparing ---- */

/* A driver may overlap copies and launches, which it cannot while each launch is watched. */
static bool queues_work(const trial *t) {
    return strcmp(t->device.text, "cpu") != 0 && strcmp(t->device.text, "ref") != 0;
}

static keel_status locate_difference(verifier *v, json_t **result, keel_error *error) {
    const char *first = v->trials[0].device.text, *other = v->trials[v->agreeing].device.text;
    TRY(run_trial(v, &v->trials[0], trace_revisit(&v->trace), error));
    const difference *d = trace_difference(&v->trace);
    if (!d)
        return fail(error, KEEL_ESYSTEM, "%s and %s differ, and so do two runs on %s", first, other,
                    first);
    TRY(conclude(v, d, result, error));
    return fail(error, KEEL_ESYSTEM, "%s and %s differ in step %" PRId64 ": %s", first, other,
                v->steps, d->label);
}

static keel_status verify(verifier *v, json_t **result, keel_error *error) {
    TRY(job_read_recipe(&v->job, error));
    TRY(job_resolve(&v->job, NEEDS_ALL, error));
    if (v->job.recipe.engine == ENGINE_VENDOR)
        return fail(error, KEEL_EINPUT,
                    "`keel verify` compares bits, which the engine `vendor` does not keep; `keel "
                    "train` checks its kernels before the first step\n"
                    "To verify the devices with Keel's own kernels, give --engine own.");
    TRY(choose_devices(v, error));
    TRY(job_load_data(&v->job, NULL, error));
    for (short_text wanted = {0}; v->agreeing < v->count; v->agreeing++) {
        trial *t = &v->trials[v->agreeing];
        bool is_first = v->agreeing == 0;
        TRY(run_trial(v, t, is_first ? trace_record(&v->trace) : trace_compare(&v->trace), error));
        if (v->trace.stopped) return locate_difference(v, result, error);
        if (is_first) wanted = t->fingerprint;
        if (queues_work(t)) TRY(run_trial(v, t, (watcher){0}, error));
        if (strcmp(t->fingerprint.text, wanted.text) == 0) continue;
        TRY(conclude(v, NULL, result, error));
        return fail(error, KEEL_ESYSTEM,
                    "%s ends with other weights, though each kernel is right when it is waited "
                    "for; suspect the driver's copies and their order",
                    t->device.text);
    }
    return conclude(v, NULL, result, error);
}

keel_status verb_verify(const options *o, reporter *report, json_t **result, keel_error *error) {
    verifier v = {.job = {.options = &v.options, .report = report},
                  .options = *o,
                  .report = report,
                  .quiet = reporter_muting(report)};
    keel_status status = verify(&v, result, error);
    job_free(&v.job);
    trace_free(&v.trace);
    return status;
}
