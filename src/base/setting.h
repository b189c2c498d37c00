/* Settings as they were written, in YAML, in JSON or on a command line: a tree of texts that
 * remember where they came from. base/field.h turns them into typed values. */
#ifndef KEEL_BASE_SETTING_H
#define KEEL_BASE_SETTING_H

#include <jansson.h>

#include "base/arena.h"
#include "base/problems.h"

typedef enum setting_kind { SETTING_NULL, SETTING_TEXT, SETTING_LIST, SETTING_MAP } setting_kind;

typedef struct setting {
    setting_kind kind;
    const char *source; /* a file or an option */
    int64_t line;       /* from 1; 0 unless the source is a text file */
    const char *key;    /* of an item of a map */
    const char *text;
    const struct setting *items;
    size_t count;
} setting;

enum { SETTING_MAX_DEPTH = 16, SETTING_MAX_KEYS = 2000, SETTING_MAX_VALUES = 200000 };

/* Holds what is read, and gathers all that is wrong with it. Start from {.memory = ...}. */
typedef struct setting_reader {
    arena *memory;
    problem_list problems;
} setting_reader;

/* NULL if the key is missing or has no value. */
const setting *setting_find(const setting *map, const char *key);
/* Like "net.yaml:12". NULL when memory runs out. */
const char *setting_origin(setting_reader *r, const setting *s);
/* Notes a problem at a setting, or at none if `where` is NULL, and returns false. */
bool setting_reject(setting_reader *r, const setting *where, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Ends the reading: fails with its problems, or for lack of memory. */
keel_status setting_reader_finish(setting_reader *r, keel_error *error);

/* These two are false when there is no tree. A repeated key is noted, and does not stop them. */
bool setting_from_yaml(setting_reader *r, const char *text, const char *source, bool is_file,
                       setting *root);
bool setting_from_json(setting_reader *r, const json_t *json, const char *source, setting *root);

#endif
