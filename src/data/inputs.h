/* The inputs of a prediction, in order and in constant memory: the rows of tables, the images of
 * IDX files, or photos, which are decoded ahead. Folders are searched recursively, in the order of
 * their names' bytes. A list of photos stands for those that it names. */
#ifndef KEEL_DATA_INPUTS_H
#define KEEL_DATA_INPUTS_H

#include "base/report.h"
#include "data/options.h"
#include "image/decode.h"

typedef struct input_stream input_stream;

/* All that it points to must outlive the stream. */
typedef struct input_request {
    const char *const *paths; /* files and folders */
    size_t path_count;
    const char *root; /* where the paths in a list start, or NULL for its folder */
    const data_schema *schema;
    table_spelling spelling;
    const char *keep;   /* a table's column, by name or number, or NULL */
    const char *output; /* a file that is being written, and so is no input, or NULL */
    int threads;        /* that decode photos; 0 for one on each core */
    uint64_t spare;     /* memory for large photos, beyond inputs_bytes() */
} input_request;

/* The texts last until the next call. */
typedef struct input_record {
    bool end; /* there was no more input */
    const char *path;
    int64_t line; /* from 1: a table's line, or an IDX image's position; 0 for a whole file */
    const char *problem; /* why this input gave no features, or NULL */
    const char *kept;    /* the cell of the `keep` column, or "" */
    /* Of a photo, as far as it was read. Reading is refused over inputs_photo_limit(). */
    image_facts facts;
    uint64_t file_bytes, reading_bytes;
} input_record;

/* What a stream holds with no spare memory. */
uint64_t inputs_bytes(const input_request *request);
/* The most that one photo may take, and the spare memory that allows it so many bytes. */
uint64_t inputs_photo_limit(const input_request *request);
uint64_t inputs_spare_for(uint64_t photo_bytes);

keel_status inputs_open(const input_request *request, reporter *r, input_stream **stream,
                        keel_error *error);
/* Writes schema_features() floats, which are zeros for a bad input. That is no failure, nor is a
 * file or folder that cannot be read: the record says what is wrong, and reading goes on. */
keel_status inputs_next(input_stream *stream, float *features, input_record *record,
                        keel_error *error);
/* Waits for the photos that are being read ahead. Until the next input is asked for, the caller
 * may then take the memory of one photo. */
keel_status inputs_rest(input_stream *stream, keel_error *error);
void inputs_close(input_stream *stream);

/* Whether the request's paths lead to `file`. */
keel_status inputs_include(const input_request *request, const char *file, bool *included,
                           keel_error *error);

#endif
