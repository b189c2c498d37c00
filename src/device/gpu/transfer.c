/* Every copy goes through pinned memory on the copy queue, and waits only for the runs that use
 * its buffer. So a write returns at once, and overlaps the launches that do not need it. */
#include <string.h>

#include "device/gpu/state.h"

enum { COPY_ALIGNMENT = 256, MEMORY_PER_CHUNK_BYTE = 1024 };

/* A small device has only small copies, and may take its pinned memory from its own. */
static size_t chunk_bytes_for(uint64_t total_bytes) {
    int64_t share = (int64_t)(total_bytes / MEMORY_PER_CHUNK_BYTE) + 1;
    return (size_t)min_i64(round_up(share, COPY_ALIGNMENT), MAX_CHUNK_BYTES);
}

keel_status staging_open(gpu *g, uint64_t total_bytes, keel_error *error) {
    staging_ring *s = &g->staging;
    s->chunk_bytes = chunk_bytes_for(total_bytes);
    for (int i = 0; i < STAGING_CHUNKS; i++)
        TRY(g->driver->create_event(g->context, &s->emptied[i], error));
    g->base.host_bytes = (uint64_t)STAGING_CHUNKS * s->chunk_bytes;
    return g->driver->pin(g->context, g->base.host_bytes, &s->pinned, error);
}

void staging_close(gpu *g) {
    if (g->staging.pinned.bytes) g->driver->unpin(g->context, g->staging.pinned);
    for (int i = 0; i < STAGING_CHUNKS; i++)
        if (g->staging.emptied[i]) g->driver->destroy_event(g->context, g->staging.emptied[i]);
}

static keel_status next_chunk(gpu *g) {
    staging_ring *s = &g->staging;
    gpu_event *leaving = s->emptied[s->chunks_filled++ % STAGING_CHUNKS];
    s->used = 0;
    TRY(g->driver->mark(g->context, QUEUE_COPY, leaving, &g->time.fault));
    if (s->chunks_filled < STAGING_CHUNKS) return KEEL_OK;
    gpu_event *entering = s->emptied[s->chunks_filled % STAGING_CHUNKS];
    return g->driver->await(g->context, entering, &g->time.fault);
}

typedef struct piece {
    char *at;
    size_t bytes;
} piece;

/* Room in staging for the next part of a copy that has `left` bytes to go. */
static keel_status next_piece(gpu *g, size_t left, piece *p) {
    staging_ring *s = &g->staging;
    if (s->used == s->chunk_bytes) TRY(next_chunk(g));
    size_t room = s->chunk_bytes - s->used;
    p->at = s->pinned.bytes + s->chunks_filled % STAGING_CHUNKS * s->chunk_bytes + s->used;
    p->bytes = left < room ? left : room;
    s->used += (size_t)round_up((int64_t)p->bytes, COPY_ALIGNMENT);
    return KEEL_OK;
}

static keel_status upload(gpu *g, gpu_buffer *to, size_t offset, const char *from, size_t bytes) {
    TRY(timeline_hold_for_run(g, QUEUE_COPY, to->last_run));
    piece p;
    for (size_t done = 0; done < bytes; done += p.bytes) {
        TRY(next_piece(g, bytes - done, &p));
        memcpy(p.at, from + done, p.bytes);
        TRY(g->driver->upload(g->context, to->memory, offset + done, p.at, p.bytes,
                              &g->time.fault));
    }
    if (g->time.waits_after_each) return timeline_await_queue(g, QUEUE_COPY);
    to->is_arriving = true;
    return g->driver->mark(g->context, QUEUE_COPY, to->written, &g->time.fault);
}

static keel_status download(gpu *g, gpu_buffer *from, size_t offset, char *to, size_t bytes) {
    TRY(timeline_await_run(g, from->last_run));
    piece p;
    for (size_t done = 0; done < bytes; done += p.bytes) {
        TRY(next_piece(g, bytes - done, &p));
        TRY(g->driver->download(g->context, from->memory, offset + done, p.at, p.bytes,
                                &g->time.fault));
        TRY(timeline_await_queue(g, QUEUE_COPY));
        memcpy(to + done, p.at, p.bytes);
    }
    return KEEL_OK;
}

keel_status gpu_write(device *d, device_buffer *to, int64_t offset, const void *from, int64_t bytes,
                      keel_error *error) {
    gpu *g = (gpu *)d;
    TRY(timeline_check(g, error));
    keel_status status = upload(g, (gpu_buffer *)to, (size_t)offset, from, (size_t)bytes);
    return status == KEEL_OK ? KEEL_OK : timeline_fail(g, status, "copying to the device", error);
}

keel_status gpu_read(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                     keel_error *error) {
    gpu *g = (gpu *)d;
    TRY(timeline_check(g, error));
    keel_status status = download(g, (gpu_buffer *)from, (size_t)offset, to, (size_t)bytes);
    return status == KEEL_OK ? KEEL_OK : timeline_fail(g, status, "waiting for a result", error);
}
