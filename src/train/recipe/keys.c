#include "train/recipe/keys.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

#include "image/channels_field.h"
#include "train/recipe/fields.h"
#include "train/weights/weights_source.h"

enum { MAX_BATCH = 1 << 24 };

/* In the order of their enums. */
static const char *const task_names[] = {"auto", "classify", "regress", "detect", "segment", NULL};
const char *const header_names[] = {"auto", "yes", "no", NULL};
const char *const decimal_names[] = {"auto", "point", "comma", NULL};
static const char *const engine_names[] = {"own", "vendor", NULL};
static const char *const filter_names[] = {"bilinear", "bicubic", "lanczos", NULL};
static const char *const order_names[] = {"rgb", "bgr", NULL};
static const char *const precision_names[] = {"fp32", "bf16", NULL};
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
    DETECT = 1U << DATA_TASK_DETECT,
    SEGMENT = 1U << DATA_TASK_SEGMENT,
    ONE_ANSWER = 1U << DATA_TASK_CLASSIFY | 1U << DATA_TASK_REGRESS,
};

/* Defaults that depend on the model, the weights or the optimizer are in defaults.c. */
const recipe_key recipe_keys[] = {
    {{KEY("model", field_builtin, said.model)},
     "a built-in network, like mlp, cnn, resnet50, resnet18-ssd or unet",
     .section = "Model",
     .argument = "NAME"},
    {{KEY("hidden", field_integers, said.hidden), FROM_TO(1, MAX_UNITS)},
     .comment = "the widths of the model's hidden dense layers"},
    {{KEY("priors", field_priors, said.priors), .also_known_as = "anchors"},
     .comment = "a detector's, by feature map, in shares of the shorter side"},
    {{KEY("layers", field_layers, said.layers)},
     .comment = "a network of your own, in place of model"},
    {{KEY("weights", field_text, weights), .also_known_as = "pretrained"},
     "what to start from: pretrained, hf:ORG/NAME, a file or a run",
     .argument = "SOURCE",
     .is_path = true},
    {{KEY("freeze", field_texts, said.freeze)},
     "layers that do not learn; body means all but the head",
     .argument = "LAYERS",
     .accumulates = true},

    {{KEY("data", field_text, data.data), .also_known_as = "train"},
     "photos with classes, boxes or masks; a table; or IDX images",
     .section = "Data",
     .argument = "PATH",
     .is_path = true},
    {{KEY("val", field_split, data.val), .also_known_as = "test"},
     "a path, a share or none (default: the data's own, else 0.1)",
     .argument = "SPLIT",
     .is_path = true},
    {{KEY("root", field_text, data.root)},
     "where the paths in a list start (default: its folder)",
     .argument = "DIR",
     .is_path = true},
    {{KEY("skip_bad", field_bool, data.skip_bad)},
     "go on without the photos that cannot be read",
     .argument = ""},
    {{KEY("label", field_text, data.label), .also_known_as = "target"},
     "the column to learn, by name or from 1 (default: the last)",
     .argument = "COLUMN"},
    {{KEY("task", field_choice, data.task), .choices = task_names},
     "auto, classify, regress, detect or segment",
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
     .is_path = true,
     .for_predict = true},
    {{KEY("ignore", field_text, data.ignore), .also_known_as = "ignore_index"},
     "the value or class that masks leave out, or none (default: 255)",
     .argument = "VALUE",
     .tasks = SEGMENT},
    {{KEY("header", field_choice, data.spelling.header), .choices = header_names},
     "whether a table names its columns: auto, yes or no",
     .argument = "CHOICE"},
    {{KEY("decimal", field_choice, data.spelling.decimal), .choices = decimal_names},
     "a table's decimal mark: auto, point or comma",
     .argument = "MARK"},
    {{KEY("balance", field_bool, balance)}, "weigh classes by their rarity", .argument = ""},

    {{KEY("size", field_size, photo.size), .also_known_as = "image_size"},
     "what photos are resized to: N or WIDTHxHEIGHT",
     .section = "Photos",
     .argument = "SIZE",
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("crop_share", field_real, photo.crop_share), FROM_TO(0.1, 1),
      .also_known_as = "crop_pct"},
     "the middle share of the shorter side that is kept",
     .tasks = ONE_ANSWER,
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("filter", field_choice, photo.filter), .choices = filter_names,
      .also_known_as = "interpolation"},
     "for resizing: bilinear, bicubic or lanczos",
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("channel_order", field_choice, photo.order), .choices = order_names},
     "rgb or bgr",
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("mean", field_channels, photo.mean), FROM_TO(-1, 1)},
     "the network gets (byte / 255 - mean) / scale",
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("scale", field_channels, photo.deviation), FROM_TO(1e-4, 1e4), .also_known_as = "std"},
     "both are in channel_order",
     .scope = FOR_PHOTOS,
     .for_predict = true},
    {{KEY("augment", field_bool, said.augment)},
     "vary the training photos at random, by the keys below",
     .scope = FOR_PHOTOS},
    {{KEY("expand_chance", field_real, said.varied.chance.expand), FROM_TO(0, 1)},
     "how often the photo is first laid on a larger backdrop",
     .scope = FOR_AUGMENTING},
    {{KEY("expand", field_real, said.varied.expand), .preset = "2", FROM_TO(1, MOST_EXPANSION)},
     "its sides are up to so many times the photo's",
     .scope = FOR_AUGMENTING},
    {{KEY("crop_chance", field_real, said.varied.chance.crop), .preset = "1", FROM_TO(0, 1)},
     "how often a random crop is taken",
     .scope = FOR_AUGMENTING},
    {{KEY("crop_area", field_span, said.varied.area), .preset = "0.35, 1", FROM_TO(0.001, 1)},
     "a crop's share of the photo's area",
     .scope = FOR_AUGMENTING},
    {{KEY("crop_aspect", field_span, said.varied.aspect), .preset = "0.75, 1.33",
      FROM_TO(0.01, 100)},
     "its width over its height, relative to that of size",
     .scope = FOR_AUGMENTING},
    {{KEY("crop_overlap", field_span, said.varied.overlap), .preset = "0.1, 0.9", FROM_TO(0, 1)},
     "detection: the IoU that a crop is asked to have with some box",
     .tasks = DETECT,
     .scope = FOR_AUGMENTING},
    {{KEY("flip", field_real, said.varied.chance.flip), .preset = "0.5", FROM_TO(0, 1)},
     "the chance of swapping left and right",
     .scope = FOR_AUGMENTING},
    {{KEY("brightness", field_real, said.varied.brightness), FROM_TO(0, 1)},
     "changes by up to this share",
     .scope = FOR_AUGMENTING},
    {{KEY("contrast", field_real, said.varied.contrast), FROM_TO(0, 1)},
     "likewise",
     .scope = FOR_AUGMENTING},
    {{KEY("saturation", field_real, said.varied.saturation), FROM_TO(0, 1)},
     "likewise",
     .scope = FOR_AUGMENTING},
    {{KEY("hue", field_real, said.varied.hue), FROM_TO(0, 0.5)},
     "turns by up to this share of the colour wheel",
     .scope = FOR_AUGMENTING},
    {{KEY("brightness_chance", field_real, said.varied.chance.brightness), .preset = "1",
      FROM_TO(0, 1)},
     "how often it changes",
     .scope = FOR_AUGMENTING},
    {{KEY("contrast_chance", field_real, said.varied.chance.contrast), .preset = "1",
      FROM_TO(0, 1)},
     "likewise",
     .scope = FOR_AUGMENTING},
    {{KEY("saturation_chance", field_real, said.varied.chance.saturation), .preset = "1",
      FROM_TO(0, 1)},
     "likewise",
     .scope = FOR_AUGMENTING},
    {{KEY("hue_chance", field_real, said.varied.chance.hue), .preset = "1", FROM_TO(0, 1)},
     "likewise",
     .scope = FOR_AUGMENTING},

    {{KEY("score_threshold", field_real, said.score_threshold), .preset = "0.01", BELOW_ONE},
     "the boxes that count for mAP score above this",
     .section = "Detection",
     .tasks = DETECT},
    {{KEY("nms_overlap", field_real, said.nms_overlap), .preset = "0.45", FROM_TO(0, 1),
      .also_known_as = "nms_threshold"},
     "a box is dropped if its IoU with a better one is above this",
     .tasks = DETECT},
    {{KEY("nms_top_k", field_integer, said.nms_top_k), .preset = "400", FROM_TO(1, NMS_MOST_BOXES)},
     "the most boxes of a class that are compared",
     .tasks = DETECT},
    {{KEY("nms_keep", field_integer, said.nms_keep), .preset = "200", FROM_TO(1, NMS_MOST_BOXES),
      .also_known_as = "keep_top_k"},
     "the most boxes that a photo gets",
     .tasks = DETECT},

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
    {{KEY("precision", field_choice, precision), .choices = precision_names},
     "fp32, or bf16 for activations in half the memory",
     .argument = "TYPE"},
    {{KEY("val_every", field_integer, val_every), .preset = "1", FROM_TO(1, MAX_EPOCHS)},
     .comment = "the epochs between checks, which validate and save"},
    {{KEY("patience", field_integer, patience), FROM_TO(0, MAX_EPOCHS),
      .also_known_as = "early_stopping"},
     "stop after so many epochs with no new best; 0 for never",
     .argument = "N"},
    {{KEY("stop_loss", field_real, stop.loss), FROM_TO(0, FLT_MAX)},
     .comment = "stop once the training loss is this low; 0 for never"},
    {{KEY("stop_metric", field_real, stop.metric), FROM_TO(0, FLT_MAX)},
     .comment = "or once the validation metric is this good; 0 for never"},
    {{KEY("stop_checks", field_integer, stop.checks), .preset = "1", FROM_TO(1, MAX_EPOCHS)},
     .comment = "at so many checks in a row"},
    {{KEY("seed", field_integer, seed)},
     "decides the first weights, shuffling, augmentation and dropout",
     .argument = "N"},
    {{KEY("engine", field_choice, engine), .choices = engine_names},
     "own, or vendor: with oneDNN, and so not reproducible",
     .argument = "NAME"},
    {{KEY("label_smoothing", field_real, label_smoothing), BELOW_ONE},
     .comment = "the share of each label that is spread over all classes"},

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

_Static_assert(COUNT(recipe_keys) <= MOST_RECIPE_KEYS, "each key needs a place in recipe.given");

const recipe_key *recipe_key_find(const char *name) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (strcmp(key->field.name, name) == 0) return key;
    return NULL;
}

short_text recipe_key_option(const recipe_key *key) {
    short_text name;
    (void)snprintf(name.text, sizeof name.text, "%s", key->field.name);
    for (char *at = name.text; (at = strchr(at, '_'));) *at = '-';
    return name;
}

size_t recipe_key_index(const recipe_key *key) {
    return (size_t)(key - recipe_keys);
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
