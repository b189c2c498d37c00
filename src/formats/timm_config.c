#include "formats/timm_config.h"

#include <string.h>

#include "base/field.h"
#include "base/json_read.h"
#include "base/text.h"
#include "image/channels_field.h"

enum { MAX_CONFIG_BYTES = 16 << 20, LONGEST_SIDE = 4096 };

static bool read_size(setting_reader *r, const field *f, const setting *s, void *value) {
    integer_list list;
    if (!field_integers.read(r, f, s, &list)) return false;
    if (list.count != 3)
        return setting_reject(r, s, "%s must be [channels, height, width]", f->name);
    *(image_size *)value = (image_size){.width = (int)list.items[2], .height = (int)list.items[1]};
    return true;
}

/* It is only ever read. */
static const field_type field_size = {sizeof(image_size), read_size, NULL};

/* In the order of image_filter. */
static const char *const filter_names[] = {"bilinear", "bicubic", NULL};

#define KEY(key, kind, member)                                                                     \
    .name = (key), .type = &(kind), .offset = offsetof(timm_config, member)

/* The ranges are a recipe's, since the run's recipe records these values. */
static const field config_fields[] = {
    {KEY("architecture", field_text, architecture)},
    {KEY("input_size", field_size, preparation.size), .range = {.min = 1, .max = LONGEST_SIDE}},
    {KEY("crop_pct", field_real, preparation.crop_share), .range = {.min = 0.1, .max = 1}},
    {KEY("interpolation", field_choice, preparation.filter), .choices = filter_names},
    {KEY("mean", field_channels, preparation.mean), .range = {.min = -1, .max = 1}},
    {KEY("std", field_channels, preparation.deviation), .range = {.min = 1e-4, .max = 1e4}},
};

/* Newer files keep most keys in "pretrained_cfg", and older ones all at the top. */
static void read_key(setting_reader *r, const json_t *root, const char *path, const field *f,
                     timm_config *config) {
    const json_t *value = json_object_get(json_object_get(root, "pretrained_cfg"), f->name);
    if (!value) value = json_object_get(root, f->name);
    setting s;
    if (setting_from_json(r, value, path, &s) && s.kind != SETTING_NULL)
        field_read(r, f, &s, config);
}

keel_status timm_config_read(arena *a, const char *path, timm_config *config, keel_error *error) {
    arena scratch = {0};
    char *text = NULL;
    json_error_t problem;
    keel_status status = text_read_file(&scratch, path, MAX_CONFIG_BYTES, &text, error);
    json_t *root = NULL;
    if (status == KEEL_OK) status = parse_json(text, strlen(text), 0, &root, &problem, error);
    arena_free(&scratch);
    TRY(status);
    if (!root) return fail(error, KEEL_EINPUT, "%s:%d: this is not valid JSON", path, problem.line);

    setting_reader r = {.memory = a};
    for (size_t i = 0; i < COUNT(config_fields); i++)
        read_key(&r, root, path, &config_fields[i], config);
    json_decref(root);
    return setting_reader_finish(&r, error);
}
