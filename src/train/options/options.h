/* A parsed command line. */
#ifndef KEEL_TRAIN_OPTIONS_OPTIONS_H
#define KEEL_TRAIN_OPTIONS_OPTIONS_H

#include "run/memory.h"
#include "train/recipe/recipe.h"

typedef enum verb {
    VERB_NONE, /* only with `help` or `version` */
    VERB_TRAIN,
    VERB_PLAN,
    VERB_CHECK,
    VERB_EVAL,
    VERB_PREDICT,
    VERB_EXPORT,
    VERB_VERIFY,
    VERB_DEVICES,
    VERB_RECIPE,
} verb;

enum { VERB_COUNT = VERB_RECIPE + 1 };

typedef enum export_format { FORMAT_UNSET, FORMAT_ONNX, FORMAT_PADDLE } export_format;

typedef LIST(const char *) word_list;

/* What was not given is zero or NULL. Texts last as long as the arguments and the arena. */
typedef struct options {
    verb verb;
    bool help, version;

    /* train, plan, check, verify, recipe: the arguments of recipe_read() */
    const char *recipe_path;
    LIST(recipe_override) overrides;

    /* eval, predict, export */
    const char *run;  /* a weights file or a run's folder; never NULL */
    const char *data; /* eval; never NULL */
    word_list inputs; /* predict; at least one */
    int64_t top;      /* predict: how many classes to list */
    const char *keep; /* predict: a column to copy to the output */
    double threshold; /* predict: the score that a box must beat */
    bool draw;        /* predict: the answers, on copies of the photos */
    table_spelling spelling;
    const char *root; /* eval: as in a recipe, like the next */
    bool skip_bad;
    export_format format; /* export; never unset */

    /* None of these changes a result. */
    const char *device;
    int64_t threads;
    memory_budget memory;
    int64_t steps;   /* stop once this many updates are done in all; at least 1 if given */
    const char *out; /* train: the run's folder, never NULL with `resume`; predict: a file, or the
                        pictures' folder; export: never NULL */
    bool resume, profile;
    int64_t save_every;  /* epochs */
    int64_t log_every;   /* steps */
    const char *preview; /* check: a PNG file to write */
    bool json;
} options;

/* `arguments` starts with the verb. */
keel_status options_parse(arena *a, const char *const *arguments, size_t count, options *o,
                          keel_error *error);

/* Appends the help for a verb, or for VERB_NONE that of the whole command. */
void options_help(verb v, strbuf *text);

#endif
