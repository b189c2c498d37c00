/* What a model knows about its data: the task, the classes, and how raw values become features.
 * It is learned from the training rows and saved with the weights, so that evaluation and
 * prediction prepare their inputs exactly as training did. */
#ifndef KEEL_DATA_SCHEMA_H
#define KEEL_DATA_SCHEMA_H

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "data/mask/rule.h"
#include "image/settings.h"
#include "keel/graph.h"

enum {
    DATA_MAX_COLUMNS = 100000,
    DATA_MAX_FEATURES = 1 << 24, /* of one sample */
    DATA_MAX_CLASSES = 100000,
    DATA_MAX_CATEGORIES = 100, /* of one column; rarer values share one more feature */
};

/* A schema never holds DATA_TASK_AUTO. */
typedef enum data_task {
    DATA_TASK_AUTO,
    DATA_TASK_CLASSIFY,
    DATA_TASK_REGRESS,
    DATA_TASK_DETECT,
    DATA_TASK_SEGMENT,
} data_task;

/* A value x is fed as (x - mean) / scale. */
typedef struct scaling {
    double mean, scale;
} scaling;

typedef enum column_role {
    COLUMN_NUMBER,
    COLUMN_CATEGORY,
    COLUMN_LABEL,
    COLUMN_DROPPED
} column_role;

typedef struct schema_column {
    const char *name; /* "" in a table with no header */
    column_role role;
    scaling scaling; /* COLUMN_NUMBER, like the next */
    double missing;  /* what is fed for a missing cell: 0, the mean, except in an exported model */
    /* COLUMN_CATEGORY: a feature for each, then one for all others. The commonest is first, and a
     * missing cell takes it. */
    const char **values;
    size_t value_count;
} schema_column;

/* Whether a label that is a number is the name of a class, or its position in their list. */
typedef enum class_numbering { CLASSES_NAMED, CLASSES_FROM_0, CLASSES_FROM_1 } class_numbering;

typedef struct data_schema {
    data_task task;
    keel_shape shape; /* of one sample: [features] for a table, [H, W, C] for images */
    const char **classes;
    size_t class_count; /* 0 in regression */
    class_numbering numbering;
    bool ignores_other_classes; /* detection: their boxes are dropped, and are no fault */
    mask_rule masks;            /* segmentation */
    scaling target;             /* regression: the user's value is output * scale + mean */
    schema_column *columns;
    size_t column_count; /* 0 for images */
    scaling *channels;   /* IDX images: C of them, for pixels from 0 to 255 */
    /* NULL unless the samples are photos. Its size is that of `shape`. */
    const image_preparation *photo;
} data_schema;

/* ImageNet's customary one: the middle 224 pixels of 256, and its means and deviations. */
extern const image_preparation usual_preparation;

/* A new reference, or NULL when memory runs out. Dump it at Jansson's default precision. */
json_t *schema_to_json(const data_schema *schema);
/* Checks everything: the JSON may come from a damaged file. The schema lives in the arena. */
keel_status schema_from_json(arena *a, const json_t *json, data_schema *schema, keel_error *error);

/* "a table", "IDX images" or "photos". */
const char *schema_input_kind(const data_schema *schema);
/* The floats in one sample. */
size_t schema_features(const data_schema *schema);
/* Of what the network is fed; {0} for a table. */
image_size schema_picture_size(const data_schema *schema);
size_t column_features(const schema_column *column);
size_t schema_label_column(const data_schema *schema);

/* Whether the targets are marks on a photo, which the network therefore sees whole. */
static inline bool task_marks_photos(data_task task) {
    return task == DATA_TASK_DETECT || task == DATA_TASK_SEGMENT;
}

static inline float standardise(double x, scaling s) {
    return (float)((x - s.mean) / s.scale);
}

static inline double unstandardise(float x, scaling s) {
    return x * s.scale + s.mean;
}

/* With so many digits, a value that was standardised comes back without the float's rounding. */
enum { STANDARDISED_DIGITS = 6 };

/* In the user's units, to so many digits of the scale or of its distance from the mean. */
short_text show_unstandardised(float x, scaling s, int digits);

#endif
