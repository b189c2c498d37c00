/* Holding out a share of the samples for validation. */
#ifndef KEEL_DATA_LOADING_SPLIT_H
#define KEEL_DATA_LOADING_SPLIT_H

#include "data/loading/samples.h"

/* What splitting takes for each sample: its key, the sort's copy of that, and a flag. */
enum { SPLIT_SAMPLE_BYTES = 2 * sizeof(uint64_t) + 1 };

/* Fills `members` with the training samples, then the `held_count` others, each in file order.
 *
 * The choice follows a hash of each sample's features, so no seed changes it, and samples with
 * equal features stay together. Each class gives up its share and keeps a training sample; a class
 * or a table that is too small or too uniform for that gives up fewer. */
keel_status split_samples(const sample_rows *rows, double share, uint32_t *members,
                          size_t *held_count, keel_error *error);

/* Counts the samples of `val` that have their like in `train`, and finds the first. */
keel_status count_shared_samples(const sample_set *train, const sample_set *val, size_t *count,
                                 uint32_t *first, keel_error *error);

#endif
