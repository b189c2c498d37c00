/* From a score for each box and class to a short list of objects: non-maximum suppression. */
#ifndef KEEL_BOXES_NMS_H
#define KEEL_BOXES_NMS_H

#include "base/arena.h"
#include "boxes/box.h"

typedef struct nms_options {
    float threshold; /* a candidate scores above this */
    float overlap;   /* and is dropped if it overlaps a better one of its class by more */
    size_t top_k;    /* the candidates of a class: only so many of the best */
    size_t keep;     /* the detections of a picture, likewise */

    /* Fluid's other options. */
    float eta;      /* if in (0, 1), each box kept multiplies an `overlap` above 0.5 by it */
    bool in_pixels; /* see box_around_pixels() */
} nms_options;

/* The most that a user may give for `top_k` or `keep`. */
enum { NMS_MOST_BOXES = 100000 };

/* In one picture. */
size_t most_detections(nms_options options, size_t boxes, size_t classes);

typedef struct suppressor suppressor;

/* For pictures with so many boxes and classes, one at a time. NULL when memory runs out. */
suppressor *suppressor_create(arena *a, nms_options options, size_t boxes, size_t classes);
/* What that takes from the arena. */
size_t suppressor_bytes(nms_options options, size_t boxes, size_t classes);

/* `scores` is [boxes, classes], with no column for the background. The detections come by falling
 * score; of equals, the lower class and then the lower box. They are valid until the next call. */
const detection *suppress(suppressor *s, const box *boxes, const float *scores, size_t *count);

#endif
