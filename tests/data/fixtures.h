/* What the tests of the readers share. */
#ifndef KEEL_TESTS_DATA_FIXTURES_H
#define KEEL_TESTS_DATA_FIXTURES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/strbuf.h"
#include "data/loading/samples.h"
#include "support/testing.h"

/* A string literal and its length, NULs included. */
#define BYTES(literal) literal, sizeof(literal) - 1
#define COLUMNS(...)                                                                               \
    ((column_list){(const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__}))})

/* Adds a gzip member to a scratch file. */
static inline const char *scratch_gzip(const char *name, const void *data, size_t bytes) {
    const char *path = scratch_path(name);
    gzFile file = gzopen(path, "ab");
    assert_int_equal(gzwrite(file, data, (unsigned)bytes), bytes);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

/* Keeps the start of what was reported. */
typedef struct transcript {
    reporter reporter;
    keel_error lines;
} transcript;

static inline bool transcribe(void *context, const keel_event *event) {
    transcript *t = context;
    error_append(&t->lines, "%s%s\n", event->kind == KEEL_EVENT_WARNING ? "warning: " : "",
                 event->text);
    return true;
}

static inline reporter *transcript_start(transcript *t) {
    *t = (transcript){.reporter = {transcribe, t, false}};
    return &t->reporter;
}

#define ASSERT_HAS(text, words)                                                                    \
    do {                                                                                           \
        if (!strstr(text, words)) FAIL_TEST("\"%s\" lacks \"%s\"", text, words);                   \
    } while (0)

/* Loads a table from its text; with no validation, unless the options say otherwise. */
static inline keel_status load_text(const char *text, data_options options, transcript *heard,
                                    dataset **d) {
    (void)remove(scratch_path("t.csv")); /* overwriting makes some file systems wait for the disk */
    options.data = scratch_text("t.csv", text);
    if (!options.val) options.val = "none";
    return dataset_load(&options, NULL, transcript_start(heard), d, &last_error);
}

static inline dataset *must_load(data_options options, const data_schema *schema) {
    dataset *d;
    ASSERT_OK(dataset_load(&options, schema, &(reporter){0}, &d, &last_error));
    return d;
}

typedef struct gathered {
    float features[128];
    union {
        int32_t class_index;
        float value;
    } target;
} gathered;

static inline gathered gather_one(const dataset *d, const sample_set *set, uint32_t sample) {
    gathered g = {0};
    assert_true(schema_features(&d->schema) <= COUNT(g.features));
    samples_features(set, &sample, 1, g.features);
    samples_targets(set, &sample, 1, &g.target);
    return g;
}

/* Seeded bits, by SplitMix64. */
static inline uint64_t next_bits(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

#endif
