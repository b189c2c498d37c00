/* A hash of every piece of every tensor that a run writes, to hold other runs against. All NaNs
 * count as one value. Each watcher serves one run, on one device. */
#ifndef KEEL_TRAIN_VERBS_TRACE_H
#define KEEL_TRAIN_VERBS_TRACE_H

#include "base/arena.h"
#include "run/watch.h"

typedef struct difference {
    const char *label, *layer; /* the layer may be NULL */
    pass pass;
    int64_t element; /* in the device's layout */
    float values[2]; /* the recorded run's, and the other's */
} difference;

/* Start from {0}. */
typedef struct trace {
    int64_t tensors; /* in the recorded run */
    bool stopped;    /* the watcher ended its run, by failing */

    arena memory;
    LIST(uint64_t) hashes;
    size_t next, odd; /* pieces: the one to come, and the one that differed */
    const float *odd_values;
    int64_t odd_count;
    difference found;
} trace;

watcher trace_record(trace *t);
/* Stops at the first piece that is not as recorded, and keeps it. */
watcher trace_compare(trace *t);
/* For a repeat of the recorded run: stops at that same piece, and finds the element. */
watcher trace_revisit(trace *t);
/* After that. NULL if the repeat was not as recorded. */
const difference *trace_difference(const trace *t);
void trace_free(trace *t);

#endif
