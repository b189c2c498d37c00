#include "train/recipe_keys.h"

#include <float.h>
#include <string.h>

#include "base/text_number.h"
#include "train/weights_source.h"

enum { MAX_EPOCHS = 1000000, MAX_BATCH = 1 << 24 };

/* ---- Types that only recipes have ---- */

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

/* Like "0.2", "0,2" or "20%". */
static bool parse_share(const char *text, double *share) {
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
        if (json_object_set_new(object, item->name, json_real(item->factor)) == 0) continue;
        json_decref(object);
        return NULL;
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

static const field_type field_columns = {sizeof(column_list), read_columns, columns_to_json};
static const field_type field_split = {sizeof(const char *), read_split, split_to_json};
static const field_type field_milestones = {sizeof(real_list), read_milestones, milestones_to_json};
static const field_type field_factors = {sizeof(factor_list), read_factors, factors_to_json};
static const field_type field_extensions = {sizeof(extension_list), read_extensions,
                                            extensions_to_json};

/* ---- The table ---- */

/* In the order of their enums. */
static const char *const task_names[] = {"auto", "classify", "regress", NULL};
const char *const header_names[] = {"auto", "yes", "no", NULL};
const char *const decimal_names[] = {"auto", "point", "comma", NULL};
const char *const method_names[] = {"sgd",   "momentum", "nesterov", "adam",
                                    "adamw", "adamax",   "rmsprop",  NULL};
const char *const schedule_names[] = {"constant", "piecewise", "exponential", "cosine", NULL};

#define KEY(key, kind, member) .name = (key), .type = &(kind), .offset = offsetof(recipe, member)
#define FROM_TO(low, high) .range = {.min = (low), .max = (high)}
#define UP_TO(high) .range = {.above_min = true, .max = (high)}
#define BELOW_ONE .range = {.max = 1, .below_max = true}

enum {
    ADAM_FAMILY = 1U << KEEL_ADAM | 1U << KEEL_ADAMW | 1U << KEEL_ADAMAX,
    RMSPROP = 1U << KEEL_RMSPROP,
    WITH_MOMENTUM = 1U << KEEL_MOMENTUM | 1U << KEEL_NESTEROV | RMSPROP,
    PIECEWISE = 1U << SCHEDULE_PIECEWISE,
    EXPONENTIAL = 1U << SCHEDULE_EXPONENTIAL,
    COSINE = 1U << SCHEDULE_COSINE,
};

/* Defaults that depend on the model or the optimizer are in recipe_resolve.c. */
const recipe_key recipe_keys[] = {
    {{KEY("model", field_builtin, said.model)},
     "mlp or cnn",
     .section = "Model",
     .argument = "NAME"},
    {{KEY("hidden", field_integers, said.hidden), FROM_TO(1, MAX_UNITS)},
     .comment = "the widths of the model's hidden dense layers"},
    {{KEY("layers", field_layers, said.layers)},
     .comment = "a network of your own, in place of model"},
    {{KEY("weights", field_text, weights), .also_known_as = "pretrained"},
     "a weights file or a run to start from",
     .argument = "SOURCE",
     .is_path = true},
    {{KEY("freeze", field_texts, said.freeze)},
     "layers that do not learn; body means all but the head",
     .argument = "LAYERS",
     .accumulates = true},

    {{KEY("data", field_text, data.data), .also_known_as = "train"},
     "a table, or IDX images",
     .section = "Data",
     .argument = "PATH",
     .is_path = true},
    {{KEY("val", field_split, data.val), .also_known_as = "test"},
     "a path, a share or none (default: the data's own, else 0.1)",
     .argument = "SPLIT",
     .is_path = true},
    {{KEY("label", field_text, data.label), .also_known_as = "target"},
     "the column to learn, by name or from 1 (default: the last)",
     .argument = "COLUMN"},
    {{KEY("task", field_choice, data.task), .choices = task_names},
     "auto, classify or regress",
     .argument = "TASK"},
    {{KEY("drop", field_columns, data.drop)},
     "columns to leave out",
     .argument = "COLUMNS",
     .accumulates = true},
    {{KEY("categorical", field_columns, data.categorical)},
     "columns whose numbers are categories",
     .argument = "COLUMNS",
     .accumulates = true},
    {{KEY("classes", field_text, data.classes)},
     "a file with one class name a line",
     .argument = "FILE",
     .is_path = true},
    {{KEY("header", field_choice, data.spelling.header), .choices = header_names},
     "whether a table names its columns: auto, yes or no",
     .argument = "CHOICE"},
    {{KEY("decimal", field_choice, data.spelling.decimal), .choices = decimal_names},
     "a table's decimal mark: auto, point or comma",
     .argument = "MARK"},
    {{KEY("balance", field_bool, balance)}, "weigh classes by their rarity", .argument = ""},

    {{KEY("epochs", field_integer, schedule.epochs), .preset = "20", FROM_TO(1, MAX_EPOCHS)},
     "passes over the data",
     .section = "Training",
     .argument = "N"},
    {{KEY("batch", field_integer, batch), .preset = "128", FROM_TO(1, MAX_BATCH)},
     "samples in one update",
     .argument = "N"},
    {{KEY("group", field_integer, group), .preset = "128", FROM_TO(1, MAX_BATCH)},
     "the most samples that share memory and batch-norm statistics",
     .argument = "N"},
    {{KEY("patience", field_integer, patience), FROM_TO(0, MAX_EPOCHS),
      .also_known_as = "early_stopping"},
     "stop after so many epochs with no new best; 0 for never",
     .argument = "N"},
    {{KEY("seed", field_integer, seed)},
     "decides the first weights, shuffling and dropout",
     .argument = "N"},

    {{KEY("optimizer", field_choice, optimizer.method), .preset = "adam", .choices = method_names},
     "sgd, momentum, nesterov, adam, adamw, adamax or rmsprop",
     .section = "Optimizer",
     .argument = "NAME"},
    {{KEY("lr", field_real, schedule.rate), UP_TO(FLT_MAX), .also_known_as = "learning_rate"},
     "the learning rate, before the schedule",
     .argument = "RATE"},
    {{KEY("lr_factors", field_factors, said.lr_factors), FROM_TO(0, 1e6)},
     .comment = "scales lr by layer, like {body: 0.1, fc1.bias: 2}"},
    {{KEY("momentum", field_real, said.momentum), BELOW_ONE},
     "for momentum, nesterov and rmsprop",
     .methods = WITH_MOMENTUM},
    {{KEY("beta1", field_real, said.beta1), BELOW_ONE},
     "adam, adamw, adamax: the memory of gradients",
     .methods = ADAM_FAMILY},
    {{KEY("beta2", field_real, said.beta2), BELOW_ONE},
     "adam, adamw, adamax: the memory of their size",
     .methods = ADAM_FAMILY},
    {{KEY("rho", field_real, said.rho), BELOW_ONE},
     "rmsprop: the memory of squared gradients",
     .methods = RMSPROP},
    {{KEY("centered", field_bool, optimizer.centered)},
     "rmsprop: subtract the squared mean gradient",
     .methods = RMSPROP},
    {{KEY("epsilon", field_real, optimizer.epsilon), FROM_TO(1e-30, 1)},
     "keeps the divisor of rmsprop and the adams above zero",
     .methods = ADAM_FAMILY | RMSPROP},
    {{KEY("weight_decay", field_real, optimizer.weight_decay), FROM_TO(0, 1e6),
      .also_known_as = "l2"},
     .comment = "joins the gradient; adamw shrinks the weights instead"},
    {{KEY("clip_value", field_real, optimizer.clip_value), FROM_TO(0, FLT_MAX)},
     .comment = "the largest element of a gradient; 0 for any"},
    {{KEY("clip_norm", field_real, optimizer.clip_norm), FROM_TO(0, FLT_MAX)},
     .comment = "the largest norm of all gradients together; 0 for any"},

    {{KEY("schedule", field_choice, schedule.kind), .preset = "cosine", .choices = schedule_names},
     "constant, piecewise, exponential or cosine",
     .section = "Schedule (lengths are in epochs, and may be fractions)"},
    {{KEY("warmup", field_real, schedule.warmup), FROM_TO(0, MAX_EPOCHS)},
     .comment = "how long the rate takes to rise to lr"},
    {{KEY("milestones", field_milestones, schedule.milestones), UP_TO(MAX_EPOCHS),
      .also_known_as = "boundaries"},
     "piecewise: when the rate changes",
     .schedules = PIECEWISE},
    {{KEY("milestone_factors", field_reals, schedule.factors), FROM_TO(0, 1e6)},
     "piecewise: the share of lr after each, in place of decay",
     .schedules = PIECEWISE},
    {{KEY("decay", field_real, schedule.decay), .preset = "0.1", UP_TO(1),
      .also_known_as = "gamma"},
     "the factor at a milestone, or over decay_every",
     .schedules = PIECEWISE | EXPONENTIAL},
    {{KEY("decay_every", field_real, schedule.decay_every), .preset = "10",
      FROM_TO(1e-9, MAX_EPOCHS), .also_known_as = "decay_steps"},
     "exponential: how long one decay takes",
     .schedules = EXPONENTIAL},
    {{KEY("staircase", field_bool, schedule.staircase)},
     "hold the rate for decay_every, or for an epoch of cosine",
     .schedules = EXPONENTIAL | COSINE},
    {{KEY("extensions", field_extensions, schedule.extensions)},
     .comment = "kept by --resume: the epochs planned before each step"},
    {{0}, .comment = NULL},
};

_Static_assert(COUNT(recipe_keys) <= 64, "each key needs a bit in recipe.given");

const recipe_key *recipe_key_find(const char *name) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (strcmp(key->field.name, name) == 0) return key;
    return NULL;
}

uint64_t recipe_key_bit(const recipe_key *key) {
    return UINT64_C(1) << (key - recipe_keys);
}

const char *recipe_key_path(const recipe_key *key, const recipe *r) {
    if (!key->is_path) return NULL;
    const char *text = *(const char *const *)((const char *)r + key->field.offset);
    if (text && text == r->weights) return weights_source_is_path(text) ? text : NULL;
    if (!text || key->field.type != &field_split) return text;
    double share = 0;
    return strcmp(text, "none") == 0 || parse_share(text, &share) ? NULL : text;
}

void recipe_key_set_path(const recipe_key *key, recipe *r, const char *path) {
    *(const char **)((char *)r + key->field.offset) = path;
}

keel_status recipe_key_equal(const recipe_key *key, const recipe *a, const recipe *b, bool *equal,
                             keel_error *error) {
    json_t *first = field_to_json(&key->field, a);
    json_t *second = field_to_json(&key->field, b);
    bool is_known = first && second;
    *equal = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return is_known ? KEEL_OK : fail_memory(error);
}
