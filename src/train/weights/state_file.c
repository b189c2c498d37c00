#include "train/weights/state_file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "graph/shape.h"

#define VERSION_KEY "keel.version"
#define STEPS_KEY "keel.steps"

enum { FORMAT_VERSION = 1 };

typedef struct selection {
    keel_store *store;
    const state_spec **specs;
    size_t count;
} selection;

static keel_status select_scope(arena *a, keel_store *store, state_scope scope, selection *chosen,
                                keel_error *error) {
    size_t count = store_count(store);
    if (count == 0)
        return fail(error, KEEL_EINPUT, "the store holds no tensor: create a run on it first");
    *chosen = (selection){.store = store, .specs = ARENA_NEW(a, const state_spec *, count)};
    if (!chosen->specs) return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const state_spec *spec = store_at(store, i);
        if (scope == SCOPE_TRAINING || spec->role != STATE_SLOT)
            chosen->specs[chosen->count++] = spec;
    }
    return KEEL_OK;
}

static bool all_finite(const state_spec *spec, const float *values) {
    int64_t count = shape_elements(spec->shape);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

uint64_t state_file_buffer_bytes(const keel_store *store) {
    int64_t largest = 1;
    for (size_t i = 0; i < store_count(store); i++)
        largest = max_i64(largest, shape_elements(store_at(store, i)->shape));
    return (uint64_t)largest * sizeof(float);
}

/* ---- Saving ---- */

static keel_status fill_from_store(void *context, size_t index, float *values, keel_error *error) {
    const selection *chosen = context;
    const state_spec *spec = chosen->specs[index];
    TRY(store_read(chosen->store, spec, values, error));
    if (all_finite(spec, values)) return KEEL_OK;
    return fail(error, KEEL_ENONFINITE, "%s holds a NaN or an infinity, so nothing was saved",
                spec->name);
}

static keel_status save(arena *a, keel_store *store, state_scope scope, const char *path,
                        const metadata_entry *notes, size_t note_count, keel_error *error) {
    selection chosen;
    TRY(select_scope(a, store, scope, &chosen, error));
    const char *version = arena_format(a, "%d", FORMAT_VERSION);
    const char *steps = arena_format(a, "%" PRId64, store_steps(store));
    tensor_heading *headings = ARENA_NEW(a, tensor_heading, chosen.count);
    metadata_entry *metadata = ARENA_NEW(a, metadata_entry, note_count + 2);
    if (a->failed) return fail_memory(error);

    for (size_t i = 0; i < chosen.count; i++)
        headings[i] = (tensor_heading){chosen.specs[i]->name, chosen.specs[i]->shape};
    size_t entries = 0;
    metadata[entries++] = (metadata_entry){VERSION_KEY, version};
    if (scope == SCOPE_TRAINING) metadata[entries++] = (metadata_entry){STEPS_KEY, steps};
    for (size_t i = 0; i < note_count; i++) metadata[entries++] = notes[i];

    safetensors_contents contents = {.tensors = headings,
                                     .tensor_count = chosen.count,
                                     .metadata = metadata,
                                     .metadata_count = entries,
                                     .fill = fill_from_store,
                                     .context = &chosen};
    return safetensors_write(path, &contents, error);
}

keel_status state_file_save(keel_store *store, state_scope scope, const char *path,
                            const metadata_entry *notes, size_t note_count, keel_error *error) {
    TRY(store_check_sound(store, error));
    arena scratch = {0};
    keel_status status = save(&scratch, store, scope, path, notes, note_count, error);
    arena_free(&scratch);
    return status;
}

/* ---- Loading ---- */

/* Gives -1 if the file has no such entry. */
static keel_status read_count(const safetensors *file, const char *key, int64_t *count,
                              keel_error *error) {
    const char *text = safetensors_metadata(file, key);
    *count = -1;
    if (!text) return KEEL_OK;
    char *end = NULL;
    errno = 0;
    *count = strtoll(text, &end, 10);
    if (errno == 0 && end != text && *end == '\0' && *count >= 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is damaged: %s is not a count", file->path, key);
}

keel_status state_file_check_version(const safetensors *file, keel_error *error) {
    int64_t version;
    TRY(read_count(file, VERSION_KEY, &version, error));
    if (version <= FORMAT_VERSION) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s has format version %" PRId64 ", and Keel " KEEL_VERSION
                " reads up to %d: use a newer Keel",
                file->path, version, FORMAT_VERSION);
}

keel_status state_file_open(safetensors *file, const char *path, keel_error *error) {
    TRY(safetensors_open(file, path, error));
    keel_status status = state_file_check_version(file, error);
    if (status != KEEL_OK) safetensors_close(file);
    return status;
}

keel_status state_file_check_shape(const safetensors *file, const stored_tensor *tensor,
                                   const state_spec *spec, keel_error *error) {
    if (shape_equal(tensor->shape, spec->shape)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s: %s is %s, and the model needs %s", file->path, spec->name,
                show_shape(tensor->shape).text, show_shape(spec->shape).text);
}

keel_status state_file_read(safetensors *file, const state_spec *spec, float *values,
                            keel_error *error) {
    const stored_tensor *tensor = safetensors_find(file, spec->name);
    if (!tensor) return fail(error, KEEL_EINPUT, "%s lacks %s", file->path, spec->name);
    TRY(state_file_check_shape(file, tensor, spec, error));
    TRY(safetensors_read(file, tensor, values, error));
    if (all_finite(spec, values)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s: %s holds a NaN or an infinity", file->path, spec->name);
}

keel_status state_file_load_some(keel_store *store, safetensors *file,
                                 const state_spec *const *specs, size_t count, keel_error *error) {
    float *values = malloc(state_file_buffer_bytes(store));
    keel_status status = values ? KEEL_OK : fail_memory(error);
    for (size_t i = 0; i < count && status == KEEL_OK; i++)
        status = state_file_read(file, specs[i], values, error);
    for (size_t i = 0; i < count && status == KEEL_OK; i++) {
        status = state_file_read(file, specs[i], values, error);
        if (status == KEEL_OK) status = store_write(store, specs[i], values, error);
    }
    free(values);
    return status;
}

static bool has_every_slot(const keel_store *store, const safetensors *file) {
    for (size_t i = 0; i < store_count(store); i++) {
        const state_spec *spec = store_at(store, i);
        if (spec->role == STATE_SLOT && !safetensors_find(file, spec->name)) return false;
    }
    return true;
}

static keel_status reset_slots(keel_store *store, keel_error *error) {
    for (size_t i = 0; i < store_count(store); i++) {
        const state_spec *spec = store_at(store, i);
        if (spec->role == STATE_SLOT) TRY(store_reset(store, spec, error));
    }
    return KEEL_OK;
}

static keel_status load(arena *a, keel_store *store, safetensors *file, keel_error *error) {
    int64_t steps;
    TRY(read_count(file, STEPS_KEY, &steps, error));
    bool goes_on = steps >= 0 && has_every_slot(store, file);
    selection chosen;
    TRY(select_scope(a, store, goes_on ? SCOPE_TRAINING : SCOPE_MODEL, &chosen, error));
    TRY(state_file_load_some(store, file, chosen.specs, chosen.count, error));
    if (!goes_on) TRY(reset_slots(store, error));
    store_restart_at(store, goes_on ? steps : 0);
    return KEEL_OK;
}

keel_status state_file_load(keel_store *store, safetensors *file, keel_error *error) {
    arena scratch = {0};
    keel_status status = load(&scratch, store, file, error);
    arena_free(&scratch);
    return status;
}
