/* Scoring a network on labelled samples, for validation and for `keel eval`. */
#ifndef KEEL_TRAIN_SCORING_H
#define KEEL_TRAIN_SCORING_H

#include "data/dataset.h"
#include "train/network.h"

/* Start from {0}, with the state of the task's breakdown if that is wanted. */
typedef struct scores {
    totals sums;
    void *breakdown;
} scores;

/* Counts each sample once, in order. `progress` gives the text and the time left of the events
 * that report it. Gives KEEL_ENONFINITE, naming layer and input, if an output is not finite, and
 * KEEL_ESTOPPED if the listener asks. */
keel_status score_samples(network *n, const sample_set *set, reporter *report, keel_event progress,
                          scores *result, keel_error *error);

/* Adds a line to a fault's message that says where these samples are in the user's file. */
void error_append_samples(keel_error *error, const data_schema *schema, const sample_set *set,
                          const uint32_t *samples, int64_t count);

#endif
