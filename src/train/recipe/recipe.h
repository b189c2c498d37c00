/* All that decides the result of a run, besides the data's content.
 *
 *     recipe r = {0};
 *     recipe_read(&r, path, overrides, count, error);       what the user said
 *     recipe_resolve(&r, inherited, needs, report, error);  the rest, from the model's defaults
 *     recipe_free(&r);                                      also after a failure
 */
#ifndef KEEL_TRAIN_RECIPE_RECIPE_H
#define KEEL_TRAIN_RECIPE_RECIPE_H

#include "base/report.h"
#include "base/strbuf.h"
#include "boxes/nms.h"
#include "data/options.h"
#include "device/choice.h"
#include "keel/run.h"
#include "kernels/precision.h"
#include "models/builtin.h"
#include "train/recipe/schedule.h"

/* A key set on the command line: by its own option, or by --set. */
typedef struct recipe_override {
    const char *option; /* like "--lr", for messages */
    const char *key, *value;
} recipe_override;

typedef struct factor_list {
    keel_rate_factor *items;
    size_t count;
} factor_list;

/* The keys that count only through what recipe_resolve() makes of them. */
typedef struct recipe_wording {
    const builtin_model *model;
    integer_list hidden;
    prior_list priors;
    layer_list layers;
    text_list freeze;
    factor_list lr_factors;
    double momentum, beta1, beta2, rho;
    bool augment;
    image_augmentation varied;
    double score_threshold, nms_overlap;
    int64_t nms_top_k, nms_keep;
} recipe_wording;

/* Scores that end a run, once one is reached at so many checks in a row. 0 is no goal. */
typedef struct goals {
    double loss, metric;
    int64_t checks;
} goals;

enum { MOST_RECIPE_KEYS = 128 };

typedef struct recipe {
    arena memory;
    bool given[MOST_RECIPE_KEYS]; /* whether the user set each key: see recipe_gave() */
    recipe_wording said;

    /* Valid after recipe_read(). Paths can be opened as they are. */
    data_options data;
    const char *weights; /* what to start from, or NULL */
    bool balance;
    uint64_t seed;
    engine_choice engine;

    /* Valid after recipe_resolve(). */
    model model;
    int64_t batch, group;
    precision_kind precision;
    int64_t patience;  /* epochs with no new best that end the run; 0 for never */
    int64_t val_every; /* epochs */
    goals stop;
    nms_options nms;
    double label_smoothing;
    image_preparation photo;
    image_augmentation augmentation;
    const char *photo_key; /* the first that is for photos alone and not at its default, or NULL */
    const char *idle_keys[DATA_TASK_SEGMENT + 1]; /* likewise for those that a task does not read */
    keel_optimizer optimizer;
    schedule schedule;                    /* with the rate and the number of epochs */
    const keel_rate_factor *rate_factors; /* frozen layers included, at 0 */
    size_t rate_factor_count;
} recipe;

/* Reads a YAML file, unless `path` is NULL, then the overrides. Reports all problems together. */
keel_status recipe_read(recipe *r, const char *path, const recipe_override *overrides, size_t count,
                        keel_error *error);
/* Reads what recipe_write() wrote. */
keel_status recipe_read_text(recipe *r, const char *yaml, keel_error *error);
bool recipe_gave(const recipe *r, const char *key);
/* Whether the user chose a network, by `model` or by `layers`. */
bool recipe_names_model(const recipe *r);

/* What the starting weights bring. Each part may be NULL, serves where the recipe is silent, and is
 * copied. */
typedef struct inheritance {
    const model *model;
    const image_preparation *photo; /* its size is 0 if the weights do not tell */
} inheritance;

enum { NEEDS_MODEL = 1, NEEDS_DATA = 2, NEEDS_ALL = NEEDS_MODEL | NEEDS_DATA };

/* Fills in defaults, checks keys against each other, and warns of those that have no effect. Fails
 * when the recipe lacks what `needs` has a bit for. */
keel_status recipe_resolve(recipe *r, inheritance inherited, unsigned needs, reporter *report,
                           keel_error *error);

/* Brings the wishes of a --resume command (read; it need not be resolved) into the run's own
 * recipe (resolved), after `step` updates. Paths are taken over, since data is known by content
 * and may have moved. More epochs extend the schedule, and more patience is taken over. Any other
 * key that `asked` gives must be as it was: the error names the first that is not, with both
 * values. `changed` tells whether the recipe needs to be written again. */
keel_status recipe_resume(recipe *run, const recipe *asked, int64_t step, bool *changed,
                          keel_error *error);

/* Whether a run with the first patience goes on at least as long as one with the second. */
bool patience_outlasts(int64_t patience, int64_t other);

/* Appends a resolved recipe as YAML that reproduces the run exactly, from any directory. */
keel_status recipe_write(const recipe *r, strbuf *yaml, keel_error *error);
/* The same keys and values, as a new object. */
keel_status recipe_to_json(const recipe *r, json_t **json, keel_error *error);
/* Less those that may be paths, since files are known by their content. */
keel_status recipe_to_json_without_paths(const recipe *r, json_t **json, keel_error *error);

void recipe_free(recipe *r);

#endif
