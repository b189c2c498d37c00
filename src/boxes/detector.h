/* Reading a detector's outputs for one picture: [priors, BOX_OFFSETS + 1 + classes], which for each
 * prior are its offsets, the background's logit and those of the classes. */
#ifndef KEEL_BOXES_DETECTOR_H
#define KEEL_BOXES_DETECTOR_H

#include "boxes/matching.h"
#include "boxes/nms.h"

typedef struct detector detector;

static inline size_t outputs_per_prior(size_t classes) {
    return BOX_OFFSETS + 1 + classes;
}

/* The priors must outlive it. NULL when memory runs out. */
detector *detector_create(arena *a, const prior_set *priors, size_t classes, nms_options nms);
/* What that takes from the arena. */
size_t detector_bytes(size_t priors, size_t classes, nms_options nms);

/* Turns to a picture. The outputs are finite, and must last until the next call. */
void detector_read(detector *d, const float *outputs);

/* The picture's objects, as suppress() gives them. Boxes are clipped first, and none is empty. */
const detection *detector_find(detector *d, size_t *count);

typedef struct picture_loss {
    double sum;
    size_t matched;
} picture_loss;

/* The picture's SSD loss, in double precision, as op_ssd_loss() defines it with weights of 1. */
picture_loss detector_loss(detector *d, const int32_t *classes, const float *offsets,
                           float negative_ratio, float least_negatives);

#endif
