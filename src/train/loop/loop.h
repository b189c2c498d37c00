/* The training loop: steps, validation, and all that a run saves along the way. */
#ifndef KEEL_TRAIN_LOOP_LOOP_H
#define KEEL_TRAIN_LOOP_LOOP_H

#include "run/profile.h"
#include "train/loop/checkpoint.h"
#include "train/report/run_report.h"

typedef struct outcome {
    score val;                 /* of the last weights; empty without validation */
    double samples_per_second; /* 0 if fewer than two steps ran */
    uint64_t most_bytes_sent;  /* to other ranks, in one step */
} outcome;

/* Trains on from `done`, which it advances, to the run's end or to --steps. The store must be
 * in the state that `done` describes. A run that the listener stops is saved first. Only
 * rank 0 uses `folder` and has a `report`. `timing` may be NULL. */
keel_status train_loop(job *j, run_folder *folder, run_report *report, progress *done,
                       profile *timing, outcome *result, keel_error *error);

#endif
