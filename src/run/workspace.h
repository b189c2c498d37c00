/* The memory that all programs on one device share. Needs are noted first and allocated together,
 * so the total is known, and can be refused, before any of it is taken. */
#ifndef KEEL_RUN_WORKSPACE_H
#define KEEL_RUN_WORKSPACE_H

#include "device/device.h"

enum { MAX_TREE_DEPTH = 32 };

typedef enum work_buffer {
    /* On the host: */
    WORK_STAGING,  /* a group's inputs */
    WORK_EXCHANGE, /* the first device's only: totals on their way between devices */
    WORK_FETCHES,  /* likewise: each group's value of the fetches that have no batch axis */
    /* On the device: */
    WORK_SCRATCH,
    WORK_DEVICE,
    /* Two of each where copies can overlap launches: one group's, and the next's. */
    WORK_FEED,
    WORK_CONTROL = WORK_FEED + 2,
    WORK_TREE = WORK_CONTROL + 2, /* one for each level of the gradient tree's stack */
    WORK_BUFFERS = WORK_TREE + MAX_TREE_DEPTH,
} work_buffer;

typedef struct workspace {
    device *device;
    int64_t planned[WORK_BUFFERS], held[WORK_BUFFERS];
    void *buffers[WORK_BUFFERS];
    struct profile *profile; /* during a step that is profiled */
} workspace;

static inline bool is_host_buffer(int which) {
    return which < WORK_SCRATCH;
}

/* How many feeds and controls take turns. */
static inline int feed_turns(const workspace *w) {
    return w->device->has_own_memory ? 2 : 1;
}

void workspace_need(workspace *w, int which, int64_t bytes);
/* What workspace_grow() would add: in all, and to the host's memory. */
int64_t workspace_shortfall(const workspace *w, int64_t *on_host);
/* Growing a buffer loses its contents. */
keel_status workspace_grow(workspace *w, keel_error *error);
/* Plans the scratch anew, and gives back any that is held beyond that. */
void workspace_set_scratch(workspace *w, int64_t bytes);
void workspace_drop_plans(workspace *w);
void workspace_free(workspace *w);

#endif
