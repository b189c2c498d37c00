#include "export/export.h"
#include "base/file_control.h"
#include "graph/shape.h"
#include "train/job/trained.h"
#include "train/verbs/verbs.h"

static const struct export_target {
    bool is_folder;
    keel_status (*write)(const exported_model *e, const char *path, keel_error *error);
} targets[] = {
    [FORMAT_ONNX] = {false, export_onnx},
    [FORMAT_PADDLE] = {true, export_paddle},
};

typedef struct exporter {
    const options *options;
    trained source;
    exported_model model;
    description description;
    arena memory;
} exporter;

/* An export takes a moment to repeat, and what it would replace may not. */
static keel_status check_place(arena *a, const char *path, bool is_folder, keel_error *error) {
    path_kind kind = path_kind_of(path);
    if (kind == PATH_MISSING && path_is_replaceable(path)) return KEEL_OK;
    if (kind != PATH_FOLDER)
        return fail(error, KEEL_EINPUT, "--out %s exists already: remove it, or choose another",
                    path);
    if (!is_folder)
        return fail(error, KEEL_EINPUT, "--out %s is a folder, and an ONNX model is one file",
                    path);
    name_list names = {0};
    TRY(folder_list(a, path, &names, error));
    if (names.count == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "--out needs a new or an empty folder, and %s is not empty",
                path);
}

static keel_status load_state(exporter *x, keel_error *error) {
    const outline_values *stored = &x->model.outline.stored;
    for (size_t i = 0; i < stored->count; i++) {
        outline_value *value = stored->items[i];
        if (!value->state) continue;
        float *data = ARENA_NEW(&x->memory, float, (size_t)shape_elements(value->shape));
        if (!data) return fail_memory(error);
        TRY(state_file_read(&x->source.file.tensors, value->state, data, error));
        value->data = data;
    }
    return KEEL_OK;
}

static keel_status assemble(exporter *x, keel_error *error) {
    const weights_file *file = &x->source.file;
    exported_model *e = &x->model;
    TRY(export_outline(e, &file->model, &file->schema, error));
    TRY(describe_weights(&x->memory, &file->model, &e->schema, file->nms, &x->description, error));
    e->notes = x->description.notes;
    e->note_count = x->description.count;
    if (file->schema.task == DATA_TASK_DETECT) e->nms = &file->nms;
    return load_state(x, error);
}

static keel_status export_weights(exporter *x, reporter *report, keel_error *error) {
    const options *o = x->options;
    const struct export_target *target = &targets[o->format];
    TRY(check_place(&x->memory, o->out, target->is_folder, error));
    TRY(trained_open(&x->source, o, report, error));
    TRY(assemble(x, error));
    TRY(target->write(&x->model, o->out, error));
    report_notice(report, "wrote %s", o->out);
    return KEEL_OK;
}

keel_status verb_export(const options *o, reporter *report, json_t **result, keel_error *error) {
    (void)result;
    exporter x = {.options = o};
    keel_status status = export_weights(&x, report, error);
    exported_model_free(&x.model);
    trained_close(&x.source);
    arena_free(&x.memory);
    return status;
}
