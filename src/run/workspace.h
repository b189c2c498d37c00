/* The memory that all programs on a store share. Needs are noted first and allocated together, so
 * the total is known, and can be refused, before any of it is taken. */
#ifndef KEEL_RUN_WORKSPACE_H
#define KEEL_RUN_WORKSPACE_H

#include "device/device.h"

enum { MAX_TREE_DEPTH = 32 };

typedef enum work_buffer {
    WORK_STAGING, /* on the host: a group's inputs on their way in, and fetches on their way out */
    WORK_SCRATCH,
    WORK_FEED,
    WORK_CONTROL,
    WORK_DEVICE,
    WORK_TREE, /* one for each level of the gradient tree's stack */
    WORK_BUFFERS = WORK_TREE + MAX_TREE_DEPTH,
} work_buffer;

typedef struct workspace {
    device *device;
    int64_t planned[WORK_BUFFERS], held[WORK_BUFFERS];
    void *buffers[WORK_BUFFERS];
    int64_t program_bytes; /* on the host, for the compiled programs */
} workspace;

void workspace_need(workspace *w, work_buffer which, int64_t bytes);
/* What workspace_grow() would add. */
int64_t workspace_shortfall(const workspace *w);
/* Growing a buffer loses its contents. On failure, what could not be had is no longer planned. */
keel_status workspace_grow(workspace *w, keel_error *error);
void workspace_drop_plans(workspace *w);
void workspace_free(workspace *w);

#endif
