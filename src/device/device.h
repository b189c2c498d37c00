/* A device: memory, copies, and a way to run launches. It knows kernels, never layers, and every
 * device gives the same bits. Work takes effect in the order in which it is asked for. */
#ifndef KEEL_DEVICE_DEVICE_H
#define KEEL_DEVICE_DEVICE_H

#include "base/error.h"
#include "base/strbuf.h"
#include "device/launch.h"

typedef struct device device;
typedef struct device_buffer device_buffer;

/* Some launches, with what they are run on. */
typedef struct device_job {
    const launch *launches;
    size_t launch_count;
    device_buffer *const *buffers; /* by address.buffer */
    device_buffer *working;        /* of working_bytes() or more, for the device's own use */
} device_job;

typedef struct device_calls {
    /* Returns NULL when there is no room. The contents are undefined. */
    device_buffer *(*allocate)(device *d, int64_t bytes);
    void (*release)(device *d, device_buffer *buffer);
    keel_status (*write)(device *d, device_buffer *to, int64_t offset, const void *from,
                         int64_t bytes, keel_error *error);
    keel_status (*read)(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                        keel_error *error);
    int64_t (*working_bytes)(const device *d, const launch *l);
    keel_status (*run)(device *d, const device_job *job, keel_error *error);
    void (*close)(device *d);
} device_calls;

struct device {
    const device_calls *calls;
    short_text description;
};

enum { MAX_THREADS = 1024 };

/* `name` is as for --device, and NULL means "auto". With 0 threads, the machine decides. */
keel_status device_open(const char *name, int threads, device **d, keel_error *error);

#endif
