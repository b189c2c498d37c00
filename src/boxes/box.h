/* Boxes around objects. Edges are shares of the picture's width and height, from its top left
 * corner, so a box holds for the picture at any size. A width is xmax - xmin, with no pixel added.
 */
#ifndef KEEL_BOXES_BOX_H
#define KEEL_BOXES_BOX_H

#include "base/common.h"

typedef struct box {
    float xmin, ymin, xmax, ymax;
} box;

/* An object that somebody marked. Labels count the classes of objects from 0. */
typedef struct truth_box {
    box box;
    int32_t label;
    bool difficult; /* trained on, but neither finding nor missing it changes a score */
} truth_box;

/* An object that a network found. */
typedef struct detection {
    box box;
    int32_t label;
    float score;
} detection;

/* Also true of a box that is inverted or holds a NaN. */
static inline bool box_is_empty(box b) {
    return !(b.xmin < b.xmax && b.ymin < b.ymax);
}

static inline float box_area(box b) {
    return (b.xmax - b.xmin) * (b.ymax - b.ymin);
}

/* Empty if they do not meet. */
static inline box box_intersection(box a, box b) {
    return (box){a.xmin < b.xmin ? b.xmin : a.xmin, a.ymin < b.ymin ? b.ymin : a.ymin,
                 a.xmax > b.xmax ? b.xmax : a.xmax, a.ymax > b.ymax ? b.ymax : a.ymax};
}

/* The part that is inside the picture. */
static inline box box_clipped(box b) {
    return box_intersection(b, (box){0, 0, 1, 1});
}

/* Intersection over union (IoU). It is 0 if either is empty. */
static inline float box_overlap(box a, box b) {
    box common = box_intersection(a, b);
    if (box_is_empty(common)) return 0;
    float shared = box_area(common);
    return shared > 0 ? shared / (box_area(a) + box_area(b) - shared) : 0;
}

/* For edges that number pixels, the last of which is inside: the same box with true edges. */
static inline box box_around_pixels(box b) {
    return (box){b.xmin, b.ymin, b.xmax + 1, b.ymax + 1};
}

#endif
