/* A value by epoch, in bounded memory. A long curve keeps the lowest and the highest point of each
 * stretch, so that no spike is lost, and its two ends. */
#ifndef KEEL_TRAIN_REPORT_CURVE_H
#define KEEL_TRAIN_REPORT_CURVE_H

#include "base/common.h"

enum { CURVE_STRETCHES = 160, MOST_CURVE_POINTS = 2 * CURVE_STRETCHES + 2 };

typedef struct curve_point {
    double x, y;
} curve_point;

typedef struct curve_stretch {
    curve_point lowest, highest;
} curve_stretch;

/* Start from {0}. */
typedef struct curve {
    curve_stretch stretches[CURVE_STRETCHES];
    curve_point first, last;
    size_t added;
    unsigned halvings; /* a stretch covers two to this power of the points */
} curve;

/* Points come by rising x. One whose y is not finite is left out. */
void curve_add(curve *c, curve_point p);
/* Writes what is kept, by rising x, and returns how many. */
size_t curve_points(const curve *c, curve_point points[MOST_CURVE_POINTS]);

#endif
