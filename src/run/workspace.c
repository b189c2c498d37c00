#include "run/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

void workspace_need(workspace *w, work_buffer which, int64_t bytes) {
    /* Never empty, so that every buffer that a program is run with exists. */
    w->planned[which] = max_i64(w->planned[which], max_i64(bytes, CACHE_LINE));
}

int64_t workspace_shortfall(const workspace *w) {
    int64_t bytes = 0;
    for (int which = 0; which < WORK_BUFFERS; which++) bytes += w->planned[which] - w->held[which];
    return bytes;
}

static void release(workspace *w, int which) {
    if (which == WORK_STAGING)
        free(w->buffers[which]);
    else if (w->buffers[which])
        w->device->calls->release(w->device, w->buffers[which]);
    w->buffers[which] = NULL;
    w->held[which] = 0;
}

keel_status workspace_grow(workspace *w, keel_error *error) {
    for (int which = 0; which < WORK_BUFFERS; which++) {
        int64_t bytes = w->planned[which];
        if (bytes == w->held[which]) continue;
        release(w, which);
        device_buffer *buffer = NULL;
        if (which != WORK_STAGING)
            (void)w->device->calls->allocate(w->device, bytes, &buffer, error);
        w->buffers[which] = which == WORK_STAGING ? pages_allocate((size_t)bytes) : buffer;
        if (!w->buffers[which]) {
            workspace_drop_plans(w);
            return fail(error, KEEL_EMEMORY, "%s has no room for %s of working memory",
                        w->device->description.text, show_bytes((uint64_t)bytes).text);
        }
        w->held[which] = bytes;
    }
    return KEEL_OK;
}

void workspace_drop_plans(workspace *w) {
    memcpy(w->planned, w->held, sizeof w->planned);
}

void workspace_free(workspace *w) {
    for (int which = 0; which < WORK_BUFFERS; which++) release(w, which);
}
