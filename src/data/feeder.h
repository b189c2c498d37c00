/* A data set's features, batch by batch, for any kind of sample. Photos are decoded ahead, across
 * steps and epochs, by threads that sleep while a queue of a few groups is full.
 *
 *     feed_batch batch = feeder_begin(f, FEED_TRAIN, step);
 *     feeder_load(f, first, count, features, error);             for each group, from any thread
 *     samples_targets(set, batch.samples + first, count, targets);
 *
 * A sample's features depend on the seed, the epoch and the sample alone. */
#ifndef KEEL_DATA_FEEDER_H
#define KEEL_DATA_FEEDER_H

#include "data/dataset.h"

typedef struct feeder feeder;

/* Training goes on for ever, each epoch shuffled and augmented. Validation is one plain pass. */
typedef enum feed_pass { FEED_TRAIN, FEED_VAL, FEED_PASSES } feed_pass;

/* A batch is cut into groups of at most `group`, which the team's devices share out, as in
 * run/executor.h. A `batch` of 0 leaves the pass out. */
typedef struct feed_sizes {
    int64_t batch, group;
} feed_sizes;

typedef struct feed_plan {
    const dataset *data;
    feed_sizes sizes[FEED_PASSES];
    /* This process has devices [first_device, first_device + devices) of all ranks'. */
    int first_device, devices, all_devices;
    int threads; /* that decode; 0 for one on each core */
    uint64_t seed;
    image_augmentation augmentation; /* of photos, in training */
} feed_plan;

/* The most that such a feeder holds, its threads included. Fewer threads need less. */
uint64_t feeder_bytes(const feed_plan *plan);

/* The data and the reporter must outlive the feeder. Only the calling thread reports. */
keel_status feeder_create(const feed_plan *plan, reporter *r, feeder **made, keel_error *error);
/* Does not wait for a read that has stalled. */
void feeder_destroy(feeder *f);

typedef struct feed_batch {
    const sample_set *set;
    const uint32_t *samples; /* of the whole batch, in `set`; valid until the next feeder_begin() */
    int64_t count;
} feed_batch;

/* Turns to the batch that follows `step` others of its pass. Any will do; the next is ready. */
feed_batch feeder_begin(feeder *f, feed_pass pass, int64_t step);
/* Writes schema_features() floats for each of the batch's samples [first, first + count). Any range
 * may be asked for, at any time and again; each device's groups are ready in their order. Fails
 * with the name of a photo that has changed or gone since the scan, or whose read stalls. */
keel_status feeder_load(feeder *f, int64_t first, int64_t count, float *features,
                        keel_error *error);

/* How long training has waited for photos so far, on the device that waited longest. */
double feeder_seconds_waited(const feeder *f);

#endif
