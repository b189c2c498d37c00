/* The verbs and the options that are not keys of a recipe. Parsing and help both read these. */
#ifndef KEEL_TRAIN_OPTIONS_TABLE_H
#define KEEL_TRAIN_OPTIONS_TABLE_H

#include "train/options/options.h"
#include "train/recipe/keys.h"

typedef struct verb_spec {
    const char *name;
    const char *operands; /* as in the usage line */
    const char *summary, *details, *example;
    bool takes_recipe;
} verb_spec;

/* By verb; VERB_NONE has no name. */
extern const verb_spec verb_specs[VERB_COUNT];

typedef struct option_spec {
    field field;          /* a member of `options`, named without the dashes */
    const char *argument; /* "" for none */
    const char *comment;
    unsigned verbs; /* a bit for each verb that takes it */
} option_spec;

/* Ends with an option that has no name. */
extern const option_spec option_specs[];

static inline bool option_serves(const option_spec *spec, verb v) {
    return (spec->verbs >> v & 1U) != 0;
}

/* Whether the verb takes the key after --set. */
static inline bool key_can_be_set(const recipe_key *key, verb v) {
    return verb_specs[v].takes_recipe || (v == VERB_PREDICT && key->for_predict);
}

/* Whether the key is one of the verb's options. */
static inline bool key_serves(const recipe_key *key, verb v) {
    return key->argument && key_can_be_set(key, v);
}

#endif
