#include "train/weights/weights_file.h"

#include <string.h>

#include "base/json_read.h"
#include "base/json_text.h"

#define MODEL_KEY "keel.model"
#define NMS_KEY "keel.nms"
#define NMS_FORMAT "{s:f, s:f, s:i, s:i}"

const char *note_from_json(arena *a, json_t *json) {
    strbuf text = {0};
    append_compact_json(&text, json);
    json_decref(json);
    const char *note = text.failed ? NULL : arena_text(a, text.data);
    strbuf_free(&text);
    return note;
}

keel_status note_to_json(const safetensors *file, const char *key, json_t **json,
                         keel_error *error) {
    const char *text = safetensors_metadata(file, key);
    if (!text) return fail(error, KEEL_EINPUT, "%s is damaged: it lacks %s", file->path, key);
    json_error_t problem;
    TRY(parse_json(text, strlen(text), JSON_REJECT_DUPLICATES, json, &problem, error));
    if (*json) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is damaged: %s is not valid JSON", file->path, key);
}

keel_status describe_weights(arena *a, const model *m, const data_schema *schema, nms_options nms,
                             description *d, keel_error *error) {
    *d = (description){0};
    d->notes[d->count++] = (metadata_entry){MODEL_KEY, note_from_json(a, model_to_json(m))};
    d->notes[d->count++] = (metadata_entry){SCHEMA_KEY, note_from_json(a, schema_to_json(schema))};
    if (schema->task == DATA_TASK_DETECT) {
        json_t *json =
            json_pack(NMS_FORMAT, "threshold", (double)nms.threshold, "overlap",
                      (double)nms.overlap, "top_k", (int)nms.top_k, "keep", (int)nms.keep);
        d->notes[d->count++] = (metadata_entry){NMS_KEY, note_from_json(a, json)};
    }
    for (size_t i = 0; i < d->count; i++)
        if (!d->notes[i].value) return fail_memory(error);
    return KEEL_OK;
}

static keel_status read_nms(weights_file *file, keel_error *error) {
    json_t *json = NULL;
    TRY(note_to_json(&file->tensors, NMS_KEY, &json, error));
    double threshold, overlap;
    int top_k, keep;
    keel_status status = unpack_json(json, NMS_FORMAT, "threshold", &threshold, "overlap", &overlap,
                                     "top_k", &top_k, "keep", &keep);
    json_decref(json);
    if (status == KEEL_EMEMORY) return fail_memory(error);
    if (status != KEEL_OK || threshold < 0 || threshold > 1 || overlap < 0 || overlap > 1 ||
        min_int(top_k, keep) < 1 || max_int(top_k, keep) > NMS_MOST_BOXES)
        return fail(error, KEEL_EINPUT, "%s is damaged: " NMS_KEY " is not valid",
                    file->tensors.path);
    file->nms = (nms_options){.threshold = (float)threshold,
                              .overlap = (float)overlap,
                              .top_k = (size_t)top_k,
                              .keep = (size_t)keep};
    return KEEL_OK;
}

static keel_status read_model(weights_file *file, keel_error *error) {
    json_t *json = NULL;
    TRY(note_to_json(&file->tensors, MODEL_KEY, &json, error));
    keel_status status =
        model_from_json(&file->memory, json, file->tensors.path, &file->model, error);
    json_decref(json);
    return status;
}

static keel_status read_schema(weights_file *file, keel_error *error) {
    json_t *json = NULL;
    TRY(note_to_json(&file->tensors, SCHEMA_KEY, &json, error));
    keel_status status = schema_from_json(&file->memory, json, &file->schema, error);
    json_decref(json);
    if (status != KEEL_OK) error_prepend(error, "%s: ", file->tensors.path);
    return status;
}

keel_status weights_file_read_description(weights_file *file, keel_error *error) {
    if (!safetensors_metadata(&file->tensors, MODEL_KEY)) return KEEL_OK;
    TRY(read_model(file, error));
    TRY(read_schema(file, error));
    if (file->schema.task == DATA_TASK_DETECT) TRY(read_nms(file, error));
    file->described = true;
    return KEEL_OK;
}

static keel_status find_in_run(arena *a, const char *folder, const char **path, keel_error *error) {
    static const char *const names[] = {BEST_WEIGHTS, LATEST_WEIGHTS};
    for (size_t i = 0; i < COUNT(names); i++) {
        *path = path_join(a, folder, names[i]);
        if (!*path) return fail_memory(error);
        if (path_kind_of(*path) != PATH_MISSING) return KEEL_OK;
    }
    return fail(error, KEEL_EINPUT,
                "%s is not a run: it has neither " BEST_WEIGHTS " nor " LATEST_WEIGHTS, folder);
}

keel_status weights_file_open(weights_file *file, const char *source, keel_error *error) {
    *file = (weights_file){0};
    const char *path = source;
    if (path_kind_of(source) == PATH_FOLDER) TRY(find_in_run(&file->memory, source, &path, error));
    TRY(state_file_open(&file->tensors, path, error));
    return weights_file_read_description(file, error);
}

void weights_file_close(weights_file *file) {
    safetensors_close(&file->tensors);
    paddle_weights_close(&file->paddle);
    arena_free(&file->memory);
    *file = (weights_file){0};
}
