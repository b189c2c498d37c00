/* A driver whose queues do nothing until they are made to, and then as little as they may. A
 * missing wait therefore shows as wrong data, and a needless one as work done early. Every kernel
 * copies the first word of buffer 1 to buffer 0. */
#ifndef KEEL_TESTS_LAZY_DRIVER_H
#define KEEL_TESTS_LAZY_DRIVER_H

#include <stdlib.h>
#include <string.h>

#include "device/gpu/driver.h"
#include "support/testing.h"

/* A copy; or with no bytes, a wait until the other queue has got as far as `until`. */
typedef struct command {
    void *to;
    const void *from;
    size_t bytes, until;
} command;

struct gpu_event {
    gpu_queue queue;
    size_t position;
};

struct gpu_recording {
    size_t count;
    gpu_launch launches[4];
};

static struct {
    command commands[QUEUE_COUNT][1 << 14];
    size_t queued[QUEUE_COUNT], done[QUEUE_COUNT];
    int live, compiled, recorded, replayed, discarded, launches_done;
    int calls, failing_call; /* the call of that number fails; none if 0 */
    int failing_launch;      /* likewise, but only when it is executed */
    bool refuses_old_binaries;
    const char *toolchain;
} lazy;

static keel_status called(keel_error *error) {
    return ++lazy.calls == lazy.failing_call ? fail(error, KEEL_EDEVICE, "injected") : KEEL_OK;
}

static keel_status make(size_t bytes, void *place, keel_error *error) {
    TRY(called(error));
    void *made = calloc(1, bytes);
    if (!made) FAIL_TEST("no memory");
    memcpy(place, &made, sizeof made);
    lazy.live++;
    return KEEL_OK;
}

static void destroy(void *made) {
    assert_non_null(made);
    free(made);
    lazy.live--;
}

static keel_status enqueue(gpu_queue queue, command c, keel_error *error) {
    TRY(called(error));
    assert_true(lazy.queued[queue] < COUNT(lazy.commands[queue]));
    lazy.commands[queue][lazy.queued[queue]++] = c;
    return KEEL_OK;
}

static keel_status execute(gpu_queue queue, size_t until, keel_error *error) {
    while (lazy.done[queue] < until) {
        const command *c = &lazy.commands[queue][lazy.done[queue]++];
        if (c->bytes == 0) {
            TRY(execute(queue == QUEUE_COPY ? QUEUE_COMPUTE : QUEUE_COPY, c->until, error));
            continue;
        }
        if (queue == QUEUE_COMPUTE && ++lazy.launches_done == lazy.failing_launch)
            return fail(error, KEEL_EDEVICE, "illegal address");
        memcpy(c->to, c->from, c->bytes);
    }
    return KEEL_OK;
}

static keel_status lazy_open(int index, gpu_opened *opened, keel_error *error) {
    (void)index;
    memcpy(opened->toolchain, lazy.toolchain, strlen(lazy.toolchain) + 1);
    return make(1, &opened->context, error);
}

static void lazy_close(gpu_context *c) {
    destroy(c);
}

static keel_status lazy_allocate(gpu_context *c, size_t bytes, gpu_memory **m, keel_error *error) {
    (void)c;
    return bytes >> 30 ? fail(error, KEEL_EMEMORY, "full") : make(bytes, m, error);
}

static void lazy_release(gpu_context *c, gpu_memory *m) {
    (void)c, destroy(m);
}

static keel_status lazy_pin(gpu_context *c, size_t bytes, gpu_staging *s, keel_error *error) {
    return (void)c, make(bytes, &s->bytes, error);
}

static void lazy_unpin(gpu_context *c, gpu_staging s) {
    (void)c, destroy(s.bytes);
}

static keel_status lazy_upload(gpu_context *c, gpu_memory *to, size_t offset, const void *from,
                               size_t bytes, keel_error *error) {
    return (void)c, enqueue(QUEUE_COPY, (command){(char *)to + offset, from, bytes, 0}, error);
}

static keel_status lazy_download(gpu_context *c, gpu_memory *from, size_t offset, void *to,
                                 size_t bytes, keel_error *error) {
    return (void)c, enqueue(QUEUE_COPY, (command){to, (char *)from + offset, bytes, 0}, error);
}

static keel_status lazy_compile(gpu_context *c, const char *source, strbuf *binary,
                                keel_error *error) {
    (void)c;
    TRY(called(error));
    assert_non_null(strstr(source, KERNEL_ENTRY));
    lazy.compiled++;
    strbuf_format(binary, "%s binary", lazy.refuses_old_binaries ? "new" : "old");
    return KEEL_OK;
}

static keel_status lazy_load(gpu_context *c, const char *binary, size_t bytes, gpu_kernel **kernel,
                             keel_error *error) {
    (void)c;
    assert_int_equal(bytes, strlen("old binary"));
    assert_string_equal(binary + strlen("old"), " binary");
    if (lazy.refuses_old_binaries && *binary == 'o') return fail(error, KEEL_EDEVICE, "too old");
    return make(1, kernel, error);
}

static void lazy_unload(gpu_context *c, gpu_kernel *kernel) {
    (void)c, destroy(kernel);
}

static keel_status lazy_launch(gpu_context *c, const gpu_launch *l, keel_error *error) {
    return (void)c, enqueue(QUEUE_COMPUTE, (command){l->buffers[0], l->buffers[1], 4, 0}, error);
}

static keel_status lazy_create_event(gpu_context *c, gpu_event **event, keel_error *error) {
    return (void)c, make(sizeof **event, event, error);
}

static void lazy_destroy_event(gpu_context *c, gpu_event *event) {
    (void)c, destroy(event);
}

static keel_status lazy_mark(gpu_context *c, gpu_queue queue, gpu_event *event, keel_error *error) {
    *event = (gpu_event){queue, lazy.queued[queue]};
    return (void)c, called(error);
}

static keel_status lazy_hold(gpu_context *c, gpu_queue queue, gpu_event *until, keel_error *error) {
    assert_int_not_equal(queue, until->queue);
    return (void)c, enqueue(queue, (command){.until = until->position}, error);
}

static keel_status lazy_await(gpu_context *c, gpu_event *event, keel_error *error) {
    TRY(execute(event->queue, event->position, error));
    return (void)c, called(error);
}

static keel_status lazy_record(gpu_context *c, const gpu_launch *launches, size_t count,
                               gpu_recording **r, keel_error *error) {
    (void)c;
    TRY(make(sizeof **r, r, error));
    assert_true(count <= COUNT((*r)->launches));
    (*r)->count = count;
    memcpy((*r)->launches, launches, count * sizeof *launches);
    lazy.recorded++;
    return KEEL_OK;
}

static keel_status lazy_replay(gpu_context *c, gpu_recording *r, keel_error *error) {
    lazy.replayed++;
    for (size_t i = 0; i < r->count; i++) TRY(lazy_launch(c, &r->launches[i], error));
    return KEEL_OK;
}

static void lazy_discard(gpu_context *c, gpu_recording *r) {
    lazy.discarded++;
    (void)c, destroy(r);
}

static const gpu_driver lazy_driver = {
    .name = "lazy",
    .preamble = "",
    .open = lazy_open,
    .close = lazy_close,
    .allocate = lazy_allocate,
    .release = lazy_release,
    .pin = lazy_pin,
    .unpin = lazy_unpin,
    .upload = lazy_upload,
    .download = lazy_download,
    .compile = lazy_compile,
    .load = lazy_load,
    .unload = lazy_unload,
    .launch = lazy_launch,
    .create_event = lazy_create_event,
    .destroy_event = lazy_destroy_event,
    .mark = lazy_mark,
    .hold = lazy_hold,
    .await = lazy_await,
    .record = lazy_record,
    .replay = lazy_replay,
    .discard = lazy_discard,
};

#endif
