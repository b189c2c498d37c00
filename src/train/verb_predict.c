#include <inttypes.h>
#include <string.h>

#include "base/file_control.h"
#include "base/machine.h"
#include "data/idx.h"
#include "data/stream.h"
#include "train/input_walk.h"
#include "train/records.h"
#include "train/trained.h"
#include "train/verbs.h"

typedef struct predictor {
    const options *options;
    reporter *report;
    trained model;
    record_writer writer;
    arena memory;
    prediction_field *fields;
    const char *argument; /* the file or folder that is being walked */

    /* The inputs whose features wait in the network's chunk, and their texts. */
    record *waiting;
    int64_t waiting_count;
    arena texts;

    int64_t inputs, failures;
    strbuf first_failure;
    double start;
} predictor;

static void emit(predictor *p, const record *r) {
    records_add(&p->writer, r);
    p->inputs++;
    if (!r->problem || p->failures++ > 0) return;
    if (r->line > 0)
        strbuf_format(&p->first_failure, "%s:%" PRId64 ": ", r->input, r->line);
    else if (!strstr(r->problem, r->input))
        strbuf_format(&p->first_failure, "%s: ", r->input);
    strbuf_format(&p->first_failure, "%s", r->problem);
}

static keel_status deliver(predictor *p, keel_error *error) {
    TRY(records_flush(&p->writer, error));
    double seconds = machine_seconds() - p->start;
    report_event(p->report,
                 &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                               .text = "predicting",
                               .done = p->inputs,
                               .per_second = seconds > 0 ? (double)p->inputs / seconds : 0,
                               .seconds_left = -1});
    return p->report->stop_wanted ? fail(error, KEEL_ESTOPPED, "stopped") : KEEL_OK;
}

static keel_status predict_waiting(predictor *p, keel_error *error) {
    network *n = &p->model.net;
    if (p->waiting_count == 0) return KEEL_OK;
    TRY(network_infer(n, p->waiting_count, error));
    for (int64_t i = 0; i < p->waiting_count; i++) {
        record *r = &p->waiting[i];
        if (!r->problem && !network_outputs_are_finite(n, i))
            r->problem = "the network's output is not finite; is a value far out of range?";
        if (!r->problem) {
            n->task->predict(n->schema, network_outputs_of(n, i), p->fields, p->writer.field_count);
            r->fields = p->fields;
        }
        emit(p, r);
    }
    p->waiting_count = 0;
    arena_free(&p->texts);
    return deliver(p, error);
}

/* Fills the chunk, unless the file ends first. */
static keel_status read_chunk(predictor *p, sample_stream *stream, const char *path, bool *ended,
                              keel_error *error) {
    network *n = &p->model.net;
    size_t features = schema_features(n->schema);
    while (p->waiting_count < n->chunk) {
        stream_record next;
        TRY(stream_next(stream, n->features + (size_t)p->waiting_count * features, &next, error));
        *ended = next.end;
        if (next.end) break;
        p->waiting[p->waiting_count++] =
            (record){.input = path,
                     .line = next.line,
                     .kept = p->writer.keep ? arena_text(&p->texts, next.kept) : NULL,
                     .problem = next.problem ? arena_text(&p->texts, next.problem) : NULL};
        if (p->texts.failed) return fail_memory(error);
    }
    return KEEL_OK;
}

static keel_status emit_problem(predictor *p, const char *path, const char *problem,
                                keel_error *error) {
    emit(p, &(record){.input = path, .problem = problem});
    return deliver(p, error);
}

/* A file that cannot be read, or no further, is one bad input: the job goes on. */
static keel_status predict_file(predictor *p, const char *path, keel_error *error) {
    const options *o = p->options;
    keel_error fault;
    sample_stream *stream = NULL;
    keel_status status = KEEL_OK, reading = stream_open(path, p->model.net.schema, o->spelling,
                                                        p->writer.keep, p->report, &stream, &fault);
    for (bool ended = false; !ended && reading == KEEL_OK && status == KEEL_OK;) {
        reading = read_chunk(p, stream, path, &ended, &fault);
        if (reading != KEEL_EMEMORY) status = predict_waiting(p, error);
    }
    stream_close(stream);
    if (status != KEEL_OK || reading == KEEL_OK) return status;
    if (reading != KEEL_EINPUT && reading != KEEL_ESYSTEM)
        return fail(error, reading, "%s", fault.message);
    return emit_problem(p, path, fault.message, error);
}

static keel_status predict_input(void *context, const char *path, const char *problem,
                                 keel_error *error) {
    predictor *p = context;
    if (problem) return emit_problem(p, path, problem, error);
    const char *being_written = p->writer.file.partial;
    if (being_written && paths_are_same(path, being_written)) return KEEL_OK;
    bool was_found = strcmp(path, p->argument) != 0;
    if (was_found && p->model.net.schema->channels && idx_is_named_labels(path)) return KEEL_OK;
    return predict_file(p, path, error);
}

static keel_status refuse_to_overwrite(void *context, const char *path, const char *problem,
                                       keel_error *error) {
    const predictor *p = context;
    if (problem || !paths_are_same(path, p->options->out)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "--out would overwrite %s, which this command reads", path);
}

static keel_status walk_arguments(predictor *p, input_visitor visit, keel_error *error) {
    const options *o = p->options;
    for (size_t i = 0; i < o->inputs.count; i++) {
        p->argument = o->inputs.items[i];
        TRY(walk_inputs(p->argument, visit, p, error));
    }
    return KEEL_OK;
}

static keel_status prepare(predictor *p, keel_error *error) {
    const options *o = p->options;
    TRY(trained_open(&p->model, o, p->report, error));
    if (o->out && path_kind_of(o->out) == PATH_FILE) {
        TRY(refuse_to_overwrite(p, p->model.file.tensors.path, NULL, error));
        TRY(walk_arguments(p, refuse_to_overwrite, error));
    }
    if (o->top > 1 && p->model.file.schema.class_count == 0)
        return fail(error, KEEL_EINPUT, "--top ranks classes, and a regression has none");
    TRY(trained_load(&p->model, o, NULL, error));
    TRY(records_open(&p->writer, &p->model.file.schema, o, p->report, error));
    p->fields = ARENA_NEW(&p->memory, prediction_field, p->writer.field_count);
    p->waiting = ARENA_NEW(&p->memory, record, (size_t)p->model.net.chunk);
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status predict(predictor *p, keel_error *error) {
    TRY(prepare(p, error));
    p->start = machine_seconds();
    TRY(walk_arguments(p, predict_input, error));
    TRY(records_finish(&p->writer, error));
    if (p->failures == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%" PRId64 " of %" PRId64 " inputs got an error record; the first is\n%s",
                p->failures, p->inputs, strbuf_text(&p->first_failure));
}

keel_status verb_predict(const options *o, reporter *report, json_t **result, keel_error *error) {
    (void)result;
    predictor p = {.options = o, .report = report};
    keel_status status = predict(&p, error);
    records_close(&p.writer);
    trained_close(&p.model);
    strbuf_free(&p.first_failure);
    arena_free(&p.texts);
    arena_free(&p.memory);
    return status;
}
