/* What the files of the GPU back end share. */
#ifndef KEEL_DEVICE_GPU_STATE_H
#define KEEL_DEVICE_GPU_STATE_H

#include "base/arena.h"
#include "device/device.h"
#include "device/gpu/driver.h"

enum {
    /* How far the host may get ahead of the card. */
    RUNS_IN_FLIGHT = 8,
    /* Staging is filled chunk by chunk, and the card empties one while the host fills the next. */
    STAGING_CHUNKS = 4,
    MAX_CHUNK_BYTES = 4 << 20,
};

typedef struct gpu_buffer {
    gpu_memory *memory;
    uint64_t last_run;  /* that uses it, or 0 */
    gpu_event *written; /* follows its last upload */
    bool is_arriving;   /* the compute queue has yet to be held for that */
} gpu_buffer;

typedef struct queued_run {
    gpu_event *done;
    const char *first_label, *last_label;
} queued_run;

/* Runs are numbered from 1. */
typedef struct timeline {
    queued_run runs[RUNS_IN_FLIGHT]; /* run n is at n % RUNS_IN_FLIGHT */
    uint64_t queued, finished;       /* the last run that is known to be so */
    gpu_event *idle;
    bool waits_after_each; /* KEEL_SYNC */
    keel_error fault;      /* the first; every later call gives it again */
} timeline;

typedef struct staging_ring {
    gpu_staging pinned;
    gpu_event *emptied[STAGING_CHUNKS];
    size_t chunk_bytes;
    uint64_t chunks_filled;
    size_t used; /* of the current chunk */
} staging_ring;

typedef struct known_kernel {
    const char *text; /* from specialise() */
    gpu_kernel *kernel;
} known_kernel;

typedef struct gpu {
    device base;
    const gpu_driver *driver;
    gpu_context *context;
    arena memory;
    const char *toolchain; /* with the card's model */
    LIST(known_kernel) kernels;
    struct loaded_program *programs;
    timeline time;
    staging_ring staging;
} gpu;

/* ---- timeline.c: what is in flight, and faults ---- */

keel_status timeline_open(gpu *g, keel_error *error);
void timeline_close(gpu *g);
/* The fault that the device has had, if any. */
keel_status timeline_check(const gpu *g, keel_error *error);
/* Takes the status of work that has just failed, with its message in g->time.fault. It adds the
 * device, what it was `doing` and the launches in flight, and makes the fault last. */
keel_status timeline_fail(gpu *g, keel_status status, const char *doing, keel_error *error);
/* Adds the same to the message in `error`, for a failure that leaves the device usable. */
keel_status timeline_explain(const gpu *g, keel_status status, const char *doing,
                             keel_error *error);

/* These leave a failure's message in g->time.fault, for timeline_fail(). */
keel_status timeline_await_run(gpu *g, uint64_t run);
keel_status timeline_await_queue(gpu *g, gpu_queue queue);
keel_status timeline_hold_for_run(gpu *g, gpu_queue queue, uint64_t run);
/* What joins the compute queue between these two is run number `queued`. The labels must last
 * until it finishes. */
keel_status timeline_begin_run(gpu *g, const char *first_label, const char *last_label);
keel_status timeline_end_run(gpu *g);

/* Waits for everything. It tries even after a fault, so that memory can be freed. */
keel_status timeline_drain(gpu *g, keel_error *error);

/* ---- transfer.c: copies ---- */

keel_status staging_open(gpu *g, uint64_t total_bytes, keel_error *error);
void staging_close(gpu *g);
keel_status gpu_write(device *d, device_buffer *to, int64_t offset, const void *from, int64_t bytes,
                      keel_error *error);
keel_status gpu_read(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                     keel_error *error);

/* ---- kernels.c: compiling ---- */

/* The kernel for a text from specialise(). It lasts as long as the device. */
keel_status kernels_find(gpu *g, const char *text, gpu_kernel **kernel, keel_error *error);
void kernels_close(gpu *g);

/* ---- programs.c: launching ---- */

keel_status gpu_load(device *d, device_program *program, keel_error *error);
void gpu_unload(device *d, device_program *program);
keel_status gpu_run(device *d, const device_job *job, keel_error *error);
/* Drops the recordings that refer to a buffer. The device must be idle. */
void programs_forget(gpu *g, const device_buffer *buffer);

#endif
