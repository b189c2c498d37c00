#include "train/options/table.h"

#include <string.h>
#include <strings.h>

#include "base/text_number.h"
#include "train/recipe/keys.h"

const verb_spec verb_specs[VERB_COUNT] = {
    [VERB_TRAIN] = {"train", "[RECIPE.yaml] [options]", "train a model on data",
                    "A model and data are enough. Options override the recipe.",
                    "keel train --model resnet50 --data photos/ --weights pretrained",
                    .takes_recipe = true},
    [VERB_PLAN] = {"plan", "[RECIPE.yaml] [options]",
                   "show the layers and the memory that training would take",
                   "It takes the command of `keel train`, and trains and writes nothing.",
                   "keel plan --model cnn --data digits/ --batch 256", .takes_recipe = true},
    [VERB_CHECK] = {"check", "[RECIPE.yaml] [options]",
                    "count the samples of each class, and name every problem",
                    "It takes the command of `keel train`, or just --data, and trains nothing.",
                    "keel check --data photos/ --preview sheet.png", .takes_recipe = true},
    [VERB_EVAL] = {"eval", "RUN --data PATH [options]", "score trained weights on labelled data",
                   "RUN is a weights file, or a run's folder: its best weights, else its latest.",
                   "keel eval runs/1 --data test.csv", .takes_recipe = false},
    [VERB_PREDICT] =
        {"predict", "RUN INPUT... [options]", "write a prediction for each input",
         "RUN is a weights file, or a run's folder: its best weights, else its latest.\n"
         "It may also be a Paddle inference model.",
         "keel predict runs/1 new.csv --keep id --out predictions.csv", .takes_recipe = false},
    [VERB_EXPORT] = {"export", "RUN --format onnx|paddle --out PATH",
                     "write a trained model for another framework",
                     "RUN is a weights file, or a run's folder: its best weights, else its latest.",
                     "keel export runs/1 --format onnx --out model.onnx", .takes_recipe = false},
    [VERB_VERIFY] =
        {"verify", "[RECIPE.yaml] [options]",
         "train a few steps on each device alone, and compare every tensor",
         "It takes the command of `keel train`, and writes nothing. It takes 3 steps, or "
         "--steps.\nA single device is compared with cpu, and cpu with ref.",
         "keel verify --model cnn --data digits/ --device cpu,opencl:0", .takes_recipe = true},
    [VERB_DEVICES] =
        {"devices", "[options]", "list the devices, and say why any driver is absent",
         "Each GPU is first compared with the plain loops, which can take some seconds.",
         "keel devices --json", .takes_recipe = false},
    [VERB_RECIPE] = {"recipe", "[RECIPE.yaml] [options]",
                     "print a recipe with every key, its default and a comment",
                     "Edit the output, and give it to `keel train`.",
                     "keel recipe --model mlp --data flowers.csv > flowers.yaml",
                     .takes_recipe = true},
};

/* Like "900M", "1.5G" or "2GiB"; the units are binary. Gives 0 for anything else. */
static uint64_t parse_size(const char *text) {
    static const char units[] = "KkMmGgTt";
    size_t digits = strspn(text, "0123456789.");
    const char *rest = text + digits + strspn(text + digits, " ");
    const char *unit = *rest ? strchr(units, *rest) : NULL;
    double bytes = 0;
    bool is_number = parse_number(text, digits, '.', &bytes);
    if (unit) {
        bytes *= (double)(UINT64_C(1) << (10 * ((unit - units) / 2 + 1)));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    bool is_size = is_number && (!*rest || strcasecmp(rest, "B") == 0) && bytes < 0x1p63;
    return is_size ? (uint64_t)bytes : 0;
}

/* Like "host=8G,gpu=10G", or either half. */
static bool parse_caps(char *text, memory_budget *budget) {
    while (text) {
        char *size = strsep(&text, ",");
        const char *place = strsep(&size, "=");
        bool is_host = strcmp(place, "host") == 0;
        uint64_t *cap = is_host ? &budget->host : &budget->each_gpu;
        if (!size || *cap > 0 || (!is_host && strcmp(place, "gpu") != 0)) return false;
        *cap = parse_size(size);
        if (*cap == 0) return false;
    }
    return true;
}

static bool read_budget(setting_reader *r, const field *f, const setting *s, void *value) {
    uint64_t both = parse_size(s->text);
    memory_budget budget = {both, both};
    char *copy = arena_text(r->memory, s->text);
    if (!copy) return false;
    if (both == 0 && !parse_caps(copy, &budget))
        return field_reject(r, f, s, "a size like 900M or 2G, or two like host=8G,gpu=10G");
    *(memory_budget *)value = budget;
    return true;
}

/* Whoever repeats the option wants both columns, so the last must not win in silence. */
static bool read_kept(setting_reader *r, const field *f, const setting *s, void *value) {
    if (*(const char **)value) return setting_reject(r, s, "only one column can be kept");
    return field_text.read(r, f, s, value);
}

static const char *const format_names[] = {"onnx", "paddle", NULL};

static bool read_format(setting_reader *r, const field *f, const setting *s, void *value) {
    int index = 0;
    if (!field_choice.read(r, f, s, &index)) return false;
    *(export_format *)value = (export_format)(FORMAT_ONNX + index);
    return true;
}

/* Options are never written. */
static const field_type field_format = {.size = sizeof(export_format), .read = read_format};
static const field_type field_budget = {.size = sizeof(memory_budget), .read = read_budget};
static const field_type field_kept = {.size = sizeof(const char *), .read = read_kept};

#define OPTION(key, kind, member)                                                                  \
    .name = (key), .type = &(kind), .offset = offsetof(options, member)

enum {
    TRAINING = 1U << VERB_TRAIN | 1U << VERB_PLAN | 1U << VERB_CHECK | 1U << VERB_VERIFY,
    CHECK = 1U << VERB_CHECK,
    EVAL = 1U << VERB_EVAL,
    PREDICT = 1U << VERB_PREDICT,
    EXPORT = 1U << VERB_EXPORT,
    DEVICES = 1U << VERB_DEVICES,
    RECIPE = 1U << VERB_RECIPE,
    COMPUTING = TRAINING | EVAL | PREDICT,
};

const option_spec option_specs[] = {
    {{OPTION("data", field_text, data)},
     "PATH",
     "labelled data, of the kind that the weights were trained on",
     EVAL},
    {{OPTION("root", field_text, root)},
     "DIR",
     "where the paths in a list start (default: its folder)",
     EVAL | PREDICT},
    {{OPTION("skip-bad", field_bool, skip_bad)},
     "",
     "go on without the photos that cannot be read",
     EVAL},
    {{OPTION("preview", field_text, preview)},
     "FILE.png",
     "draw some training images and their truths, as the network gets them",
     CHECK},
    {{OPTION("top", field_integer, top), .range = {.min = 1, .max = DATA_MAX_CLASSES}},
     "K",
     "list the K likeliest classes",
     PREDICT},
    {{OPTION("threshold", field_real, threshold), .range = {.above_min = true, .max = 1}},
     "SCORE",
     "list the boxes that score above this (default: 0.5)",
     PREDICT},
    {{OPTION("draw", field_bool, draw)},
     "",
     "draw the boxes or masks on copies of the photos, in --out",
     PREDICT},
    {{OPTION("keep", field_kept, keep)}, "COLUMN", "copy this column to the output", PREDICT},
    {{OPTION("out", field_text, out), .also_known_as = "output"},
     "PATH",
     "a file in place of stdout; for masks and drawings, a new folder",
     PREDICT},
    {{OPTION("format", field_format, format), .choices = format_names},
     "NAME",
     "onnx or paddle",
     EXPORT},
    {{OPTION("out", field_text, out), .also_known_as = "output"},
     "PATH",
     "a new file for onnx; a new folder for paddle",
     EXPORT},
    {{OPTION("header", field_choice, spelling.header), .choices = header_names},
     "CHOICE",
     "whether a table names its columns: auto, yes or no",
     EVAL | PREDICT},
    {{OPTION("decimal", field_choice, spelling.decimal), .choices = decimal_names},
     "MARK",
     "a table's decimal mark: auto, point or comma",
     EVAL | PREDICT},
    {{OPTION("out", field_text, out), .also_known_as = "output"},
     "DIR",
     "the run's folder (default: a new one under runs/)",
     TRAINING},
    {{OPTION("resume", field_bool, resume)},
     "",
     "go on with the run in --out, to the same bits",
     TRAINING},
    {{OPTION("steps", field_integer, steps), .range = {.min = 1}},
     "N",
     "stop once N updates are done in all",
     TRAINING},
    {{OPTION("save-every", field_integer, save_every), .range = {.min = 1}},
     "N",
     "also keep numbered weights every N epochs",
     TRAINING},
    {{OPTION("log-every", field_integer, log_every), .range = {.min = 1}},
     "N",
     "also print the loss every N steps",
     TRAINING},
    {{OPTION("profile", field_bool, profile)},
     "",
     "time each layer, and write a trace for Perfetto",
     TRAINING},
    {{OPTION("device", field_text, device), .also_known_as = "gpu"},
     "LIST",
     "auto, or a comma list of cpu, ref, opencl:N and cuda:N",
     COMPUTING},
    {{OPTION("threads", field_integer, threads), .range = {.min = 1, .max = MAX_THREADS},
      .also_known_as = "workers"},
     "N",
     "default: the cores that Keel may use",
     COMPUTING},
    {{OPTION("memory", field_budget, memory)},
     "SIZE",
     "a cap like 2G, or host=8G,gpu=10G (default: what is free)",
     COMPUTING},
    {{OPTION("json", field_bool, json)},
     "",
     "print the result as JSON",
     COMPUTING | DEVICES | RECIPE},
    {{0}, .comment = NULL},
};
