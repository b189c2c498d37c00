/* What the ranks of a job tell each other before it starts. Each reads the recipe, the data and any
 * starting weights itself; only rank 0 sees the run's folder. Every rank must make these calls, in
 * the same order, and without a cluster they do nothing. */
#ifndef KEEL_TRAIN_JOB_RANKS_H
#define KEEL_TRAIN_JOB_RANKS_H

#include "train/job/job.h"

/* These fail on each rank that differs from rank 0, naming what differs and both values. */
keel_status ranks_compare_commands(job *j, keel_error *error);
keel_status ranks_compare_recipes(job *j, keel_error *error);
keel_status ranks_compare_data(job *j, keel_error *error);
keel_status ranks_compare_weights(job *j, keel_error *error);

/* Gives the other ranks rank 0's text, which may be NULL, in the job's memory. */
keel_status ranks_share_text(job *j, const char **text, keel_error *error);
/* Likewise for a schema. */
keel_status ranks_share_schema(job *j, const data_schema **schema, keel_error *error);
/* Gives the other ranks all that is in rank 0's store, one tensor at a time. */
keel_status ranks_share_state(job *j, keel_error *error);

/* Makes every rank want to stop if any does. It returns once all have come this far. */
keel_status ranks_agree_on_stopping(cluster *c, reporter *report, keel_error *error);

#endif
