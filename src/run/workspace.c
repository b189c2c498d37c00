#include "run/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

void workspace_need(workspace *w, int which, int64_t bytes) {
    /* Never empty, so that every buffer that a program is run with exists. */
    w->planned[which] = max_i64(w->planned[which], max_i64(bytes, CACHE_LINE));
}

int64_t workspace_shortfall(const workspace *w, int64_t *on_host) {
    int64_t bytes = 0;
    *on_host = 0;
    for (int which = 0; which < WORK_BUFFERS; which++) {
        int64_t more = w->planned[which] - w->held[which];
        bytes += more;
        if (is_host_buffer(which) || !w->device->has_own_memory) *on_host += more;
    }
    return bytes;
}

static void release(workspace *w, int which) {
    if (is_host_buffer(which))
        free(w->buffers[which]);
    else if (w->buffers[which])
        w->device->calls->release(w->device, w->buffers[which]);
    w->buffers[which] = NULL;
    w->held[which] = 0;
}

void workspace_set_scratch(workspace *w, int64_t bytes) {
    if (w->planned[WORK_SCRATCH] == 0) return;
    w->planned[WORK_SCRATCH] = max_i64(bytes, CACHE_LINE);
    if (w->held[WORK_SCRATCH] > w->planned[WORK_SCRATCH]) release(w, WORK_SCRATCH);
}

static const char *purpose_of(int which) {
    if (which >= WORK_TREE) return "the gradients of all layers";
    return which >= WORK_FEED ? "the inputs" : "the activations of all layers";
}

static keel_status allocate(workspace *w, int which, keel_error *error) {
    int64_t bytes = w->planned[which];
    if (is_host_buffer(which)) {
        w->buffers[which] = pages_allocate((size_t)bytes);
        return w->buffers[which] ? KEEL_OK : fail_memory(error);
    }
    device_buffer *buffer;
    keel_status status = w->device->calls->allocate(w->device, bytes, &buffer, error);
    if (status == KEEL_OK)
        w->buffers[which] = buffer;
    else
        error_append(error, ", while allocating %s", purpose_of(which));
    return status;
}

keel_status workspace_grow(workspace *w, keel_error *error) {
    for (int which = 0; which < WORK_BUFFERS; which++) {
        if (w->planned[which] == w->held[which]) continue;
        release(w, which);
        TRY(allocate(w, which, error));
        w->held[which] = w->planned[which];
    }
    return KEEL_OK;
}

void workspace_drop_plans(workspace *w) {
    memcpy(w->planned, w->held, sizeof w->planned);
}

void workspace_free(workspace *w) {
    for (int which = 0; which < WORK_BUFFERS; which++) release(w, which);
}
