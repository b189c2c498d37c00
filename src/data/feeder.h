/* A data set's features and targets, batch by batch, for any task. Photos are decoded ahead, across
 * steps and epochs, by threads that sleep while a queue of a few groups is full.
 *
 *     feed_batch batch = feeder_begin(f, FEED_TRAIN, step);
 *     feeder_load(f, first, count, arrays, error);             for each group, from any thread
 *
 * What a sample gives depends on the seed, the epoch and the sample alone. */
#ifndef KEEL_DATA_FEEDER_H
#define KEEL_DATA_FEEDER_H

#include "boxes/priors.h"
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
    const prior_set *priors;         /* detection: what the boxes are matched with */
    const float *class_weights;      /* NULL weighs all classes 1 */
} feed_plan;

static inline float class_weight(const feed_plan *plan, int32_t label) {
    return plan->class_weights ? plan->class_weights[label] : 1;
}

/* The most that such a feeder holds, its threads included. Fewer threads need less. */
uint64_t feeder_bytes(const feed_plan *plan);

/* All that the plan points to, and the reporter, must outlive the feeder. Only the calling thread
 * reports. */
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

/* Room for samples, one after another. All but the features may be NULL. For each sample:
 *
 *                targets                      offsets                 weights
 *     classify   i32 class                                            f32
 *     regress    f32
 *     detect     i32 [priors], see matching   [priors, BOX_OFFSETS]
 *     segment    i32 [H, W] classes                                   [H, W]
 *
 * A pixel that is ignored, or lies outside the photo, has class 0 and weight 0. Boxes and masks
 * become targets in training alone, and boxes only if the plan has priors. */
typedef struct feed_arrays {
    float *features; /* schema_features() each */
    void *targets;
    float *offsets, *weights;
} feed_arrays;

/* Writes the batch's samples [first, first + count). Any range
 * may be asked for, at any time and again; each device's groups are ready in their order. Fails
 * with the name of a photo that has changed or gone since the scan, or whose read stalls. */
keel_status feeder_load(feeder *f, int64_t first, int64_t count, feed_arrays arrays,
                        keel_error *error);

/* A sample's right answer, for scoring and for drawing. */
typedef struct sample_truth {
    int32_t label;          /* classification */
    float value;            /* regression */
    image_size size;        /* the photo's */
    const truth_box *boxes; /* as the network sees them, so augmented in training */
    size_t box_count;
    /* In a validation pass over masks: each pixel's class, or NO_LABEL, at the photo's size. */
    const uint16_t *labels;
} sample_truth;

/* For a sample of the current batch, and one thread at a time. The truth is valid until the next
 * call. Fails if a mask has changed or gone. */
keel_status feeder_truth(feeder *f, int64_t index, sample_truth *truth, keel_error *error);

/* A validation sample as the network sees it, in RGB at schema_picture_size(). It leaves the
 * current batch alone. Fails as feeder_load() does. */
keel_status feeder_picture(feeder *f, uint32_t sample, uint8_t *pixels, keel_error *error);
/* What that holds beside the feeder. */
uint64_t feeder_picture_bytes(const data_schema *schema);

/* How long training has waited for photos so far, on the device that waited longest. */
double feeder_seconds_waited(const feeder *f);

#endif
