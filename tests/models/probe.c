/* Computes what the command never shows, for tests/e2e/test_models_follow_pytorch.py:
 *
 *     model_probe MODEL CASE WHAT OUT [RELUS]
 *
 * MODEL is a built-in model or a YAML list of layers. CASE is a safetensors file with its weights,
 * and with "input", "labels" and "logits", of which the last only gives the number of classes.
 * WHAT is `logits`, which go to OUT as bare floats, or `frozen` or `training`, for how batch norm
 * gets its statistics: OUT is then a store after one step, whose velocities are the gradients.
 * The outputs of that step's ReLUs go to RELUS, as bare floats in the graph's order. */
#include <string.h>

#include "graph/graph.h"
#include "models/builtin.h"
#include "ops/ops.h"
#include "train/weights/state_file.h"

static const float smoothing = 0.1F;

typedef struct probe {
    arena memory;
    safetensors file;
    keel_graph *graph;
    keel_store *store;
    keel_run *run;
    keel_tensor *logits, *loss;
    keel_feed feeds[2];
    int64_t samples, classes;
} probe;

static keel_status describe(probe *p, const char *text, model *m, keel_error *error) {
    setting_reader r = {.memory = &p->memory};
    setting list;
    if (builtin_find(text))
        builtin_describe(&r, builtin_find(text), (integer_list){0}, m);
    else if (setting_from_yaml(&r, text, "MODEL", false, &list))
        field_layers.read(&r, &(field){.name = "layers"}, &list, &m->layers);
    return setting_reader_finish(&r, error);
}

static keel_status add_feed(probe *p, const char *name, keel_type type, keel_feed *feed,
                            keel_error *error) {
    const stored_tensor *tensor = safetensors_find(&p->file, name);
    if (!tensor) return fail(error, KEEL_EINPUT, "the case lacks %s", name);
    keel_shape shape = tensor->shape;
    size_t count = (size_t)shape_elements(shape);
    float *values = ARENA_NEW(&p->memory, float, count);
    int32_t *indices = ARENA_NEW(&p->memory, int32_t, count);
    if (!values || !indices) return fail_memory(error);
    TRY(safetensors_read(&p->file, tensor, values, error));
    for (size_t i = 0; i < count; i++) indices[i] = (int32_t)values[i];
    shape.dim[0] = KEEL_BATCH;
    *feed = (keel_feed){keel_input(p->graph, name, type, shape),
                        type == KEEL_I32 ? (void *)indices : values, count * sizeof(float)};
    return KEEL_OK;
}

static keel_status build(probe *p, const char *text, keel_error *error) {
    const stored_tensor *logits = safetensors_find(&p->file, "logits");
    if (!logits) return fail(error, KEEL_EINPUT, "the case lacks logits");
    p->samples = logits->shape.dim[0];
    p->classes = logits->shape.dim[logits->shape.rank - 1];
    model m = {0};
    TRY(describe(p, text, &m, error));
    TRY(add_feed(p, "input", KEEL_F32, &p->feeds[0], error));
    TRY(add_feed(p, "labels", KEEL_I32, &p->feeds[1], error));
    TRY(model_build(&m, p->graph, p->feeds[0].input, p->classes, &p->logits, error));
    p->loss = op_smoothed_cross_entropy(p->graph, p->logits, p->feeds[1].input, smoothing);
    return keel_graph_check(p->graph, error);
}

static keel_status start(probe *p, keel_run_options options, keel_error *error) {
    TRY(keel_store_create((keel_store_options){.device = "cpu"}, &p->store, error));
    TRY(keel_run_create(p->store, p->graph, options, &p->run, error));
    return state_file_load(p->store, &p->file, error);
}

static keel_fetch fetch_of(probe *p, keel_tensor *x) {
    size_t count = (size_t)(p->samples * shape_span(x->shape, 1, x->shape.rank));
    return (keel_fetch){x, ARENA_NEW(&p->memory, float, count), count * sizeof(float)};
}

static keel_status write_logits(probe *p, const char *path, keel_error *error) {
    keel_fetch fetch = fetch_of(p, p->logits);
    TRY(start(p, (keel_run_options){0}, error));
    TRY(keel_run_evaluate(p->run, (keel_batch){p->samples, p->feeds, 1, &fetch, 1}, error));
    return file_replace(path, fetch.data, fetch.bytes, error);
}

static keel_status fetch_relus(probe *p, keel_batch *batch, keel_error *error) {
    LIST(keel_fetch) fetches = {0};
    for (size_t i = 0; i < p->graph->nodes.count; i++) {
        const node *n = p->graph->nodes.items[i];
        if (strcmp(n->op->name, "relu") != 0) continue;
        keel_fetch fetch = fetch_of(p, n->out);
        if (!fetch.data || !LIST_PUSH(&p->memory, &fetches, fetch)) return fail_memory(error);
    }
    batch->fetches = fetches.items;
    batch->fetch_count = fetches.count;
    return KEEL_OK;
}

static keel_status write_fetches(keel_batch batch, const char *path, keel_error *error) {
    FILE *file = fopen(path, "wbe");
    bool is_written = file != NULL;
    for (size_t i = 0; is_written && i < batch.fetch_count; i++)
        is_written = fwrite(batch.fetches[i].data, batch.fetches[i].bytes, 1, file) == 1;
    if (file && fclose(file) != 0) is_written = false;
    return is_written ? KEEL_OK : fail_errno(error, KEEL_ESYSTEM, "cannot write %s", path);
}

static keel_status write_gradients(probe *p, bool is_frozen, const char *path, const char *relus,
                                   keel_error *error) {
    LIST(keel_rate_factor) frozen = {0};
    for (size_t i = 0; is_frozen && i < p->graph->nodes.count; i++) {
        const state_spec *spec = p->graph->nodes.items[i]->state;
        if (!spec || spec->role != STATE_STATISTIC) continue;
        if (!LIST_PUSH(&p->memory, &frozen, (keel_rate_factor){spec->name, 0}))
            return fail_memory(error);
    }
    keel_run_options options = {.loss = p->loss,
                                .optimizer = keel_optimizer_defaults(KEEL_MOMENTUM),
                                .rate_factors = frozen.items,
                                .rate_factor_count = frozen.count};
    TRY(start(p, options, error));
    keel_batch batch = {.samples = p->samples, .feeds = p->feeds, .feed_count = COUNT(p->feeds)};
    if (relus) TRY(fetch_relus(p, &batch, error));
    TRY(keel_run_train(p->run, batch, 1e-6, NULL, error));
    if (relus) TRY(write_fetches(batch, relus, error));
    return keel_store_save(p->store, path, error);
}

static keel_status perform(probe *p, int count, char **arguments, keel_error *error) {
    if (count != 5 && count != 6)
        return fail(error, KEEL_EINPUT, "usage: model_probe MODEL CASE WHAT OUT [RELUS]");
    const char *what = arguments[3], *out = arguments[4];
    TRY(safetensors_open(&p->file, arguments[2], error));
    TRY(build(p, arguments[1], error));
    if (strcmp(what, "logits") == 0) return write_logits(p, out, error);
    return write_gradients(p, strcmp(what, "frozen") == 0, out, arguments[5], error);
}

int main(int count, char **arguments) {
    probe p = {.graph = keel_graph_create()};
    keel_error error;
    keel_status status = perform(&p, count, arguments, &error);
    if (status != KEEL_OK) (void)fprintf(stderr, "%s\n", error.message);
    keel_run_destroy(p.run);
    keel_store_destroy(p.store);
    keel_graph_destroy(p.graph);
    safetensors_close(&p.file);
    arena_free(&p.memory);
    return (int)status;
}
