/* A run's file for TensorBoard: an event for each epoch.
 *
 * A running TensorBoard follows a file by its offset, and never sees one that was replaced. So this
 * one is mended in place. A resumed run adds all its epochs again: those that the file holds keep
 * their bytes, and with them their times, and it is cut where it first differs. */
#ifndef KEEL_TRAIN_REPORT_EVENT_FILE_H
#define KEEL_TRAIN_REPORT_EVENT_FILE_H

#include <stdio.h>

#include "train/report/epoch_record.h"

/* Start from the first two. Close it after a failure too. */
typedef struct event_file {
    const task *task;
    const char *path;
    FILE *stream;
    int64_t added, size; /* bytes; what lies between the two is from before the resume */
} event_file;

keel_status event_file_open(event_file *f, keel_error *error);
keel_status event_file_add(event_file *f, const epoch_record *record, keel_error *error);
/* Drops all that has not been added. */
keel_status event_file_cut(event_file *f, keel_error *error);
/* Until then a failed write may go unreported, and only a resume would mend it. */
keel_status event_file_sync(event_file *f, keel_error *error);
void event_file_close(event_file *f);

#endif
