/* metrics.csv: a row for each epoch. Its numbers read back exactly, so it is also where a resumed
 * run finds its past. */
#ifndef KEEL_TRAIN_REPORT_METRICS_FILE_H
#define KEEL_TRAIN_REPORT_METRICS_FILE_H

#include <stdio.h>

#include "train/report/epoch_record.h"

/* Start from the first two. Close it after a failure too. */
typedef struct metrics_file {
    const task *task;
    const char *path;
    FILE *stream;
    strbuf row;
    bool has_unsynced;
} metrics_file;

typedef keel_status (*epoch_visitor)(void *context, const epoch_record *record, keel_error *error);

/* Keeps the rows up to `last_epoch` that are whole and in order, and passes each to `visit`. The
 * rest go: a killed run leaves some that its checkpoint does not cover. */
keel_status metrics_file_open(metrics_file *f, int64_t last_epoch, epoch_visitor visit,
                              void *context, keel_error *error);
keel_status metrics_file_add(metrics_file *f, const epoch_record *record, keel_error *error);
/* Makes the rows outlast a loss of power. */
keel_status metrics_file_sync(metrics_file *f, keel_error *error);
void metrics_file_close(metrics_file *f);

#endif
