/* The samples of one file in memory, and the step from there to features. A category stays one
 * number and a pixel one byte until a batch is gathered. */
#ifndef KEEL_DATA_LOADING_SAMPLES_H
#define KEEL_DATA_LOADING_SAMPLES_H

#include "data/dataset.h"
#include "data/photo/photo.h"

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
    /* A stored_value for each column that gives features, an IDX image's bytes, or a photo. */
    void *data;
    sample_target *targets;
    uint32_t *lines; /* 0 in class folders */
} sample_rows;

static inline void *sample_at(const sample_rows *rows, size_t index) {
    return (char *)rows->data + index * rows->row_bytes;
}

static inline photo *photo_at(const sample_rows *rows, size_t index) {
    return sample_at(rows, index);
}

/* Makes room for the sample at `count`. */
keel_status samples_reserve(sample_rows *rows, keel_error *error);
/* Gives back the room beyond `count` samples of `row_bytes`. */
void samples_shrink(sample_rows *rows);
size_t samples_bytes(const sample_rows *rows);
void samples_free(sample_rows *rows);

/* Equal for samples that a network would take for the same. */
uint64_t sample_likeness(const sample_rows *rows, size_t index);

/* One prepared sample's features, and those of several of a set; not for photos. */
void sample_features(const data_schema *schema, const void *sample, float *features);
void samples_features(const sample_set *set, const uint32_t *samples, size_t count,
                      float *features);
/* The feature of a category column that stands for a value. */
uint32_t category_of(const schema_column *column, const char *name);

#endif
