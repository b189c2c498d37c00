#include "data/schema.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json_build.h"
#include "base/text_number.h"

static const char *const task_names[] = {[DATA_TASK_CLASSIFY] = "classify",
                                         [DATA_TASK_REGRESS] = "regress",
                                         [DATA_TASK_DETECT] = "detect",
                                         [DATA_TASK_SEGMENT] = "segment"};
static const char *const role_names[] = {[COLUMN_NUMBER] = "number",
                                         [COLUMN_CATEGORY] = "category",
                                         [COLUMN_LABEL] = "label",
                                         [COLUMN_DROPPED] = "dropped"};
static const char *const numbering_names[] = {
    [CLASSES_NAMED] = "names", [CLASSES_FROM_0] = "from 0", [CLASSES_FROM_1] = "from 1"};
static const char *const filter_names[] = {
    [FILTER_BILINEAR] = "bilinear", [FILTER_BICUBIC] = "bicubic", [FILTER_LANCZOS] = "lanczos"};
static const char *const order_names[] = {[CHANNELS_RGB] = "rgb", [CHANNELS_BGR] = "bgr"};

const image_preparation usual_preparation = {.size = {224, 224},
                                             .crop_share = 0.875,
                                             .mean = {0.485f, 0.456f, 0.406f},
                                             .deviation = {0.229f, 0.224f, 0.225f}};

const char *schema_input_kind(const data_schema *schema) {
    if (schema->photo) return "photos";
    return schema->channels ? "IDX images" : "a table";
}

size_t schema_features(const data_schema *schema) {
    size_t features = 1;
    for (int i = 0; i < schema->shape.rank; i++) features *= (size_t)schema->shape.dim[i];
    return features;
}

size_t column_features(const schema_column *column) {
    if (column->role == COLUMN_CATEGORY) return column->value_count + 1;
    return column->role == COLUMN_NUMBER;
}

size_t schema_label_column(const data_schema *schema) {
    size_t i = 0;
    while (i < schema->column_count && schema->columns[i].role != COLUMN_LABEL) i++;
    return i;
}

/* ---- Writing. Each function takes its arguments' references, and passes a NULL on. ---- */

static json_t *with_scaling(json_t *object, scaling s) {
    return with_member(with_member(object, "mean", json_real(s.mean)), "scale", json_real(s.scale));
}

static json_t *texts_to_json(const char *const *texts, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) array = with_item(array, json_string(texts[i]));
    return array;
}

static json_t *column_to_json(const schema_column *c) {
    json_t *json = json_pack("{s:s, s:s}", "name", c->name, "role", role_names[c->role]);
    if (c->missing != 0) json = with_member(json, "missing", json_real(c->missing));
    if (c->role == COLUMN_NUMBER) return with_scaling(json, c->scaling);
    if (c->role != COLUMN_CATEGORY) return json;
    return with_member(json, "values", texts_to_json(c->values, c->value_count));
}

static json_t *photo_to_json(const image_preparation *p) {
    const float *mean = p->mean, *deviation = p->deviation;
    return json_pack("{s:f, s:s, s:s, s:[fff], s:[fff]}", "crop", p->crop_share, "filter",
                     filter_names[p->filter], "order", order_names[p->order], "mean",
                     (double)mean[0], (double)mean[1], (double)mean[2], "deviation",
                     (double)deviation[0], (double)deviation[1], (double)deviation[2]);
}

static json_t *masks_to_json(const data_schema *schema) {
    json_t *values = json_array();
    for (size_t i = 0; i < schema->class_count; i++)
        values = with_item(values, json_string(show_mask_value(schema->masks.values[i]).text));
    return with_member(json_pack("{s:s}", "ignored", show_mask_value(schema->masks.ignored).text),
                       "values", values);
}

json_t *schema_to_json(const data_schema *schema) {
    json_t *shape = json_array();
    for (int i = 0; i < schema->shape.rank; i++)
        shape = with_item(shape, json_integer(schema->shape.dim[i]));
    json_t *json =
        with_member(json_pack("{s:s}", "task", task_names[schema->task]), "shape", shape);
    if (schema->ignores_other_classes)
        json = with_member(json, "ignores_other_classes", json_true());
    if (schema->task != DATA_TASK_REGRESS) {
        json = with_member(json, "classes", texts_to_json(schema->classes, schema->class_count));
        json = with_member(json, "labels", json_string(numbering_names[schema->numbering]));
    } else {
        json = with_member(json, "target", with_scaling(json_object(), schema->target));
    }
    if (schema->masks.values) json = with_member(json, "masks", masks_to_json(schema));
    if (schema->photo) return with_member(json, "photo", photo_to_json(schema->photo));
    json_t *parts = json_array();
    for (size_t i = 0; i < schema->column_count; i++)
        parts = with_item(parts, column_to_json(&schema->columns[i]));
    for (int64_t i = 0; schema->channels && i < schema->shape.dim[2]; i++)
        parts = with_item(parts, with_scaling(json_object(), schema->channels[i]));
    return with_member(json, schema->channels ? "channels" : "columns", parts);
}

/* ---- Reading. Each function is false for bad JSON, and when the arena fails. ---- */

static bool read_choice(const json_t *json, const char *const *names, int count, int *choice) {
    const char *text = json_string_value(json);
    for (*choice = 0; text && *choice < count; ++*choice)
        if (names[*choice] && strcmp(text, names[*choice]) == 0) return true;
    return false;
}

static bool read_text(arena *a, const json_t *json, const char **text) {
    *text = json_is_string(json) ? arena_text(a, json_string_value(json)) : NULL;
    return *text != NULL;
}

static bool read_texts(arena *a, const json_t *json, size_t most, const char ***texts,
                       size_t *count) {
    *count = json_array_size(json);
    *texts = *count > 0 && *count <= most ? ARENA_NEW(a, const char *, *count) : NULL;
    bool ok = *texts != NULL;
    for (size_t i = 0; ok && i < *count; i++)
        ok = read_text(a, json_array_get(json, i), &(*texts)[i]);
    return ok;
}

static bool read_scaling(const json_t *json, scaling *s) {
    const json_t *mean = json_object_get(json, "mean");
    *s = (scaling){json_number_value(mean), json_number_value(json_object_get(json, "scale"))};
    return json_is_number(mean) && s->scale > 0;
}

static bool read_shape(const json_t *json, keel_shape *shape) {
    size_t rank = json_array_size(json);
    if (rank != 1 && rank != 3) return false;
    shape->rank = (int)rank;
    int64_t features = 1;
    for (size_t i = 0; i < rank; i++) {
        shape->dim[i] = json_integer_value(json_array_get(json, i));
        if (shape->dim[i] < 1 || shape->dim[i] > DATA_MAX_FEATURES / features) return false;
        features *= shape->dim[i];
    }
    return true;
}

static bool read_column(arena *a, const json_t *json, schema_column *c) {
    int role;
    if (!read_text(a, json_object_get(json, "name"), &c->name) ||
        !read_choice(json_object_get(json, "role"), role_names, COUNT(role_names), &role))
        return false;
    c->role = (column_role)role;
    if (c->role == COLUMN_NUMBER) c->missing = json_number_value(json_object_get(json, "missing"));
    if (c->role == COLUMN_NUMBER) return read_scaling(json, &c->scaling);
    return c->role != COLUMN_CATEGORY ||
           read_texts(a, json_object_get(json, "values"), DATA_MAX_CATEGORIES, &c->values,
                      &c->value_count);
}

static bool read_columns(arena *a, const json_t *json, data_schema *s) {
    s->column_count = json_array_size(json);
    if (s->column_count > DATA_MAX_COLUMNS) return false;
    s->columns = ARENA_NEW(a, schema_column, s->column_count);
    if (!s->columns) return false;
    size_t features = 0, labels = 0;
    for (size_t i = 0; i < s->column_count; i++) {
        if (!read_column(a, json_array_get(json, i), &s->columns[i])) return false;
        features += column_features(&s->columns[i]);
        labels += s->columns[i].role == COLUMN_LABEL;
    }
    return labels == 1 && features == schema_features(s);
}

static bool read_channels(arena *a, const json_t *json, data_schema *s) {
    size_t count = json_array_size(json);
    if (count != (size_t)s->shape.dim[2] || s->task != DATA_TASK_CLASSIFY) return false;
    s->channels = ARENA_NEW(a, scaling, count);
    bool ok = s->channels != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_scaling(json_array_get(json, i), &s->channels[i]);
    return ok;
}

static bool read_colours(const json_t *json, float above, float values[IMAGE_CHANNELS]) {
    bool ok = json_array_size(json) == IMAGE_CHANNELS;
    for (size_t i = 0; ok && i < IMAGE_CHANNELS; i++) {
        const json_t *item = json_array_get(json, i);
        values[i] = (float)json_number_value(item);
        ok = json_is_number(item) && isfinite(values[i]) && values[i] > above;
    }
    return ok;
}

static bool read_photo(arena *a, const json_t *json, data_schema *s) {
    image_preparation p = {.size = {(int)s->shape.dim[1], (int)s->shape.dim[0]},
                           .crop_share = json_number_value(json_object_get(json, "crop"))};
    int filter, order;
    if (s->shape.dim[2] != IMAGE_CHANNELS || s->task == DATA_TASK_REGRESS ||
        !(p.crop_share > 0 && p.crop_share <= 1) ||
        !read_choice(json_object_get(json, "filter"), filter_names, COUNT(filter_names), &filter) ||
        !read_choice(json_object_get(json, "order"), order_names, COUNT(order_names), &order) ||
        !read_colours(json_object_get(json, "mean"), -INFINITY, p.mean) ||
        !read_colours(json_object_get(json, "deviation"), 0, p.deviation))
        return false;
    p.stretched = task_marks_photos(s->task);
    p.filter = (image_filter)filter;
    p.order = (channel_order)order;
    s->photo = arena_copy(a, &p, sizeof p);
    return s->photo != NULL;
}

static bool read_classes(arena *a, const json_t *json, data_schema *s) {
    int numbering;
    if (!read_choice(json_object_get(json, "labels"), numbering_names, COUNT(numbering_names),
                     &numbering))
        return false;
    s->numbering = (class_numbering)numbering;
    s->ignores_other_classes = json_is_true(json_object_get(json, "ignores_other_classes"));
    return read_texts(a, json_object_get(json, "classes"), DATA_MAX_CLASSES, &s->classes,
                      &s->class_count);
}

static bool read_value(const json_t *json, mask_value *value) {
    return json_is_string(json) && read_mask_value(json_string_value(json), value);
}

static bool read_masks(arena *a, const json_t *json, data_schema *s) {
    const json_t *texts = json_object_get(json, "values");
    if (s->class_count > MASK_MAX_CLASSES || json_array_size(texts) != s->class_count) return false;
    mask_value *values = ARENA_NEW(a, mask_value, s->class_count);
    bool ok = values && read_value(json_object_get(json, "ignored"), &s->masks.ignored);
    for (size_t i = 0; ok && i < s->class_count; i++) {
        ok = read_value(json_array_get(texts, i), &values[i]) && values[i] != NO_MASK_VALUE &&
             values[i] != s->masks.ignored;
        for (size_t j = 0; j < i; j++) ok &= values[j] != values[i];
    }
    s->masks.values = values;
    return ok;
}

/* The key that is wrong, or NULL. */
static const char *read_schema(arena *a, const json_t *json, data_schema *s) {
    int task;
    if (!read_choice(json_object_get(json, "task"), task_names, COUNT(task_names), &task))
        return "task";
    s->task = (data_task)task;
    if (!read_shape(json_object_get(json, "shape"), &s->shape)) return "shape";
    if (s->task == DATA_TASK_REGRESS) {
        if (!read_scaling(json_object_get(json, "target"), &s->target)) return "target";
    } else if (!read_classes(a, json, s)) {
        return "classes";
    }
    if (s->task == DATA_TASK_SEGMENT && !read_masks(a, json_object_get(json, "masks"), s))
        return "masks";
    if (task_marks_photos(s->task) && (s->shape.rank == 1 || !json_object_get(json, "photo")))
        return "photo";
    if (s->shape.rank == 1)
        return read_columns(a, json_object_get(json, "columns"), s) ? NULL : "columns";
    const json_t *photo = json_object_get(json, "photo");
    if (photo) return read_photo(a, photo, s) ? NULL : "photo";
    return read_channels(a, json_object_get(json, "channels"), s) ? NULL : "channels";
}

keel_status schema_from_json(arena *a, const json_t *json, data_schema *schema, keel_error *error) {
    *schema = (data_schema){0};
    const char *key = read_schema(a, json, schema);
    if (!key) return KEEL_OK;
    if (a->failed) return fail_memory(error);
    return fail(error, KEEL_EINPUT, "the description of the data has no valid \"%s\"", key);
}

image_size schema_picture_size(const data_schema *schema) {
    if (!schema->photo && !schema->channels) return (image_size){0};
    return (image_size){(int)schema->shape.dim[1], (int)schema->shape.dim[0]};
}

short_text show_unstandardised(float x, scaling s, int digits) {
    double unit = power_of_ten_below(s.scale * fmax(1, fabsf(x)));
    for (int i = 1; i < digits; i++) unit /= 10;
    short_text shown;
    /* Adding 0 turns -0 into 0. */
    (void)snprintf(shown.text, sizeof shown.text, "%.14g",
                   round(unstandardise(x, s) / unit) * unit + 0);
    return shown;
}
