#include "train/report/run_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/machine.h"
#include "train/loop/stopping.h"
#include "train/report/event_file.h"
#include "train/report/findings_html.h"
#include "train/report/gallery.h"
#include "train/report/metrics_file.h"
#include "train/report/page.h"

#define PAGE_FILE "report.html"
#define METRICS_FILE "metrics.csv"
#define EVENT_FILE "events.out.tfevents.keel"

/* Between checks nothing else is written, and a page could cost more than a tiny epoch. */
static const double least_seconds_between_pages = 0.1;

struct run_report {
    const job *job;
    const progress *done;
    const char *folder, *page_path;
    metrics_file metrics;
    event_file events;
    curve curves[MEASURES];
    int64_t epochs_recorded;
    strbuf top, findings, bottom;
    double page_written_at;
    arena memory;
};

/* A text that grows may take twice its length. */
uint64_t run_report_bytes(const dataset *data) {
    const data_schema *schema = &data->schema;
    uint64_t texts = 2 * (uint64_t)PAGE_HALF_BYTES, others = sizeof(run_report);
    if (data->val.count > 0) {
        texts += findings_bytes(schema);
        others += mistakes_bytes(schema) + gallery_working_bytes(schema);
    }
    return 2 * texts + others;
}

keel_status run_report_check_unused(run_folder *folder, keel_error *error) {
    static const char *const names[] = {PAGE_FILE, METRICS_FILE, EVENT_FILE};
    for (size_t i = 0; folder->path && i < COUNT(names); i++) {
        const char *path;
        TRY(run_folder_file(folder, names[i], &path, error));
        if (path_kind_of(path) != PATH_MISSING)
            return fail(error, KEEL_EINPUT,
                        "a run would replace %s; move it, or choose another --out", path);
    }
    return KEEL_OK;
}

/* ---- The page ---- */

static keel_status write_parts(const run_report *r, atomic_file *file, keel_error *error) {
    const strbuf *parts[] = {&r->top, &r->findings, &r->bottom};
    for (size_t i = 0; i < COUNT(parts); i++)
        TRY(atomic_file_write(file, parts[i]->data, parts[i]->length, error));
    return KEEL_OK;
}

/* Only a command's last page waits for the disk: after a loss of power, a resume makes another. */
static keel_status write_page(run_report *r, page_ending end, keel_error *error) {
    strbuf_clear(&r->top);
    write_page_top(&r->top, r->job, r->folder, r->done, r->curves, end);
    if (r->top.failed) return fail_memory(error);
    atomic_file file;
    TRY(atomic_file_begin(&file, r->page_path, error));
    file.skips_sync = !end.fingerprint && !end.message;
    keel_status status = write_parts(r, &file, error);
    if (status == KEEL_OK)
        status = atomic_file_commit(&file, error);
    else
        atomic_file_abandon(&file);
    r->page_written_at = machine_seconds();
    return status;
}

const char *run_report_page_path(const run_report *r) {
    return r->page_path;
}

keel_status run_report_add_findings(run_report *r, const scores *result, keel_error *error) {
    return findings_write(&r->findings, &r->job->net, result, r->done->steps,
                          job_steps_per_epoch(r->job), error);
}

keel_status run_report_save(run_report *r, keel_error *error) {
    TRY(metrics_file_sync(&r->metrics, error));
    return write_page(r, (page_ending){0}, error);
}

keel_status run_report_conclude(run_report *r, const char *fingerprint, keel_error *error) {
    TRY(event_file_sync(&r->events, error));
    return write_page(r, (page_ending){.fingerprint = fingerprint}, error);
}

void run_report_note_failure(run_report *r, keel_status status, const char *message) {
    (void)write_page(r, (page_ending){.message = message, .was_stopped = status == KEEL_ESTOPPED},
                     NULL);
}

/* ---- Epochs ---- */

/* Takes one that metrics.csv has. */
static keel_status follow_epoch(void *report, const epoch_record *record, keel_error *error) {
    run_report *r = report;
    for (measure m = 0; m < MEASURES; m++)
        curve_add(&r->curves[m], (curve_point){(double)record->epoch, record->values[m]});
    r->epochs_recorded++;
    return event_file_add(&r->events, record, error);
}

static epoch_record record_of(const job *j, const progress *done) {
    const task_training *t = &j->net.task->training;
    bool is_validated = done->val.samples > 0 && is_check(&j->recipe, done->epochs);
    double rate = schedule_rate(&j->recipe.schedule, done->steps - 1, job_steps_per_epoch(j));
    return (epoch_record){
        done->epochs,
        done->steps,
        {[MEASURE_RATE] = rate,
         [MEASURE_TRAIN_LOSS] = mean_loss(done->train),
         [MEASURE_TRAIN_METRIC] = t->metric ? t->metric(&j->data->schema, done->train) : NAN,
         [MEASURE_VAL_LOSS] = is_validated ? done->val.loss : NAN,
         [MEASURE_VAL_METRIC] = is_validated ? done->val.metric : NAN}};
}

keel_status run_report_add_epoch(run_report *r, keel_error *error) {
    epoch_record record = record_of(r->job, r->done);
    TRY(metrics_file_add(&r->metrics, &record, error));
    TRY(follow_epoch(r, &record, error));
    bool is_due = machine_seconds() - r->page_written_at >= least_seconds_between_pages;
    if (!is_due || is_check(&r->job->recipe, record.epoch)) return KEEL_OK;
    return write_page(r, (page_ending){0}, error);
}

/* ---- Opening and closing ---- */

static keel_status recall_epochs(run_report *r, keel_error *error) {
    int64_t epochs = r->done->epochs;
    TRY(event_file_open(&r->events, error));
    TRY(metrics_file_open(&r->metrics, epochs, follow_epoch, r, error));
    if (r->epochs_recorded < epochs)
        report_warning(r->job->report,
                       "%s has %" PRId64 " of the run's %" PRId64
                       " epochs so far; the curves go without the others",
                       r->metrics.path, r->epochs_recorded, epochs);
    return event_file_cut(&r->events, error);
}

static keel_status begin(run_report *r, keel_error *error) {
    const job *j = r->job;
    const char *recipe_path = path_join(&r->memory, r->folder, RUN_RECIPE);
    r->page_path = path_join(&r->memory, r->folder, PAGE_FILE);
    r->metrics =
        (metrics_file){.task = j->net.task, .path = path_join(&r->memory, r->folder, METRICS_FILE)};
    r->events =
        (event_file){.task = j->net.task, .path = path_join(&r->memory, r->folder, EVENT_FILE)};
    if (r->memory.failed) return fail_memory(error);
    TRY(recall_epochs(r, error));
    TRY(findings_recover(&r->findings, r->page_path, &j->data->schema, r->done->steps, error));
    TRY(write_page_bottom(&r->bottom, j, recipe_path, error));
    return write_page(r, (page_ending){0}, error);
}

keel_status run_report_open(const job *j, const run_folder *folder, const progress *done,
                            run_report **opened, keel_error *error) {
    run_report *r = calloc(1, sizeof *r);
    if (!r) return fail_memory(error);
    r->job = j;
    r->done = done;
    r->folder = folder->path;
    keel_status status = begin(r, error);
    if (status == KEEL_OK)
        *opened = r;
    else
        run_report_close(r);
    return status;
}

void run_report_close(run_report *r) {
    if (!r) return;
    metrics_file_close(&r->metrics);
    event_file_close(&r->events);
    strbuf_free(&r->top);
    strbuf_free(&r->findings);
    strbuf_free(&r->bottom);
    arena_free(&r->memory);
    free(r);
}
