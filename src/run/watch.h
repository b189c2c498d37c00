/* Looking at every tensor that a program writes, as soon as it is written. This is how a fault is
 * traced to its layer, and how two devices are compared. */
#ifndef KEEL_RUN_WATCH_H
#define KEEL_RUN_WATCH_H

#include "base/error.h"
#include "graph/graph.h"

/* Part of a tensor, in the device's layout. A tensor's parts come in order, from element 0. */
typedef struct watched_piece {
    origin origin;
    const char *label; /* the origin as text */
    const float *values;
    int64_t first, count;
    int64_t sample_elements; /* 0 unless the tensor is laid out by sample */
} watched_piece;

typedef struct watcher {
    /* A failure ends the run of the program. */
    keel_status (*see)(void *context, const watched_piece *piece, keel_error *error);
    void *context;
} watcher;

#endif
