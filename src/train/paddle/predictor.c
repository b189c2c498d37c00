#include "train/paddle/predictor.h"

#include <string.h>

#include "base/file_control.h"
#include "fluid/scope.h"
#include "formats/paddle/sniff.h"
#include "graph/shape.h"
#include "train/weights/weights_file.h"

#define PYTHON_ADVICE "; keel.fluid runs such a model from Python"

/* Each costs a search of the program. */
enum { MOST_FEEDS = 16 };

/* ---- Loading ---- */

static bool is_read(const paddle_program *program, const char *var) {
    for (size_t at = 0; at < program->ops.count; at++) {
        const paddle_slots *slots = &program->ops.items[at]->inputs;
        FOR_EACH (const paddle_slot, s, slots->items, slots->count)
            for (size_t i = 0; i < s->vars.count; i++)
                if (strcmp(s->vars.items[i], var) == 0) return true;
    }
    return false;
}

/* Scripts often list the label among the feeds, though nothing that they keep reads it. */
static keel_status find_input(const paddle_model *m, paddle_var **input, keel_error *error) {
    const char *path = m->files.program;
    *input = NULL;
    if (m->feeds.count > MOST_FEEDS)
        return fail(error, KEEL_EINPUT,
                    "%s takes %zu inputs, and `keel predict` feeds one" PYTHON_ADVICE, path,
                    m->feeds.count);
    for (size_t i = 0; i < m->feeds.count; i++) {
        const char *name = m->feeds.items[i];
        if (!is_read(&m->program, name)) continue;
        if (*input)
            return fail(error, KEEL_EINPUT,
                        "%s takes both %s and %s, and `keel predict` feeds one input" PYTHON_ADVICE,
                        path, (*input)->name, name);
        *input = paddle_find_var(&m->program, name);
    }
    if (!*input || m->fetches.count == 0)
        return fail(error, KEEL_EINPUT,
                    "%s does not mark an input and a result; save_inference_model does that", path);
    if ((*input)->lod_level == 0 && (*input)->shape.rank > 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s takes %s as %s" PYTHON_ADVICE, path, (*input)->name,
                (*input)->lod_level > 0 ? "sequences" : "a single number");
}

/* The memory that is planned is that of the first, blank run, which pictures keep to one sample. So
 * under a budget they go one at a time. */
static int64_t chunk_for(const paddle_predictor *p, size_t features) {
    memory_budget budget = p->options->memory;
    bool is_capped = budget.host > 0 || budget.each_gpu > 0;
    return is_capped && p->described.form.channels > 0 ? 1 : network_chunk_for(features);
}

/* The program is told the pictures' size, which it may have left free. */
static keel_status settle_feed(paddle_predictor *p, paddle_var *input, keel_error *error) {
    picture_form form = p->described.form;
    int64_t *dim = input->shape.dim;
    if (form.channels > 0 && input->shape.rank == 4) {
        dim[form.channels_last ? 1 : 2] = form.size.height;
        dim[form.channels_last ? 2 : 3] = form.size.width;
    }
    int64_t each = shape_span(input->shape, 1, input->shape.rank);
    if (form.channels > 0 && each != (int64_t)image_area(form.size) * form.channels)
        return fail(error, KEEL_EINPUT, "%s takes %s, which a picture of %dx%d cannot be",
                    p->files.program, show_shape(input->shape).text, form.size.width,
                    form.size.height);
    p->batch_is_fixed = dim[0] > 0;
    p->chunk = p->batch_is_fixed ? dim[0] : chunk_for(p, (size_t)each);
    p->feed = (keel_array){
        arena_text(&p->memory, input->name), KEEL_FLOAT32, input->shape,
        .data = arena_array(&p->memory, (size_t)p->chunk, (size_t)each * sizeof(float))};
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status set_parameter(keel_scope *scope, const paddle_tensor *t, keel_error *error) {
    keel_array value = {t->name, (keel_dtype)t->element, t->shape, .data = (void *)t->data};
    if (t->element == PADDLE_FP32 || t->element == PADDLE_INT32 || t->element == PADDLE_INT64)
        return keel_scope_set(scope, value, error);
    arena scratch = {0};
    value.dtype = KEEL_FLOAT32;
    value.data = ARENA_NEW(&scratch, float, paddle_tensor_count(t));
    if (value.data) paddle_tensor_floats(t, value.data);
    keel_status status = value.data ? keel_scope_set(scope, value, error) : fail_memory(error);
    arena_free(&scratch);
    return status;
}

static keel_status load(paddle_predictor *p, paddle_model *m, double threshold, reporter *report,
                        keel_error *error) {
    paddle_var *input = NULL;
    TRY(paddle_model_find(&p->memory, p->options->run, &p->files, error));
    TRY(paddle_model_load(m, p->files, error));
    TRY(find_input(m, &input, error));
    if (m->fetches.count > 1)
        report_notice(report, "%s has %zu results; using the first, %s", p->files.program,
                      m->fetches.count, m->fetches.items[0]);
    TRY(paddle_schema_begin(&p->described, p->options, m, input, error));
    TRY(settle_feed(p, input, error));
    p->answer = paddle_answer_of(&p->memory, &m->program, m->fetches.items[0], threshold);
    const char *json = note_from_json(&m->program.memory, paddle_program_to_json(&m->program));
    if (!json || p->memory.failed) return fail_memory(error);
    p->json_bytes = strlen(json);
    TRY(keel_program_create(json, &p->program, error));
    TRY(keel_scope_create(&p->scope, error));
    for (size_t i = 0; i < m->parameters.count; i++)
        TRY(set_parameter(p->scope, &m->parameters.items[i], error));
    return KEEL_OK;
}

/* ---- Running ---- */

static keel_status run(paddle_predictor *p, int64_t count, keel_array *fetches, size_t fetch_count,
                       keel_error *error) {
    const options *o = p->options;
    keel_scope_options settings = {.store = {.device = o->device, .threads = (int)o->threads}};
    p->feed.shape.dim[0] = p->batch_is_fixed ? p->chunk : count;
    keel_status status =
        keel_scope_run(p->scope, p->program, settings, &p->feed, 1, fetches, fetch_count, error);
    if (status == KEEL_EINPUT) error_prepend(error, "%s: ", p->files.program);
    if (status != KEEL_OK || fetches[0].dtype == KEEL_FLOAT32) return status;
    return fail(error, KEEL_EINPUT, "%s gives %s values, and not scores" PYTHON_ADVICE,
                p->files.program, paddle_type_name((paddle_type)fetches[0].dtype));
}

static void set_up_task(paddle_predictor *p) {
    p->reading = p->described.schema;
    p->setup = (task_setup){.schema = &p->reading, .nms.keep = (size_t)p->answer.most_boxes};
    if (p->reading.task != DATA_TASK_SEGMENT) return;
    p->map = (image_preparation){.size = p->answer.map};
    p->reading.photo = &p->map;
}

keel_status paddle_predictor_open(paddle_predictor *p, const options *o, double threshold,
                                  reporter *report, keel_error *error) {
    paddle_model m = {0};
    p->options = o;
    keel_status status = load(p, &m, threshold, report, error);
    p->loading_bytes = 2 * m.program.memory.bytes;
    paddle_model_free(&m);
    if (status != KEEL_OK) return status;

    keel_array fetches[] = {{.name = p->answer.var}, {.name = p->answer.scores}};
    size_t count = p->answer.scores ? 2 : 1;
    TRY(run(p, p->described.form.channels > 0 ? 1 : p->chunk, fetches, count, error));
    if (!p->scope->store)
        return fail(error, KEEL_EINPUT, "%s computes nothing from its input", p->files.program);
    image_size photo = p->described.schema.photo ? p->described.form.size : (image_size){0};
    if (paddle_answer_settle(&p->answer, fetches[count - 1].shape, p->feed.shape.dim[0], photo,
                             error) != KEEL_OK) {
        error_prepend(error, "%s ", p->files.program);
        error_append(error, PYTHON_ADVICE);
        return KEEL_EINPUT;
    }
    TRY(paddle_schema_finish(&p->described, o, &p->answer, report, error));
    set_up_task(p);
    return KEEL_OK;
}

keel_status paddle_predictor_reserve(paddle_predictor *p, uint64_t stream_bytes,
                                     keel_error *error) {
    size_t features = schema_features(&p->described.schema);
    p->features = arena_array(&p->memory, (size_t)p->chunk, features * sizeof(float));
    p->outputs = arena_array(&p->memory, (size_t)p->chunk, p->answer.output_count * sizeof(float));
    if (p->memory.failed) return fail_memory(error);
    /* The scope holds a copy of a run's feed and of its result. */
    uint64_t bytes = stream_bytes + p->loading_bytes + 2 * p->memory.bytes;
    p->plan = plan_memory_around(p->scope->store, bytes, p->json_bytes);
    TRY(memory_plan_fit(&p->plan, p->options->memory, error));
    return memory_plan_check(&p->plan, error);
}

/* As Pillow makes grey of colours. */
static float grey_of(const float *pixel, channel_order order) {
    bool red_first = order == CHANNELS_RGB;
    return 0.299F * pixel[red_first ? 0 : 2] + 0.587F * pixel[1] +
           0.114F * pixel[red_first ? 2 : 0];
}

/* Pictures come as [H, W, C]. */
static void lay_out(const paddle_schema *s, const float *features, float *fed) {
    size_t pixels = image_area(s->form.size), channels = (size_t)s->form.channels;
    if (s->schema.photo && channels == 1)
        for (size_t i = 0; i < pixels; i++)
            fed[i] = grey_of(features + i * IMAGE_CHANNELS, s->schema.photo->order);
    else if (channels == 0 || s->form.channels_last)
        memcpy(fed, features, schema_features(&s->schema) * sizeof *fed);
    else
        for (size_t i = 0; i < pixels * channels; i++)
            fed[i % channels * pixels + i / channels] = features[i];
}

keel_status paddle_predictor_infer(paddle_predictor *p, int64_t count, keel_error *error) {
    const paddle_schema *s = &p->described;
    size_t features = schema_features(&s->schema);
    size_t fed = (size_t)shape_span(p->feed.shape, 1, p->feed.shape.rank);
    for (size_t i = 0; i < (size_t)count; i++)
        lay_out(s, p->features + i * features, (float *)p->feed.data + i * fed);
    keel_array value = {.name = p->answer.var};
    TRY(run(p, count, &value, 1, error));
    if (!paddle_answer_fits(&p->answer, &value, p->feed.shape.dim[0]))
        return fail(error, KEEL_EINPUT, "%s does not give one answer for each sample" PYTHON_ADVICE,
                    p->files.program);
    for (int64_t i = 0; i < count; i++)
        paddle_answer_read(&p->answer, &value, i, s->form.size,
                           p->outputs + (size_t)i * p->answer.output_count);
    return KEEL_OK;
}

bool paddle_predictor_reads(const paddle_predictor *p, const char *path) {
    const char *notes = p->described.notes, *classes = p->described.said.data.classes;
    return paths_are_same(p->files.program, path) || paddle_sniff(path) == CONTENT_TENSORS ||
           (notes && paths_are_same(notes, path)) || (classes && paths_are_same(classes, path));
}

void paddle_predictor_close(paddle_predictor *p) {
    if (p->scope) keel_scope_destroy(p->scope);
    if (p->program) keel_program_destroy(p->program);
    paddle_schema_free(&p->described);
    arena_free(&p->memory);
    *p = (paddle_predictor){0};
}
