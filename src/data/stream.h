/* The inputs of a prediction, one at a time and in constant memory: the rows of a table, whose
 * label column may be absent, or the images of an IDX file. */
#ifndef KEEL_DATA_STREAM_H
#define KEEL_DATA_STREAM_H

#include "base/report.h"
#include "data/options.h"

typedef struct sample_stream sample_stream;

/* The texts are valid UTF-8, and last until the next call. */
typedef struct stream_record {
    bool end;            /* there was no more input */
    int64_t line;        /* from 1: a table's line, or an image's position */
    const char *problem; /* why this input gave no features, or NULL; without file or line */
    const char *kept;    /* the cell of the `keep` column, or "" */
} stream_record;

/* `keep` is a column of this file by name or number, or NULL. The schema and the reporter must
 * outlive the stream. Fails if the file as a whole does not fit the schema. */
keel_status stream_open(const char *path, const data_schema *schema, table_spelling spelling,
                        const char *keep, reporter *r, sample_stream **stream, keel_error *error);
/* Writes schema_features() floats, which are zeros for a bad input. That is no failure: the record
 * says what is wrong, and reading goes on. A failure means that the file cannot be read further. */
keel_status stream_next(sample_stream *stream, float *features, stream_record *record,
                        keel_error *error);
void stream_close(sample_stream *stream);

#endif
