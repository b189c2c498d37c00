#include "support/fence.h"

#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

enum { GUARD_BYTES = 256, FILLER = 0xFF, MAX_BUFFERS = 256 };

typedef struct fence {
    device base;
    device *inner;
    bool owns;
} fence;

typedef struct fenced_buffer {
    device_buffer *inner;
    int64_t bytes;
    bool is_working; /* a device uses such a buffer from its very start */
} fenced_buffer;

static device *inner_of(const device *d) {
    return ((const fence *)d)->inner;
}

static void *allocated(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) FAIL_TEST("no memory for a fence");
    return memory;
}

static keel_status allocate(device *d, int64_t bytes, device_buffer **buffer, keel_error *error) {
    static unsigned char filler[1 << 16];
    memset(filler, FILLER, sizeof filler);
    d = inner_of(d);
    fenced_buffer b = {.bytes = bytes};
    int64_t whole = GUARD_BYTES + bytes + GUARD_BYTES;
    TRY(d->calls->allocate(d, whole, &b.inner, error));
    for (int64_t at = 0; at < whole; at += (int64_t)sizeof filler)
        ASSERT_OK(d->calls->write(d, b.inner, at, filler, min_i64(sizeof filler, whole - at),
                                  &last_error));
    *buffer = memcpy(allocated(sizeof b), &b, sizeof b);
    return KEEL_OK;
}

static void check_guard(device *d, const fenced_buffer *b, int64_t offset) {
    unsigned char guard[GUARD_BYTES];
    keel_error error;
    if (d->calls->read(d, b->inner, GUARD_BYTES + offset, guard, GUARD_BYTES, &error) != KEEL_OK)
        FAIL_TEST("%s", error.message);
    for (int i = 0; i < GUARD_BYTES; i++)
        if (guard[i] != FILLER)
            FAIL_TEST("%s wrote at byte %lld of a buffer of %lld", d->name.text,
                      (long long)(offset + i), (long long)b->bytes);
}

static void release(device *d, device_buffer *buffer) {
    fenced_buffer *b = (fenced_buffer *)buffer;
    d = inner_of(d);
    if (!b->is_working) check_guard(d, b, -GUARD_BYTES);
    check_guard(d, b, b->bytes);
    d->calls->release(d, b->inner);
    free(b);
}

static keel_status write_bytes(device *d, device_buffer *to, int64_t offset, const void *from,
                               int64_t bytes, keel_error *error) {
    d = inner_of(d);
    return d->calls->write(d, ((fenced_buffer *)to)->inner, GUARD_BYTES + offset, from, bytes,
                           error);
}

static keel_status read_bytes(device *d, device_buffer *from, int64_t offset, void *to,
                              int64_t bytes, keel_error *error) {
    d = inner_of(d);
    return d->calls->read(d, ((fenced_buffer *)from)->inner, GUARD_BYTES + offset, to, bytes,
                          error);
}

static int64_t working_bytes(const device *d, const launch *l) {
    return inner_of(d)->calls->working_bytes(inner_of(d), l);
}

/* The same launches, with every operand moved past the first guard. */
typedef struct fenced_program {
    device_program inner;
    launch launches[];
} fenced_program;

static keel_status load(device *d, device_program *program, keel_error *error) {
    fenced_program *p = allocated(sizeof *p + program->count * sizeof(launch));
    p->inner = (device_program){p->launches, program->labels, program->count, NULL};
    for (size_t i = 0; i < program->count; i++) {
        p->launches[i] = program->launches[i];
        for (int slot = 0; slot < MAX_OPERANDS; slot++)
            p->launches[i].operands[slot].offset += GUARD_BYTES;
    }
    keel_status status = inner_of(d)->calls->load(inner_of(d), &p->inner, error);
    if (status == KEEL_OK)
        program->loaded = p;
    else
        free(p);
    return status;
}

static void unload(device *d, device_program *program) {
    fenced_program *p = program->loaded;
    inner_of(d)->calls->unload(inner_of(d), &p->inner);
    free(p);
}

static keel_status run(device *d, const device_job *job, keel_error *error) {
    device_buffer *buffers[MAX_BUFFERS];
    assert_true(job->buffer_count <= MAX_BUFFERS);
    for (size_t i = 0; i < job->buffer_count; i++)
        buffers[i] = job->buffers[i] ? ((fenced_buffer *)job->buffers[i])->inner : NULL;
    fenced_buffer *working = (fenced_buffer *)job->working;
    if (working) working->is_working = true;
    device_job inner = *job;
    inner.program = &((fenced_program *)job->program->loaded)->inner;
    inner.buffers = buffers;
    inner.working = working ? working->inner : NULL;
    return inner_of(d)->calls->run(inner_of(d), &inner, error);
}

static keel_status wait_for_all(device *d, keel_error *error) {
    return inner_of(d)->calls->wait(inner_of(d), error);
}

static void close_device(device *d) {
    if (((fence *)d)->owns) inner_of(d)->calls->close(inner_of(d));
    free(d);
}

device *fence_device(device *inner, bool owns) {
    static const device_calls calls = {
        .allocate = allocate,
        .release = release,
        .write = write_bytes,
        .read = read_bytes,
        .working_bytes = working_bytes,
        .load = load,
        .unload = unload,
        .run = run,
        .wait = wait_for_all,
        .close = close_device,
    };
    fence *f = allocated(sizeof *f);
    *f = (fence){*inner, inner, owns};
    f->base.calls = &calls;
    return &f->base;
}
