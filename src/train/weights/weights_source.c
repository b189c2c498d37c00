#include "train/weights/weights_source.h"

#include <string.h>

#include "base/paths.h"
#include "base/text.h"
#include "formats/hub.h"
#include "train/weights/weights_file.h"

#define PRETRAINED "pretrained"
#define HUB_SCHEME "hf:"

static bool is_on_hub(const char *source) {
    return strncmp(source, HUB_SCHEME, strlen(HUB_SCHEME)) == 0;
}

bool weights_source_is_path(const char *source) {
    return strcmp(source, PRETRAINED) != 0 && !is_on_hub(source);
}

keel_status means_paddle(const char *source, bool *is_paddle, keel_error *error) {
    static const char *const own_names[] = {BEST_WEIGHTS, LATEST_WEIGHTS, HUB_WEIGHTS};
    arena scratch = {0};
    bool is_own = has_suffix(source, ".safetensors");
    for (size_t i = 0; i < COUNT(own_names); i++) {
        const char *inside = path_join(&scratch, source, own_names[i]);
        is_own |= inside && path_kind_of(inside) != PATH_MISSING;
    }
    bool failed = scratch.failed;
    arena_free(&scratch);
    if (failed) return fail_memory(error);
    paddle_holding holding = PADDLE_NOTHING;
    if (!is_own) TRY(paddle_holding_of(source, &holding, error));
    *is_paddle = holding != PADDLE_NOTHING;
    return KEEL_OK;
}

static keel_status fail_unpublished(const builtin_model *wanted, keel_error *error) {
    if (wanted)
        error_set(error, KEEL_EINPUT, "there are no pretrained weights for %s", wanted->name);
    else
        error_set(error, KEEL_EINPUT, "--weights " PRETRAINED " needs a --model");
    const char *lead = "; these have some: ";
    for (const builtin_model *b = builtin_models; b->name; b++) {
        if (!b->pretrained) continue;
        error_append(error, "%s%s", lead, b->name);
        lead = ", ";
    }
    return KEEL_EINPUT;
}

static keel_status fail_missing(const char *source, keel_error *error) {
    return fail(error, KEEL_EINPUT,
                "cannot find the weights %s; --weights takes a safetensors file, a run, a Paddle "
                "model, " HUB_SCHEME "ORG/NAME or " PRETRAINED,
                source);
}

static keel_status locate(arena *a, const char *source, const builtin_model *wanted,
                          reporter *report, const char **path, keel_error *error) {
    if (is_on_hub(source)) return hub_fetch(a, source + strlen(HUB_SCHEME), report, path, error);
    if (strcmp(source, PRETRAINED) == 0)
        return wanted && wanted->pretrained ? hub_fetch(a, wanted->pretrained, report, path, error)
                                            : fail_unpublished(wanted, error);
    if (path_kind_of(source) == PATH_MISSING) return fail_missing(source, error);
    const char *inside = path_join(a, source, HUB_WEIGHTS);
    if (!inside) return fail_memory(error);
    *path = path_kind_of(inside) == PATH_FILE ? inside : source;
    return KEEL_OK;
}

/* Only a file with the hub's name for weights is taken to own the configuration beside it. */
static keel_status read_config(weights_file *file, keel_error *error) {
    const char *path = file->tensors.path, *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    file->config.preparation = usual_preparation;
    file->config.preparation.size = (image_size){0}; /* the model's, unless one is given */
    if (strcmp(name, HUB_WEIGHTS) != 0) return KEEL_OK;
    const char *beside = arena_format(&file->memory, "%.*s" HUB_CONFIG, (int)(name - path), path);
    if (!beside) return fail_memory(error);
    if (path_kind_of(beside) == PATH_MISSING) return KEEL_OK;
    return timm_config_read(&file->memory, beside, &file->config, error);
}

/* Relatives of a model share many of its names and shapes, so their weights may well load. */
static keel_status adopt_architecture(weights_file *file, const builtin_model *wanted,
                                      reporter *report, keel_error *error) {
    const char *architecture = file->config.architecture;
    if (!architecture) return KEEL_OK;
    if (wanted && strcmp(wanted->classifier ? wanted->classifier : wanted->name, architecture) != 0)
        report_warning(report, "the weights were trained in %s, and the model is %s",
                       show_text(architecture).text, wanted->name);
    const builtin_model *b = builtin_find(architecture);
    if (!b || !b->pretrained) return KEEL_OK;
    setting_reader r = {.memory = &file->memory};
    builtin_describe(&r, b, (integer_list){0}, &file->model);
    return setting_reader_finish(&r, error);
}

keel_status weights_source_open(weights_file *file, const char *source, const builtin_model *wanted,
                                reporter *report, keel_error *error) {
    bool is_paddle = false;
    if (weights_source_is_path(source)) TRY(means_paddle(source, &is_paddle, error));
    if (is_paddle) return paddle_weights_open(&file->paddle, source, report, error);
    arena scratch = {0};
    const char *path = NULL;
    keel_status status = locate(&scratch, source, wanted, report, &path, error);
    if (status == KEEL_OK) status = weights_file_open(file, path, error);
    arena_free(&scratch);
    if (status != KEEL_OK || file->described) return status;
    TRY(read_config(file, error));
    return adopt_architecture(file, wanted, report, error);
}

bool weights_are_open(const weights_file *file) {
    return file->tensors.path || file->paddle.path;
}

const model *weights_model(const weights_file *file) {
    return file->model.name ? &file->model : NULL;
}

void weights_preparation(const weights_file *file, image_preparation *p) {
    const image_preparation *own = file->described ? file->schema.photo : &file->config.preparation;
    if (file->paddle.path) own = &file->paddle.preparation;
    if (!weights_are_open(file) || !own) return;
    image_size usual = p->size;
    *p = *own;
    if (p->size.width == 0) p->size = usual;
}
