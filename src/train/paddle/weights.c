#include "train/paddle/weights.h"

#include <math.h>
#include <stdlib.h>

#include "base/paths.h"
#include "base/text.h"
#include "graph/shape.h"
#include "train/paddle/habits.h"
#include "train/weights/state_file.h"

/* ---- Opening ---- */

static keel_status open_folder(paddle_weights *w, arena *a, keel_error *error) {
    TRY(paddle_folder_load(a, w->path, &w->model.parameters, error));
    return paddle_layers_of_names(a, &w->model.parameters, &w->layers) ? KEEL_OK
                                                                       : fail_memory(error);
}

static keel_status open_model(paddle_weights *w, arena *a, reporter *report, keel_error *error) {
    paddle_model_files files;
    TRY(paddle_model_find(a, w->path, &files, error));
    TRY(paddle_model_load(&w->model, files, error));
    const char *notes = path_beside(a, files.program, PADDLE_NOTES);
    if (notes && path_kind_of(notes) == PATH_FILE)
        report_warning(report,
                       "Keel exported %s, and its preprocessing, which is among its ops, is not "
                       "taken over; the run itself is a better start",
                       w->path);
    return paddle_layers_of_model(a, &w->model, &w->layers) ? KEEL_OK : fail_memory(error);
}

keel_status paddle_weights_open(paddle_weights *w, const char *source, reporter *report,
                                keel_error *error) {
    const paddle_model *m = &w->model;
    arena *a = &w->model.program.memory;
    w->path = arena_text(a, source);
    if (!w->path) return fail_memory(error);
    paddle_holding holding;
    TRY(paddle_holding_of(source, &holding, error));
    TRY(holding == PADDLE_VARIABLES ? open_folder(w, a, error) : open_model(w, a, report, error));
    picture_form form = {0};
    if (m->feeds.count > 0) form = picture_form_of(paddle_find_var(&m->program, m->feeds.items[0]));
    w->preparation = paddle_preparation(form, w->layers.of[PADDLE_DENSE].count == 0);
    return KEEL_OK;
}

uint64_t paddle_weights_bytes(const paddle_weights *w) {
    return w->model.program.memory.bytes;
}

void paddle_weights_close(paddle_weights *w) {
    paddle_model_free(&w->model);
    *w = (paddle_weights){0};
}

/* ---- Loading ---- */

static float value_at(const transfer *t, const keel_store *store, size_t i) {
    size_t rows = (size_t)t->spec->shape.dim[0];
    size_t width = (size_t)shape_elements(t->spec->shape) / rows, row = i / width;
    if (t->transposed) return paddle_tensor_at(t->from, i % width * rows + row);
    if (t->priors == 0)
        return paddle_tensor_at(t->from, i) - (t->less ? paddle_tensor_at(t->less, i) : 0);

    size_t each = rows / (size_t)t->priors, prior = row / each, place = row % each;
    if (place < BOX_OFFSETS)
        return paddle_tensor_at(t->from, (prior * BOX_OFFSETS + place) * width + i % width);
    row = prior * (each - BOX_OFFSETS) + place - BOX_OFFSETS;
    if (t->scores) return paddle_tensor_at(t->scores, row * width + i % width);
    float initial = 0;
    state_initial_values(t->spec, store_seed(store), &(int32_t){(int32_t)i}, 1, &initial);
    return initial;
}

static keel_status load_one(const paddle_weights *w, const transfer *t, keel_store *store,
                            float *values, keel_error *error) {
    for (size_t i = 0, count = (size_t)shape_elements(t->spec->shape); i < count; i++) {
        values[i] = t->from ? value_at(t, store, i) : 0;
        if (t->from && !isfinite(values[i]))
            return fail(error, KEEL_EINPUT,
                        "%s: %s, or a tensor of its layer, holds a NaN or an infinity", w->path,
                        show_text(t->from->name).text);
    }
    return store_write(store, t->spec, values, error);
}

keel_status paddle_weights_load(const paddle_weights *w, keel_store *store, keel_error *error) {
    if (w->transfers.count == 0) return KEEL_OK;
    float *values = malloc(state_file_buffer_bytes(store));
    keel_status status = values ? KEEL_OK : fail_memory(error);
    for (size_t i = 0; i < w->transfers.count && status == KEEL_OK; i++)
        status = load_one(w, &w->transfers.items[i], store, values, error);
    free(values);
    return status;
}
