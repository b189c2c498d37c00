#include <inttypes.h>
#include <string.h>

#include "base/file_control.h"
#include "base/machine.h"
#include "data/inputs.h"
#include "train/records.h"
#include "train/trained.h"
#include "train/verbs.h"

typedef struct predictor {
    const options *options;
    reporter *report;
    trained model;
    input_request request;
    input_stream *stream;
    record_writer writer;
    arena memory;
    void *reader;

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
        if (!r->problem)
            r->answer =
                n->task->prediction.read(p->reader, network_outputs_of(n, i), (image_size){0});
        emit(p, r);
    }
    p->waiting_count = 0;
    arena_free(&p->texts);
    return deliver(p, error);
}

/* Fills the chunk, unless the inputs end first. */
static keel_status read_chunk(predictor *p, bool *ended, keel_error *error) {
    network *n = &p->model.net;
    size_t features = schema_features(n->setup.schema);
    while (p->waiting_count < n->chunk) {
        input_record next;
        TRY(inputs_next(p->stream, n->features + (size_t)p->waiting_count * features, &next,
                        error));
        *ended = next.end;
        if (next.end) break;
        p->waiting[p->waiting_count++] = (record){
            .input = arena_text(&p->texts, next.path),
            .line = next.line,
            .kept = p->writer.keep && next.line > 0 ? arena_text(&p->texts, next.kept) : NULL,
            .problem = next.problem ? arena_text(&p->texts, next.problem) : NULL};
        if (p->texts.failed) return fail_memory(error);
    }
    return KEEL_OK;
}

static keel_status refuse_to_overwrite(const predictor *p, keel_error *error) {
    const char *out = p->options->out;
    if (!out || path_kind_of(out) != PATH_FILE) return KEEL_OK;
    bool is_read = paths_are_same(p->model.file.tensors.path, out);
    if (!is_read) TRY(inputs_include(&p->request, out, &is_read, error));
    if (!is_read) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "--out would overwrite %s, which this command reads", out);
}

static keel_status prepare(predictor *p, keel_error *error) {
    const options *o = p->options;
    const data_schema *schema = &p->model.file.schema;
    TRY(trained_open(&p->model, o, p->report, error));
    p->request = (input_request){.paths = o->inputs.items,
                                 .path_count = o->inputs.count,
                                 .schema = schema,
                                 .spelling = o->spelling,
                                 .keep = o->keep,
                                 .threads = (int)o->threads};
    TRY(refuse_to_overwrite(p, error));
    if (o->top > 1 && schema->class_count == 0)
        return fail(error, KEEL_EINPUT, "--top ranks classes, and a regression has none");
    TRY(trained_build(&p->model, o, p->report, error));
    TRY(network_plan_streaming(&p->model.net, inputs_bytes(&p->request), error));
    TRY(trained_load(&p->model, o, error));
    TRY(records_open(&p->writer, schema, o, p->report, error));
    p->request.output = p->writer.file.partial;
    p->reader = p->model.net.task->prediction.create(&p->memory, &p->model.net.setup,
                                                     (size_t)max_i64(o->top, 1));
    p->waiting = ARENA_NEW(&p->memory, record, (size_t)p->model.net.chunk);
    if (p->memory.failed) return fail_memory(error);
    return inputs_open(&p->request, p->report, &p->stream, error);
}

static keel_status predict(predictor *p, keel_error *error) {
    TRY(prepare(p, error));
    p->start = machine_seconds();
    for (bool ended = false; !ended;) {
        TRY(read_chunk(p, &ended, error));
        TRY(predict_waiting(p, error));
    }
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
    if (p.stream) inputs_close(p.stream);
    records_close(&p.writer);
    trained_close(&p.model);
    strbuf_free(&p.first_failure);
    arena_free(&p.texts);
    arena_free(&p.memory);
    return status;
}
