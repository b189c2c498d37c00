/* Scoring a network on labelled samples, for validation and for `keel eval`. */
#ifndef KEEL_TRAIN_JOB_SCORING_H
#define KEEL_TRAIN_JOB_SCORING_H

#include "tasks/mistakes.h"
#include "train/job/network.h"

/* Start from {0}, or with `wants_mistakes`, and free the memory afterwards. */
typedef struct scores {
    bool wants_mistakes;
    score overall;
    void *scorer; /* the task's, which can describe more */
    mistakes *worst;
    arena memory;
} scores;

/* Counts each sample of network_plan_scoring() once, in order, and needs at least one. `progress`
 * gives the text of the events that report it, and the time left if that is known. Gives
 * KEEL_ENONFINITE, naming layer and input, if an output is not finite, and KEEL_ESTOPPED if the
 * listener asks. */
keel_status score_samples(network *n, reporter *report, keel_event progress, scores *result,
                          keel_error *error);

/* Adds a line to a fault's message that says which of the user's files or lines these are. */
void error_append_samples(keel_error *error, feed_batch batch, int64_t first, int64_t count);

#endif
