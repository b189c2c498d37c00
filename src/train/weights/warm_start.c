#include "train/weights/warm_start.h"

#include <string.h>

#include "graph/shape.h"
#include "train/recipe/preparation.h"
#include "train/weights/name_prefix.h"
#include "train/weights/name_sample.h"

/* ---- Preprocessing ---- */

keel_status warm_start_load_data(const weights_file *start, const data_options *source,
                                 reporter *report, dataset **data, keel_error *error) {
    if (!weights_are_open(start)) return dataset_load(source, NULL, report, data, error);
    TRY(start->described ? dataset_load_for_weights(source, &start->schema, report, data, error)
                         : dataset_load(source, NULL, report, data, error));
    if ((*data)->schema.photo)
        report_preparation((*data)->schema.photo, report);
    else if ((*data)->inherits_inputs)
        report_notice(report, "inputs are prepared as in %s", start->tensors.path);
    if (start->paddle.path)
        report_notice(report, "Paddle's files hold no preprocessing, so %s",
                      (*data)->schema.photo ? "that of its usual scripts is the default"
                                            : "it is learned from the data");
    if (start->described && !(*data)->inherits_inputs)
        report_warning(report,
                       "the data does not have the inputs that %s was trained on, so its "
                       "preprocessing is learned anew",
                       start->tensors.path);
    return KEEL_OK;
}

/* ---- Tensors ---- */

bool same_answers(const data_schema *a, const data_schema *b) {
    if (a->task != b->task || a->class_count != b->class_count) return false;
    for (size_t i = 0; i < a->class_count; i++)
        if (strcmp(a->classes[i], b->classes[i]) != 0) return false;
    return true;
}

static bool has_layer(const safetensors *file, const char *layer_name) {
    for (size_t i = 0; i < file->count; i++)
        if (name_covers(layer_name, file->tensors[i].name)) return true;
    return false;
}

/* A detector's or a segmenter's head is new to a classifier's weights, and to each other's. */
static bool keeps_head(const weights_file *start, const model *m, reporter *report) {
    if (model_task(m) == DATA_TASK_AUTO) return true;
    const char *head = model_head_name(m);
    if (start->described ? model_task(&start->model) == model_task(m)
                         : has_layer(&start->tensors, head))
        return true;
    report_notice(report, "the head starts anew: %s is for another task", start->tensors.path);
    return false;
}

static bool keeps_output(const weights_file *start, const keel_store *store, const char *output,
                         const data_schema *schema, reporter *report) {
    const char *path = start->tensors.path;
    for (size_t i = 0; i < store_count(store); i++) {
        const state_spec *spec = store_at(store, i);
        const stored_tensor *tensor = safetensors_find(&start->tensors, spec->name);
        if (!tensor || !name_covers(output, spec->name) || shape_equal(tensor->shape, spec->shape))
            continue;
        report_notice(report, "the head, %s, starts anew: %s is %s in %s, and %s here", output,
                      spec->name, show_shape(tensor->shape).text, path,
                      show_shape(spec->shape).text);
        return false;
    }
    if (!start->described || same_answers(&start->schema, schema)) return true;
    report_notice(report, "the head, %s, starts anew: %s has other classes", output, path);
    return false;
}

typedef struct matching {
    const safetensors *file;
    const keel_store *store;
    const char *fresh_head; /* or the part of it that starts anew; NULL if all is loaded */
    name_sample lacking, unused;
} matching;

static keel_status match_store(arena *a, matching *m, spec_list *matched, keel_error *error) {
    for (size_t i = 0; i < store_count(m->store); i++) {
        const state_spec *spec = store_at(m->store, i);
        if (spec->role == STATE_SLOT || (m->fresh_head && name_covers(m->fresh_head, spec->name)))
            continue;
        const stored_tensor *tensor = safetensors_find(m->file, spec->name);
        if (!tensor) {
            name_sample_add(&m->lacking, spec->name);
            continue;
        }
        TRY(state_file_check_shape(m->file, tensor, spec, error));
        if (!LIST_PUSH(a, matched, spec)) return fail_memory(error);
    }
    return KEEL_OK;
}

/* An optimizer's slots and PyTorch's batch counters are not weights, so nobody misses them. */
static void find_unused(matching *m) {
    for (size_t i = 0; i < m->file->count; i++) {
        const char *name = m->file->tensors[i].name;
        if (!store_find(m->store, name) && !strchr(name, '/') &&
            !strstr(name, ".num_batches_tracked"))
            name_sample_add(&m->unused, name);
    }
}

static keel_status report_matching(const matching *m, size_t matched, reporter *report,
                                   keel_error *error) {
    const char *path = m->file->path;
    const char *lacking = strbuf_text(&m->lacking.text), *unused = strbuf_text(&m->unused.text);
    if (matched == 0) {
        error_set(error, KEEL_EINPUT, "nothing in %s matches the model", path);
        if (m->unused.count > 0) error_append(error, "\nthe file has: %s", unused);
        if (m->lacking.count > 0) error_append(error, "\nthe model has: %s", lacking);
        return KEEL_EINPUT;
    }
    name_samples_report(path, matched, &m->lacking, &m->unused, report);
    return KEEL_OK;
}

keel_status warm_start_match(arena *a, weights_file *start, const keel_store *store, const model *m,
                             const data_schema *schema, reporter *report, spec_list *matched,
                             keel_error *error) {
    if (!start->described) TRY(drop_name_prefix(&start->tensors, store, report, error));
    const char *output = model_output_name(a, m);
    if (!output) return fail_memory(error);
    matching state = {.file = &start->tensors, .store = store};
    if (!keeps_head(start, m, report))
        state.fresh_head = model_head_name(m);
    else if (!keeps_output(start, store, output, schema, report))
        state.fresh_head = output;
    find_unused(&state);
    keel_status status = match_store(a, &state, matched, error);
    if (status == KEEL_OK) status = report_matching(&state, matched->count, report, error);
    strbuf_free(&state.lacking.text);
    strbuf_free(&state.unused.text);
    return status;
}
