/* The training samples, step by step, as the executor asks for them. Any step's batch can be made
 * again. */
#ifndef KEEL_TRAIN_JOB_BATCHES_H
#define KEEL_TRAIN_JOB_BATCHES_H

#include <stdatomic.h>

#include "train/job/job.h"

typedef struct batches {
    const job *job;
    int64_t step;
    feed_batch current;
    /* Of what this rank has fed of the current batch. It is a sum over groups, each hashed with its
     * place, so the sum over all ranks and steps does not depend on who fed what. */
    _Atomic uint64_t hash;

    keel_event progress;
    const void *reporting_thread;
    _Atomic int64_t fed; /* samples of the current batch, on this rank */
} batches;

void batches_start(batches *b, const job *j);
/* The batch that follows `step` finished ones. It is valid until the next call. A step can be long,
 * so `progress`, which is where it starts, is reported and advanced group by group. */
batch_source batches_at(batches *b, int64_t step, keel_event progress);

#endif
