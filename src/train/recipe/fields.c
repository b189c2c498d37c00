#include "train/recipe/fields.h"

#include <string.h>

#include "base/json_build.h"
#include "base/text_number.h"
#include "train/recipe/recipe.h"

/* ---- Data ---- */

static bool read_columns(setting_reader *r, const field *f, const setting *s, void *value) {
    text_list names;
    if (!field_texts.read(r, f, s, &names)) return false;
    *(column_list *)value = (column_list){names.items, names.count};
    return true;
}

static json_t *columns_to_json(const field *f, const void *value) {
    const column_list *columns = value;
    return field_texts.to_json(f, &(text_list){columns->items, columns->count});
}

bool parse_share(const char *text, double *share) {
    size_t length = strlen(text);
    bool is_percent = length > 0 && text[length - 1] == '%';
    if (!parse_number(text, length - is_percent, strchr(text, ',') ? ',' : '.', share))
        return false;
    if (is_percent) *share /= 100;
    return true;
}

static bool read_split(setting_reader *r, const field *f, const setting *s, void *value) {
    double share = 0;
    if (s->kind == SETTING_TEXT && parse_share(s->text, &share) && !(share > 0 && share < 1))
        return field_reject(r, f, s, "a path, a share between 0 and 1, or none");
    return field_text.read(r, f, s, value);
}

static json_t *split_to_json(const field *f, const void *value) {
    return field_text.to_json(f, value);
}

/* ---- Photos ---- */

/* Gives 0 unless the text is a side that a photo can be resized to. */
static int parse_side(const char *text, size_t length) {
    double side = 0;
    bool is_side = parse_number(text, length, '.', &side) && side >= 1 && side <= MAX_PHOTO_SIDE;
    return is_side && side == (int)side ? (int)side : 0;
}

static bool read_size(setting_reader *r, const field *f, const setting *s, void *value) {
    const char *text = s->kind == SETTING_TEXT ? s->text : "", *cross = strpbrk(text, "xX");
    const char *height = cross ? cross + 1 : text;
    image_size size = {parse_side(text, strcspn(text, "xX")), parse_side(height, strlen(height))};
    _Static_assert(MAX_PHOTO_SIDE == 2048, "the message has it");
    if (size.width == 0 || size.height == 0)
        return field_reject(r, f, s, "a side like 224, or WIDTHxHEIGHT like 320x240, up to 2048");
    *(image_size *)value = size;
    return true;
}

static json_t *size_to_json(const field *f, const void *value) {
    (void)f;
    const image_size *size = value;
    return size->width == size->height ? json_integer(size->width)
                                       : json_sprintf("%dx%d", size->width, size->height);
}

static bool read_span(setting_reader *r, const field *f, const setting *s, void *value) {
    real_list list;
    if (!field_reals.read(r, f, s, &list)) return false;
    if (list.count != 2 || list.items[0] > list.items[1])
        return setting_reject(r, s, "%s needs the least and the most, like [%s]", f->name,
                              f->preset);
    memcpy(value, list.items, sizeof(double[2]));
    return true;
}

static json_t *span_to_json(const field *f, const void *value) {
    return field_items_to_json(f, &field_real, value, 2);
}

/* ---- Training ---- */

static bool read_milestones(setting_reader *r, const field *f, const setting *s, void *value) {
    if (!field_reals.read(r, f, s, value)) return false;
    const real_list *list = value;
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i] <= list->items[i - 1])
            return setting_reject(r, s, "%s must rise, but %g follows %g", f->name, list->items[i],
                                  list->items[i - 1]);
    return true;
}

static json_t *milestones_to_json(const field *f, const void *value) {
    return field_reals.to_json(f, value);
}

static bool read_factors(setting_reader *r, const field *f, const setting *s, void *value) {
    if (s->kind != SETTING_MAP) return field_reject(r, f, s, "a mapping like {fc1: 0.1}");
    keel_rate_factor *items = ARENA_NEW(r->memory, keel_rate_factor, s->count + 1);
    if (!items) return false;
    bool is_good = true;
    for (size_t i = 0; i < s->count; i++) {
        items[i].name = s->items[i].key;
        is_good &= field_real.read(r, f, &s->items[i], &items[i].factor);
    }
    if (is_good) *(factor_list *)value = (factor_list){items, s->count};
    return is_good;
}

static json_t *factors_to_json(const field *f, const void *value) {
    (void)f;
    const factor_list *list = value;
    json_t *object = json_object();
    for (size_t i = 0; i < list->count; i++) {
        const keel_rate_factor *item = &list->items[i];
        object = with_member(object, item->name, json_real(item->factor));
    }
    return object;
}

static const field extension_fields[] = {
    {"step", &field_integer, offsetof(extension, step), .range = {.min = 1}},
    {"epochs", &field_integer, offsetof(extension, epochs), .range = {.min = 1, .max = MAX_EPOCHS}},
    {0},
};

static bool read_extension(setting_reader *r, const field *f, const setting *s, void *value) {
    const extension *e = value;
    if (s->kind == SETTING_MAP && !fields_read(r, extension_fields, s, "an extension", value))
        return false;
    if (e->step > 0 && e->epochs > 0) return true;
    return setting_reject(r, s, "each item of %s must be like {step: 500, epochs: 4}", f->name);
}

static json_t *extension_to_json(const field *f, const void *value) {
    (void)f;
    return fields_to_json(extension_fields, value);
}

static const field_type field_extension = {sizeof(extension), read_extension, extension_to_json};

static bool read_extensions(setting_reader *r, const field *f, const setting *s, void *value) {
    extension_list *list = value;
    list->items = field_read_items(r, f, &field_extension, s, &list->count);
    return list->items != NULL;
}

static json_t *extensions_to_json(const field *f, const void *value) {
    const extension_list *list = value;
    return field_items_to_json(f, &field_extension, list->items, list->count);
}

const field_type field_columns = {sizeof(column_list), read_columns, columns_to_json};
const field_type field_split = {sizeof(const char *), read_split, split_to_json};
const field_type field_milestones = {sizeof(real_list), read_milestones, milestones_to_json};
const field_type field_factors = {sizeof(factor_list), read_factors, factors_to_json};
const field_type field_extensions = {sizeof(extension_list), read_extensions, extensions_to_json};
const field_type field_size = {sizeof(image_size), read_size, size_to_json};
const field_type field_span = {sizeof(double[2]), read_span, span_to_json};
