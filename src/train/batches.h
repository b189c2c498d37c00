/* The training samples, step by step. Each epoch uses every sample once, in an order that depends
 * only on the seed and the epoch, so any step's batch can be made again. */
#ifndef KEEL_TRAIN_BATCHES_H
#define KEEL_TRAIN_BATCHES_H

#include "train/job.h"

typedef struct batches {
    const job *job;
    int64_t epoch; /* that `order` is for */
    uint32_t *order;
    const uint32_t *samples;    /* of the current batch */
    const float *class_weights; /* NULL unless classes are balanced */
} batches;

keel_status batches_create(batches *b, arena *a, const job *j, keel_error *error);
/* The batch that follows `step` finished ones. It is valid until the next call. */
batch_source batches_at(batches *b, int64_t step);

#endif
