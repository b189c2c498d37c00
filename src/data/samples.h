/* The samples of one file in memory, and the step from there to features. A category stays one
 * number and a pixel one byte until a batch is gathered. */
#ifndef KEEL_DATA_SAMPLES_H
#define KEEL_DATA_SAMPLES_H

#include "data/schema.h"

enum { DATA_MAX_SAMPLES = INT32_MAX };

/* As `category`, it marks a missing cell of either kind, until the table is prepared. */
#define MISSING_VALUE UINT32_MAX

typedef union stored_value {
    float number;
    uint32_t category;
} stored_value;

typedef union sample_target {
    int32_t class_index;
    float value;
} sample_target;

typedef struct sample_rows {
    const data_schema *schema;
    const char *path;
    size_t count, capacity;
    size_t row_bytes;
    void *data; /* a stored_value for each column that gives features, or an image's bytes */
    sample_target *targets;
    uint32_t *lines;
} sample_rows;

static inline void *sample_at(const sample_rows *rows, size_t index) {
    return (char *)rows->data + index * rows->row_bytes;
}

/* Makes room for the sample at `count`. */
keel_status samples_reserve(sample_rows *rows, keel_error *error);
/* Gives back the room beyond `count` samples of `row_bytes`. */
void samples_shrink(sample_rows *rows);
size_t samples_bytes(const sample_rows *rows);
void samples_free(sample_rows *rows);

/* One prepared sample's features. */
void sample_features(const data_schema *schema, const void *sample, float *features);
/* The feature of a category column that stands for a value. */
uint32_t category_of(const schema_column *column, const char *name);

#endif
