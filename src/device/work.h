/* What launches do, in the terms of a profile. */
#ifndef KEEL_DEVICE_WORK_H
#define KEEL_DEVICE_WORK_H

#include "device/launch.h"

typedef struct launch_work {
    const char *kind; /* like "data gradient" or "max_pool" */
    double flops;     /* the multiplications and additions of contractions, padding included */
    double bytes;     /* the least traffic: each operand is read or written once */
    launch_grid grid;
    int depth, taps, stride; /* of a contraction: the terms in each sum, and its window */
    int launches;
} launch_work;

/* Of launches that a device runs as one. All but the counts describe the first. */
launch_work work_of(const launch *first, size_t count);

#endif
