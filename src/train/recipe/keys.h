/* The table of a recipe's keys. It drives reading, options, help, writing and comparing. */
#ifndef KEEL_TRAIN_RECIPE_KEYS_H
#define KEEL_TRAIN_RECIPE_KEYS_H

#include "train/recipe/recipe.h"

typedef enum key_scope { FOR_ANY_DATA, FOR_PHOTOS, FOR_AUGMENTING } key_scope;

typedef struct recipe_key {
    field field;
    const char *comment;
    const char *section; /* a heading that starts at this key */
    /* If not NULL, the key is also an option, --NAME ARGUMENT; "" for one with no argument. */
    const char *argument;
    bool accumulates; /* repeating the option adds to its list */
    bool for_predict; /* it corrects a guess about a Paddle model's inputs or classes */
    bool is_path;     /* a text that may name a file: see recipe_key_path() */
    /* Unless 0, a bit for each keel_method, schedule_kind or data_task that reads the key. */
    unsigned methods, schedules, tasks;
    key_scope scope;
} recipe_key;

/* Ends with a key that has no name. */
extern const recipe_key recipe_keys[];
extern const char *const header_names[], *const decimal_names[];
extern const char *const method_names[], *const schedule_names[];

/* NULL for an unknown name. */
const recipe_key *recipe_key_find(const char *name);
/* Its name as an option, with dashes for underscores. */
short_text recipe_key_option(const recipe_key *key);
/* Its place in `given`. */
size_t recipe_key_index(const recipe_key *key);
/* The key's value if that is a path, else NULL. */
const char *recipe_key_path(const recipe_key *key, const recipe *r);
void recipe_key_set_path(const recipe_key *key, recipe *r, const char *path);
/* Whether two recipes agree on the key. */
keel_status recipe_key_equal(const recipe_key *key, const recipe *a, const recipe *b, bool *equal,
                             keel_error *error);

/* Appends a value as one line of YAML. A NULL one marks the text as failed. */
void yaml_append(strbuf *yaml, const json_t *value);

#endif
