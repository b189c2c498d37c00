/* What a run keeps for people to follow it: report.html, metrics.csv and TensorBoard's events.
 *
 * They are written before the checkpoint that covers them, and a resume drops whatever its
 * checkpoint does not cover. So each epoch stands once in each, however the run was cut off.
 * Nothing here feeds back into training. Only rank 0 has a report. */
#ifndef KEEL_TRAIN_REPORT_RUN_REPORT_H
#define KEEL_TRAIN_REPORT_RUN_REPORT_H

#include "train/job/scoring.h"
#include "train/loop/checkpoint.h"

typedef struct run_report run_report;

/* The most that it holds, however long the run. */
uint64_t run_report_bytes(const dataset *data);

/* For a folder that holds no run: fails if the report would replace somebody's file. */
keel_status run_report_check_unused(run_folder *folder, keel_error *error);

/* Brings the files into line with `done`, which it goes on reading. All three must outlive the
 * report. */
keel_status run_report_open(const job *j, const run_folder *folder, const progress *done,
                            run_report **opened, keel_error *error);
/* Takes NULL too. */
void run_report_close(run_report *r);
const char *run_report_page_path(const run_report *r);

/* After a validation that wanted mistakes. */
keel_status run_report_add_findings(run_report *r, const scores *result, keel_error *error);
/* Once `done` counts the epoch. At a check, run_report_save() must follow. */
keel_status run_report_add_epoch(run_report *r, keel_error *error);
/* Before each checkpoint. */
keel_status run_report_save(run_report *r, keel_error *error);

/* These put the command's end on the page. The second does what it can. */
keel_status run_report_conclude(run_report *r, const char *fingerprint, keel_error *error);
void run_report_note_failure(run_report *r, keel_status status, const char *message);

#endif
