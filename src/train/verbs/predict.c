#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/file_control.h"
#include "base/machine.h"
#include "data/inputs.h"
#include "data/photo/names.h"
#include "image/decode.h"
#include "image/png_save.h"
#include "train/job/trained.h"
#include "train/paddle/predictor.h"
#include "train/verbs/picture_folder.h"
#include "train/verbs/records.h"
#include "train/verbs/verbs.h"
#include "train/weights/weights_source.h"

/* What either kind of model offers, once it is loaded. */
typedef struct inference {
    const task_setup *setup;
    const memory_plan *plan;
    int64_t chunk;
    float *features;
    const float *outputs;
    size_t output_count; /* of one sample */
} inference;

typedef struct predictor {
    const options *options;
    reporter *report;
    bool is_paddle; /* which of the next two is open */
    trained model;
    paddle_predictor paddle;
    inference net;
    input_request request;
    input_stream *stream;
    record_writer writer;
    arena memory;
    const task_prediction *task;
    void *reader;
    const char *folder; /* for pictures; NULL if there are none */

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

/* The most that answer() holds for a photo. */
static uint64_t picture_bytes(const predictor *p, const input_record *input) {
    image_size size = input->facts.size;
    uint64_t mask = 0;
    if (p->task->save_mask)
        mask = image_area(size) * sizeof(mask_value) + png_save_mask_bytes(size);
    if (!p->options->draw) return mask;
    uint64_t reading = input->file_bytes + input->facts.decoder_bytes;
    uint64_t saving = mask > 0 ? mask : png_save_bytes(size);
    return image_bytes(size) + (reading > saving ? reading : saving);
}

static keel_status save_pictures(predictor *p, record *r, image *photo, keel_error *error) {
    static const char *const suffixes[PICTURE_KINDS] = {".png", ".drawn.png"};
    for (size_t i = 0; i < PICTURE_KINDS; i++)
        if (p->writer.has_pictures[i])
            r->pictures[i] =
                picture_folder_path(&p->texts, p->folder, r->input, suffixes[i], p->inputs + 1);
    if (p->texts.failed) return fail_memory(error);
    const char *mask = r->pictures[PICTURE_MASK], *drawing = r->pictures[PICTURE_DRAWING];
    if (mask) TRY(p->task->save_mask(p->reader, mask, error));
    if (!drawing) return KEEL_OK;
    TRY(p->task->draw(p->reader, photo, error));
    return png_save(photo, drawing, error);
}

/* The network got a small copy, so a drawing needs the photo again. By now it may have changed. */
static keel_status reread_photo(predictor *p, record *r, image *photo, keel_error *error) {
    keel_error fault;
    keel_status status = image_load(r->input, photo, &fault);
    if (status == KEEL_EMEMORY) return fail(error, status, "%s", fault.message);
    if (status != KEEL_OK)
        r->problem = arena_text(&p->texts, fault.message);
    else if (photo->size.width != r->size.width || photo->size.height != r->size.height)
        r->problem = "the photo changed while it was being read";
    return p->texts.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status answer(predictor *p, record *r, const float *outputs, keel_error *error) {
    image photo = {0};
    keel_status status = p->options->draw ? reread_photo(p, r, &photo, error) : KEEL_OK;
    if (status == KEEL_OK && !r->problem) {
        r->answer = p->task->read(p->reader, outputs, r->size);
        status = save_pictures(p, r, &photo, error);
    }
    image_destroy(&photo);
    return status;
}

static bool all_finite(const float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

static keel_status predict_waiting(predictor *p, keel_error *error) {
    if (p->waiting_count == 0) return KEEL_OK;
    TRY(p->is_paddle ? paddle_predictor_infer(&p->paddle, p->waiting_count, error)
                     : network_infer(&p->model.net, p->waiting_count, error));
    if (p->folder) TRY(inputs_rest(p->stream, error));
    for (int64_t i = 0; i < p->waiting_count; i++) {
        record *r = &p->waiting[i];
        const float *outputs = p->net.outputs + (size_t)i * p->net.output_count;
        if (!r->problem && !all_finite(outputs, p->net.output_count))
            r->problem = "the network's output is not finite; is a value far out of range?";
        if (!r->problem) TRY(answer(p, r, outputs, error));
        emit(p, r);
    }
    p->waiting_count = 0;
    arena_free(&p->texts);
    return deliver(p, error);
}

/* NULL if it has none, or when memory runs out. */
static const char *problem_of(predictor *p, const input_record *input) {
    uint64_t bytes = picture_bytes(p, input), limit = inputs_photo_limit(&p->request);
    if (bytes < input->reading_bytes) bytes = input->reading_bytes;
    if (bytes <= limit) return input->problem ? arena_text(&p->texts, input->problem) : NULL;
    const memory_plan *plan = p->net.plan;
    return arena_format(
        &p->texts, "%s takes %s or more, and %s leaves %s for a photo; it needs at least %s",
        input->path, show_bytes(bytes).text, plan->limit.is_budget ? "--memory" : "the free memory",
        show_bytes(limit).text, memory_plan_option_leaving(plan, inputs_spare_for(bytes)).text);
}

/* Fills the chunk, unless the inputs end first. */
static keel_status read_chunk(predictor *p, bool *ended, keel_error *error) {
    const inference *n = &p->net;
    size_t features = schema_features(p->request.schema);
    while (p->waiting_count < n->chunk) {
        input_record next;
        TRY(inputs_next(p->stream, n->features + (size_t)p->waiting_count * features, &next,
                        error));
        *ended = next.end;
        if (next.end) break;
        p->waiting[p->waiting_count++] = (record){
            .input = arena_text(&p->texts, next.path),
            .line = next.line,
            .size = next.facts.size,
            .kept = p->writer.keep && next.line > 0 ? arena_text(&p->texts, next.kept) : NULL,
            .problem = problem_of(p, &next)};
        if (p->texts.failed) return fail_memory(error);
    }
    return KEEL_OK;
}

static keel_status refuse_to_overwrite(const predictor *p, keel_error *error) {
    const char *out = p->options->out;
    if (!out || path_kind_of(out) != PATH_FILE) return KEEL_OK;
    bool is_read = p->is_paddle ? paddle_predictor_reads(&p->paddle, out)
                                : paths_are_same(p->model.file.tensors.path, out);
    if (!is_read) TRY(inputs_include(&p->request, out, &is_read, error));
    if (is_read)
        return fail(error, KEEL_EINPUT, "--out would overwrite %s, which this command reads", out);
    /* A list may name it, and one in a pipe cannot be read twice to find out. */
    if (holds_picture(out))
        return fail(error, KEEL_EINPUT, "--out would overwrite the picture %s", out);
    return KEEL_OK;
}

static keel_status check_options(const options *o, const data_schema *schema, keel_error *error) {
    const task *t = task_for(schema);
    if (o->top > 1 && schema->class_count == 0)
        return fail(error, KEEL_EINPUT, "--top ranks classes, and a regression has none");
    const char *idle = NULL;
    if (o->top > 1 && task_marks_photos(schema->task)) idle = "--top is for classification";
    if (o->threshold > 0 && !t->prediction.list_name) idle = "--threshold is for detection";
    if (o->draw && !t->prediction.draw) idle = "--draw is for boxes and masks";
    if (idle) return fail(error, KEEL_EINPUT, "%s, and %s is for %s", idle, o->run, t->name);
    return KEEL_OK;
}

static keel_status check_outputs(predictor *p, keel_error *error) {
    const options *o = p->options;
    if (!p->task->save_mask && !o->draw) return refuse_to_overwrite(p, error);
    p->folder = o->out;
    if (p->folder) return picture_folder_check(p->folder, o->inputs, error);
    return fail(error, KEEL_EINPUT, "the %s need a folder: add --out DIR",
                p->task->save_mask ? "masks" : "drawings");
}

static double threshold_of(const options *o) {
    return o->threshold > 0 ? o->threshold : USUAL_THRESHOLD;
}

static keel_status open_model(predictor *p, const data_schema **schema, keel_error *error) {
    const options *o = p->options;
    TRY(means_paddle(o->run, &p->is_paddle, error));
    *schema = p->is_paddle ? &p->paddle.described.schema : &p->model.file.schema;
    if (p->is_paddle)
        return paddle_predictor_open(&p->paddle, o, threshold_of(o), p->report, error);
    TRY(trained_open(&p->model, o, p->report, error));
    return refuse_guess_options(o, o->run, error);
}

static uint64_t stream_bytes(const predictor *p, const task_setup *setup, size_t top) {
    return inputs_bytes(&p->request) + p->task->bytes(setup, top);
}

static keel_status load_own(predictor *p, size_t top, keel_error *error) {
    network *n = &p->model.net;
    TRY(trained_build(&p->model, p->options, p->report, error));
    n->setup.nms.threshold = (float)threshold_of(p->options);
    TRY(network_plan_streaming(n, stream_bytes(p, &n->setup, top), error));
    TRY(trained_load(&p->model, p->options, error));
    p->net = (inference){&n->setup,   &p->model.plan, n->chunk,
                         n->features, n->outputs,     sample_elements(n->output)};
    return KEEL_OK;
}

static keel_status load_paddle(predictor *p, size_t top, keel_error *error) {
    paddle_predictor *m = &p->paddle;
    TRY(paddle_predictor_reserve(m, stream_bytes(p, &m->setup, top), error));
    p->net =
        (inference){&m->setup, &m->plan, m->chunk, m->features, m->outputs, m->answer.output_count};
    return KEEL_OK;
}

static keel_status load_network(predictor *p, keel_error *error) {
    size_t top = (size_t)max_i64(p->options->top, 1);
    TRY(p->is_paddle ? load_paddle(p, top, error) : load_own(p, top, error));
    const memory_plan *plan = p->net.plan;
    if (plan->limit.bytes > plan->total) p->request.spare = plan->limit.bytes - plan->total;
    p->reader = p->task->create(&p->memory, p->net.setup, top);
    p->waiting = ARENA_NEW(&p->memory, record, (size_t)p->net.chunk);
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status prepare(predictor *p, keel_error *error) {
    const options *o = p->options;
    const data_schema *schema = NULL;
    TRY(open_model(p, &schema, error));
    p->request = (input_request){.paths = o->inputs.items,
                                 .path_count = o->inputs.count,
                                 .root = o->root,
                                 .schema = schema,
                                 .spelling = o->spelling,
                                 .keep = o->keep,
                                 .threads = (int)o->threads};
    p->task = &task_for(schema)->prediction;
    TRY(check_options(o, schema, error));
    TRY(check_outputs(p, error));
    TRY(load_network(p, error));
    if (p->folder) TRY(folder_make(p->folder, NULL, error));
    TRY(records_open(&p->writer, schema, o, p->report, error));
    p->request.output = p->writer.file.partial;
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
    paddle_predictor_close(&p.paddle);
    strbuf_free(&p.first_failure);
    arena_free(&p.texts);
    arena_free(&p.memory);
    return status;
}
