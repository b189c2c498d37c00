/* Typed members of a struct, described by a table. One description reads a member from a setting,
 * checks its range, and gives it back as JSON for writing and comparing. */
#ifndef KEEL_BASE_FIELD_H
#define KEEL_BASE_FIELD_H

#include "base/setting.h"
#include "base/suggest.h"

typedef struct field field;

typedef struct field_type {
    size_t size;
    /* Never sees a SETTING_NULL. Notes what is wrong, and is then false. */
    bool (*read)(setting_reader *r, const field *f, const setting *s, void *value);
    /* A new reference, or NULL when memory runs out. */
    json_t *(*to_json)(const field *f, const void *value);
} field_type;

/* For whole numbers, a `max` of 0 means no limit. */
typedef struct number_range {
    double min, max;
    bool above_min, below_max; /* the end itself is outside */
} number_range;

struct field {
    const char *name;
    const field_type *type;
    size_t offset;
    const char *preset; /* the default, as it would be written; NULL for zero */
    number_range range;
    const char *const *choices; /* ends with NULL */
    const char *also_known_as;  /* what other tools call it: not accepted, but recognised */
};

typedef struct text_list {
    const char *const *items;
    size_t count;
} text_list;

typedef struct integer_list {
    int64_t *items;
    size_t count;
} integer_list;

typedef struct real_list {
    double *items;
    size_t count;
} real_list;

extern const field_type field_bool;    /* bool */
extern const field_type field_integer; /* int64_t */
extern const field_type field_real;    /* double */
extern const field_type field_text;    /* const char *, not empty */
extern const field_type field_choice;  /* an enum whose values number the choices */
/* A list may also be written as one text with commas. */
extern const field_type field_texts, field_integers, field_reals;

/* Sets one member of `record`. No setting, or a null one, gives the default. */
bool field_read(setting_reader *r, const field *f, const setting *s, void *record);
json_t *field_to_json(const field *f, const void *record);

/* The same for a whole table, which ends with {0}, and a map. Unknown keys are problems, and
 * `owner` is what the message says they are not keys of. */
bool fields_read(setting_reader *r, const field *table, const setting *map, const char *owner,
                 void *record);
json_t *fields_to_json(const field *table, const void *record);

void field_suggest(suggestion *s, const field *f);
/* Like "did you mean 'relu'?", or else "choose from a, b, c". */
const char *choice_hint(arena *a, const char *word, const char *const *choices);
/* Notes that the field must be `wanted`, not what `s` is. */
bool field_reject(setting_reader *r, const field *f, const setting *s, const char *wanted);

/* For list types. Reads each item of `s` as a field like `f` of the type `item`, into a new
 * array, which is NULL on failure. */
void *field_read_items(setting_reader *r, const field *f, const field_type *item, const setting *s,
                       size_t *count);
json_t *field_items_to_json(const field *f, const field_type *item, const void *items,
                            size_t count);

#endif
