/* The output of `predict`: one record for each input, as CSV or JSON Lines, to a file or to the
 * listener. Users' text stays text: a spreadsheet will not take a cell for a formula. */
#ifndef KEEL_TRAIN_VERBS_RECORDS_H
#define KEEL_TRAIN_VERBS_RECORDS_H

#include "base/files.h"
#include "tasks/task.h"
#include "train/options/options.h"

typedef enum picture_kind { PICTURE_MASK, PICTURE_DRAWING, PICTURE_KINDS } picture_kind;

typedef struct record {
    const char *input;
    int64_t line;     /* 0 if the record is about the whole file */
    const char *kept; /* the cell of the --keep column, or NULL */
    image_size size;  /* a photo's */
    prediction answer;
    const char *pictures[PICTURE_KINDS]; /* the files that were written for it */
    const char *problem;                 /* in place of the answer, or NULL */
} record;

/* {0} is a closed one. */
typedef struct record_writer {
    const task_prediction *task;
    size_t field_count;
    const char *keep, *path;
    bool json, has_pictures[PICTURE_KINDS];
    reporter *report;
    strbuf pending;
    atomic_file file;
    FILE *in_place; /* instead of `file`, when --out is a link, a pipe or a device */
} record_writer;

/* Answers that are lists always go as JSON. Where there are pictures, --out is their folder, and
 * the records go to the listener. Close the writer after a failure too. */
keel_status records_open(record_writer *w, const data_schema *schema, const options *o,
                         reporter *report, keel_error *error);
/* Holds the record until the next flush. */
void records_add(record_writer *w, const record *r);
keel_status records_flush(record_writer *w, keel_error *error);
/* A file appears, or replaces an older one, only here. */
keel_status records_finish(record_writer *w, keel_error *error);
void records_close(record_writer *w);

#endif
