/* Where the time of training steps goes, on one device. While a step is profiled, the device is
 * waited for after each launch, or after each few that it runs as one. Sums cover every step; the
 * single events are kept for the first few, so memory does not grow with the run. */
#ifndef KEEL_RUN_PROFILE_H
#define KEEL_RUN_PROFILE_H

#include "device/work.h"
#include "graph/graph.h"
#include "run/workspace.h"

enum { PROFILE_EVENTS = 1 << 15 };

typedef struct profile_sum {
    const char *name;
    const char *pass; /* NULL except for a layer */
    double seconds, flops, bytes;
} profile_sum;

typedef struct profile_table {
    LIST(profile_sum) sums; /* in the order in which they first ran */
    size_t last_used;
} profile_table;

typedef struct profile_event {
    const char *name, *pass;
    launch_work work; /* with no kind for the host's work */
    double start, seconds;
} profile_event;

/* The names are those of the graph, which must outlive it. */
typedef struct profile {
    arena memory;
    int64_t steps;
    bool is_warm; /* it has dropped the first step */
    profile_sum total;
    profile_table layers, kernels;
    profile_event *events; /* of whole steps, in the order in which they ended */
    size_t event_count;
    int64_t traced_steps;

    /* The step in hand: */
    double accounted; /* the seconds that some sum has taken */
    size_t step_events;
} profile;

/* The moment at which some work began. */
typedef struct profile_mark {
    double time, accounted;
} profile_mark;

/* Start from {0}. */
keel_status profile_start(profile *p, keel_error *error);
void profile_free(profile *p);

/* Between these two, the workspace's programs are profiled. The first step compiles and touches
 * new memory, so a second takes its place. These four do nothing without a profile. */
profile_mark profile_begin_step(profile *p, workspace *w);
void profile_end_step(profile *p, workspace *w, profile_mark start);
/* Around work of the host. Launches within it keep their own time. */
profile_mark profile_begin(const profile *p);
void profile_end(profile *p, const char *name, profile_mark start);

/* Runs the first launches of a job, as many as the device runs as one, and sets job->count. */
keel_status profile_launches(profile *p, device *d, device_job *job, origin from,
                             keel_error *error);

#endif
