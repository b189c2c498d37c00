#include "data/loading/samples.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/machine.h"
#include "base/strbuf.h"
#include "data/dictionary.h"

enum {
    LEAST_GROWTH_BYTES = 1 << 20,
    CHECKED_GROWTH_BYTES = 16 << 20,
    PIXEL_BLOCK = 16,
    PREFETCH_AHEAD = 4,
    CACHE_LINE = 64,
    PREFETCH_BYTES = 1024,
    MOST_SAMPLES_NAMED = 10,
};

static size_t bytes_per_sample(const sample_rows *rows) {
    return rows->row_bytes + sizeof *rows->targets + sizeof *rows->lines;
}

size_t samples_bytes(const sample_rows *rows) {
    return rows->count * bytes_per_sample(rows);
}

/* A failure leaves each array with its old size or its new one. */
static bool resize(sample_rows *rows, size_t capacity) {
    void *data = realloc(rows->data, capacity * rows->row_bytes + 1);
    if (data) rows->data = data;
    sample_target *targets = realloc(rows->targets, capacity * sizeof *targets);
    if (targets) rows->targets = targets;
    uint32_t *lines = realloc(rows->lines, capacity * sizeof *lines);
    if (lines) rows->lines = lines;
    return data && targets && lines;
}

keel_status samples_reserve(sample_rows *rows, keel_error *error) {
    if (rows->count < rows->capacity) return KEEL_OK;
    size_t each = bytes_per_sample(rows);
    size_t more = rows->count / 8 + LEAST_GROWTH_BYTES / each + 1;
    /* The system promises more memory than it has, and ends the process that takes it. */
    bool fits = more * each < CHECKED_GROWTH_BYTES || more * each < machine_free_memory();
    if (!fits || !resize(rows, rows->count + more))
        return fail(error, KEEL_EMEMORY, "%s does not fit in memory: its first %zu samples take %s",
                    rows->path, rows->count, show_bytes(samples_bytes(rows)).text);
    rows->capacity = rows->count + more;
    return KEEL_OK;
}

void samples_shrink(sample_rows *rows) {
    if (rows->count == 0) return;
    (void)resize(rows, rows->count);
    rows->capacity = rows->count;
}

void samples_free(sample_rows *rows) {
    free(rows->data);
    free(rows->targets);
    free(rows->lines);
    *rows = (sample_rows){0};
}

uint64_t sample_likeness(const sample_rows *rows, size_t index) {
    if (rows->schema->photo) return photo_at(rows, index)->likeness;
    return XXH3_64bits(sample_at(rows, index), rows->row_bytes);
}

uint32_t category_of(const schema_column *column, const char *name) {
    const char *key = dictionary_key(name);
    uint32_t i = 0;
    while (i < column->value_count && strcmp(dictionary_key(column->values[i]), key) != 0) i++;
    return i;
}

static void table_features(const data_schema *schema, const stored_value *values, float *features) {
    for (size_t i = 0; i < schema->column_count; i++) {
        const schema_column *column = &schema->columns[i];
        if (column->role == COLUMN_NUMBER) *features++ = values++->number;
        if (column->role != COLUMN_CATEGORY) continue;
        memset(features, 0, column_features(column) * sizeof *features);
        features[values++->category] = 1;
        features += column_features(column);
    }
}

static void image_features(const data_schema *schema, const uint8_t *restrict pixels,
                           float *restrict features) {
    size_t count = schema_features(schema), channels = (size_t)schema->shape.dim[2];
    for (size_t c = 0; c < channels; c++) {
        float mean = (float)schema->channels[c].mean;
        float factor = (float)(1 / schema->channels[c].scale);
        size_t at = c;
        /* Compilers turn a block of fixed size into vector instructions. */
        for (; channels == 1 && at + PIXEL_BLOCK <= count; at += PIXEL_BLOCK)
            for (size_t i = 0; i < PIXEL_BLOCK; i++)
                features[at + i] = ((float)pixels[at + i] - mean) * factor;
        for (; at < count; at += channels) features[at] = ((float)pixels[at] - mean) * factor;
    }
}

void sample_features(const data_schema *schema, const void *sample, float *features) {
    if (schema->channels)
        image_features(schema, sample, features);
    else
        table_features(schema, sample, features);
}

void samples_features(const sample_set *set, const uint32_t *samples, size_t count,
                      float *features) {
    if (count == 0) return;
    const sample_rows *rows = set->rows;
    size_t width = schema_features(rows->schema);
    bool stored_as_fed = rows->row_bytes == width * sizeof *features;
    for (size_t i = 0; i < count; i++, features += width) {
        /* A shuffled batch misses the cache at every sample. */
        if (i + PREFETCH_AHEAD < count) {
            const char *later = sample_at(rows, set->members[samples[i + PREFETCH_AHEAD]]);
            for (size_t at = 0; at < rows->row_bytes && at < PREFETCH_BYTES; at += CACHE_LINE)
                __builtin_prefetch(later + at);
        }
        uint32_t index = set->members[samples[i]];
        if (stored_as_fed)
            memcpy(features, sample_at(rows, index), rows->row_bytes);
        else
            sample_features(rows->schema, sample_at(rows, index), features);
    }
}

void samples_targets(const sample_set *set, const uint32_t *samples, size_t count, void *targets) {
    for (size_t i = 0; i < count; i++)
        memcpy((char *)targets + i * sizeof(sample_target),
               &set->rows->targets[set->members[samples[i]]], sizeof(sample_target));
}

const truth_box *samples_boxes(const sample_set *set, uint32_t sample, size_t *count) {
    const photo *p = photo_at(set->rows, set->members[sample]);
    *count = p->truth_count;
    return p->truths;
}

int64_t samples_line(const sample_set *set, uint32_t sample) {
    return set->rows->lines[set->members[sample]];
}

void samples_name(const sample_set *set, const uint32_t *samples, size_t count, strbuf *text) {
    if (count == 0) return;
    const sample_rows *rows = set->rows;
    size_t named = count < MOST_SAMPLES_NAMED ? count : MOST_SAMPLES_NAMED;
    if (!rows->schema->photo)
        strbuf_format(text, "%s, %s%s ", set->path, rows->schema->channels ? "image" : "line",
                      count > 1 ? "s" : "");
    for (size_t i = 0; i < named; i++) {
        uint32_t index = set->members[samples[i]];
        if (i > 0) strbuf_format(text, ", ");
        if (rows->schema->photo)
            strbuf_format(text, "%s", photo_at(rows, index)->path);
        else
            strbuf_format(text, "%" PRIu32, rows->lines[index]);
    }
    if (count > named) strbuf_format(text, " and %zu more", count - named);
}
