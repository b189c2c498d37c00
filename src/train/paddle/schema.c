#include "train/paddle/schema.h"

#include <string.h>

#include "base/json_read.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/idx/idx.h"
#include "data/photo/names.h"
#include "data/walk.h"
#include "graph/shape.h"
#include "tasks/task.h"
#include "train/recipe/keys.h"
#include "train/recipe/preparation.h"
#include "train/weights/weights_file.h"

enum { MOST_TEXT_BYTES = 64 << 20, MOST_FILES_TRIED = 64 };

/* ---- The user's options ---- */

static bool is_photo_key(const recipe_key *key) {
    return key->for_predict && key->scope == FOR_PHOTOS;
}

keel_status refuse_guess_options(const options *o, const char *source, keel_error *error) {
    if (o->overrides.count == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s is for Paddle's own models; %s has the preprocessing and the classes",
                o->overrides.items[0].option, source);
}

static keel_status read_options(paddle_schema *s, const options *o, keel_error *error) {
    for (size_t i = 0; i < o->overrides.count; i++) {
        const char *key = o->overrides.items[i].key;
        if (recipe_key_find(key) && recipe_key_find(key)->for_predict) continue;
        return fail(error, KEEL_EINPUT,
                    "`keel predict` cannot set '%s'; it sets crop_share, filter, channel_order, "
                    "mean and scale",
                    show_text(key).text);
    }
    return recipe_read(&s->said, NULL, o->overrides.items, o->overrides.count, error);
}

static image_preparation corrected(const recipe *said, image_preparation p) {
    if (recipe_gave(said, "channel_order")) preparation_reorder(&p, said->photo.order);
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        const field *f = &key->field;
        if (is_photo_key(key) && recipe_gave(said, f->name))
            memcpy((char *)&p + f->offset - offsetof(recipe, photo), (const char *)said + f->offset,
                   f->type->size);
    }
    return p;
}

/* ---- Keel's notes ---- */

static keel_status read_notes(paddle_schema *s, keel_error *error) {
    char *text = NULL;
    TRY(text_read_file(&s->said.memory, s->notes, MOST_TEXT_BYTES, &text, error));
    json_error_t problem;
    json_t *json;
    TRY(parse_json(text, strlen(text), JSON_REJECT_DUPLICATES, &json, &problem, error));
    if (!json)
        return fail(error, KEEL_EINPUT, "%s:%d: this is not valid JSON: %s", s->notes, problem.line,
                    show_text(problem.text).text);
    keel_status status =
        schema_from_json(&s->said.memory, json_object_get(json, SCHEMA_KEY), &s->schema, error);
    json_decref(json);
    if (status != KEEL_OK) error_prepend(error, "%s: ", s->notes);
    return status;
}

static keel_status fail_notes(const paddle_schema *s, keel_error *error) {
    return fail(error, KEEL_EINPUT, "%s describes another model than the one beside it", s->notes);
}

static keel_status begin_from_notes(paddle_schema *s, const options *o, const paddle_var *input,
                                    keel_error *error) {
    TRY(refuse_guess_options(o, s->notes, error));
    TRY(read_notes(s, error));
    const int64_t *dim = s->schema.shape.dim;
    if (s->schema.shape.rank == 3)
        s->form = (picture_form){{(int)dim[1], (int)dim[0]}, (int)dim[2], false};
    int64_t features = shape_span(input->shape, 1, input->shape.rank);
    return features == (int64_t)schema_features(&s->schema) ? KEEL_OK : fail_notes(s, error);
}

/* ---- Guessing the inputs ---- */

typedef enum input_kind { INPUT_UNKNOWN, INPUT_PHOTOS, INPUT_IDX, INPUT_TABLE } input_kind;

/* A pipe can be read only once, so it is not looked into. */
static input_kind kind_of_file(arena *a, const char *path) {
    if (is_named_like_picture(path) || holds_picture(path)) return INPUT_PHOTOS;
    byte_source *source = NULL;
    keel_status status = file_size(path, &(size_t){0}, NULL);
    if (status == KEEL_OK) status = source_open(path, &source, NULL);
    a->failed |= status == KEEL_EMEMORY;
    if (status != KEEL_OK) return INPUT_UNKNOWN;
    bool is_idx = idx_recognise(source);
    source_close(source);
    return is_idx ? INPUT_IDX : INPUT_TABLE;
}

/* A folder of pictures may have a list or a note among them. A lack of memory shows in the arena.
 */
static input_kind kind_of_input(arena *a, const char *path) {
    input_kind kind = INPUT_UNKNOWN;
    file_walk walk = {.start = path};
    walk_entry entry;
    for (int tried = 0; tried < MOST_FILES_TRIED && kind != INPUT_PHOTOS && kind != INPUT_IDX;
         tried++) {
        a->failed |= walk_next(&walk, &entry, NULL) != KEEL_OK;
        if (a->failed || !entry.path) break;
        kind = kind_of_file(a, entry.path);
    }
    walk_end(&walk);
    return kind;
}

/* With one more column for a label, which a table may have or lack. */
static keel_status guess_table(paddle_schema *s, const options *o, keel_shape shape,
                               keel_error *error) {
    bool is_known = true;
    for (int axis = 1; axis < shape.rank; axis++) is_known &= shape.dim[axis] > 0;
    int64_t features = shape_span(shape, 1, shape.rank);
    if (!is_known || features >= DATA_MAX_COLUMNS)
        return fail(error, KEEL_EINPUT, "%s takes %s, which a table's row cannot be", o->run,
                    show_shape(shape).text);
    data_schema *schema = &s->schema;
    s->form = (picture_form){0};
    schema->shape = KEEL_SHAPE(features);
    schema->column_count = (size_t)features + 1;
    schema->columns = ARENA_NEW(&s->said.memory, schema_column, schema->column_count);
    if (!schema->columns) return fail_memory(error);
    for (int64_t i = 0; i <= features; i++)
        schema->columns[i] =
            (schema_column){"", i < features ? COLUMN_NUMBER : COLUMN_LABEL, .scaling = {0, 1}};
    return KEEL_OK;
}

/* Their numbers are filled in with the task. */
static keel_status guess_pictures(paddle_schema *s, input_kind kind, keel_error *error) {
    picture_form *form = &s->form;
    if (form->size.width == 0) form->size = usual_preparation.size;
    if (recipe_gave(&s->said, "size")) form->size = s->said.photo.size;
    int channels = kind == INPUT_IDX ? form->channels : IMAGE_CHANNELS;
    s->schema.shape = KEEL_SHAPE(form->size.height, form->size.width, channels);
    if (schema_features(&s->schema) > DATA_MAX_FEATURES)
        return fail(error, KEEL_EINPUT, "pictures of %dx%d are too large", form->size.width,
                    form->size.height);
    if (kind != INPUT_IDX) {
        s->schema.photo = &s->said.photo;
        return KEEL_OK;
    }
    s->schema.channels = ARENA_NEW(&s->said.memory, scaling, (size_t)channels);
    return s->schema.channels ? KEEL_OK : fail_memory(error);
}

keel_status paddle_schema_begin(paddle_schema *s, const options *o, const paddle_model *m,
                                const paddle_var *input, keel_error *error) {
    const char *notes = path_beside(&s->said.memory, m->files.program, PADDLE_NOTES);
    if (!notes) return fail_memory(error);
    if (path_kind_of(notes) != PATH_MISSING) s->notes = notes;
    if (s->notes) return begin_from_notes(s, o, input, error);

    TRY(read_options(s, o, error));
    s->form = picture_form_of(input);
    input_kind kind = kind_of_input(&s->said.memory, o->inputs.items[0]);
    if (s->said.memory.failed) return fail_memory(error);
    bool is_coloured = input->shape.rank == 4 && s->form.channels == IMAGE_CHANNELS;
    bool is_picture = kind == INPUT_PHOTOS || kind == INPUT_IDX;
    if (s->form.channels > 0 && (is_picture || is_coloured)) return guess_pictures(s, kind, error);
    if (is_picture)
        return fail(error, KEEL_EINPUT, "%s takes %s, which a picture cannot be", o->run,
                    show_shape(input->shape).text);
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (is_photo_key(key) && recipe_gave(&s->said, key->field.name))
            return fail(error, KEEL_EINPUT, "%s is for pictures, and a table is fed as it is",
                        key->field.name);
    return guess_table(s, o, input->shape, error);
}

static void finish_inputs(paddle_schema *s, reporter *report) {
    data_schema *schema = &s->schema;
    if (schema->columns) {
        report_notice(report,
                      "a row's first %zu cells are fed in their order, unscaled, with 0 for a "
                      "missing one; one more is taken for a label",
                      schema_features(schema));
        return;
    }
    image_preparation p =
        corrected(&s->said, paddle_preparation(s->form, task_marks_photos(schema->task)));
    s->said.photo = p;
    for (int c = 0; schema->channels && c < s->form.channels; c++)
        schema->channels[c] = (scaling){255.0 * p.mean[c], 255.0 * p.deviation[c]};
    report_preparation(&p, report);
}

/* ---- Guessing the classes ---- */

static char *trimmed(char *text) {
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end > 0 && strchr(" \t", text[end - 1]);) text[--end] = '\0';
    return text;
}

/* A detector's list may leave the background out. Two classes may share a name, as in ImageNet. */
static keel_status name_classes(paddle_schema *s, const paddle_answer *answer, keel_error *error) {
    arena *a = &s->said.memory;
    const char *path = s->said.data.classes;
    word_list names = {0};
    char *text = NULL;
    TRY(text_read_file(a, path, MOST_TEXT_BYTES, &text, error));
    while (text && names.count <= DATA_MAX_CLASSES) {
        const char *name = trimmed(strsep(&text, "\n"));
        if (*name && !LIST_PUSH(a, &names, name)) return fail_memory(error);
    }
    size_t wanted = s->schema.class_count, background = wanted;
    if (answer->scores && answer->background >= 0 && names.count + 1 == wanted)
        background = (size_t)answer->background;
    if (names.count + (background < wanted) != wanted)
        return fail(error, KEEL_EINPUT, "%s lists %zu classes, and the model has %zu", path,
                    names.count, wanted);
    for (size_t i = 0; i < names.count; i++)
        s->schema.classes[i + (i >= background)] = names.items[i];
    return KEEL_OK;
}

static keel_status finish_classes(paddle_schema *s, const paddle_answer *answer,
                                  keel_error *error) {
    arena *a = &s->said.memory;
    data_schema *schema = &s->schema;
    size_t count = schema->class_count = (size_t)answer->classes;
    mask_value *values = ARENA_NEW(a, mask_value, count);
    schema->classes = ARENA_NEW(a, const char *, count);
    for (size_t i = 0; !a->failed && i < count; i++) {
        schema->classes[i] = arena_format(a, "%zu", i);
        values[i] = (mask_value)i;
    }
    if (a->failed) return fail_memory(error);
    if (schema->task == DATA_TASK_SEGMENT) schema->masks = (mask_rule){values, NO_MASK_VALUE};
    if (!s->said.data.classes) return KEEL_OK;
    if (count == 0)
        return fail(error, KEEL_EINPUT, "--classes names classes, and a regression has none");
    return name_classes(s, answer, error);
}

keel_status paddle_schema_finish(paddle_schema *s, const options *o, const paddle_answer *answer,
                                 reporter *report, keel_error *error) {
    data_schema *schema = &s->schema;
    if (s->notes) {
        bool agrees =
            schema->task == answer->task && (int64_t)schema->class_count == answer->classes;
        return agrees ? KEEL_OK : fail_notes(s, error);
    }
    schema->task = answer->task;
    schema->target = (scaling){0, 1};
    TRY(finish_classes(s, answer, error));
    report_notice(report, "%s is a Paddle model, for %s by its shape; it holds no preprocessing",
                  o->run, task_for(schema)->name);
    if (schema->class_count > 0 && !s->said.data.classes)
        report_notice(report, "its %zu classes are numbered from 0; --classes FILE names them",
                      schema->class_count);
    finish_inputs(s, report);
    return KEEL_OK;
}

void paddle_schema_free(paddle_schema *s) {
    recipe_free(&s->said);
    *s = (paddle_schema){0};
}
