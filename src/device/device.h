/* A device: memory, copies, and a way to run launches. It knows kernels, never layers, and every
 * device without a `vendor` gives the same bits.
 *
 * Work takes effect in the order in which it is asked for, but only read() and wait() need wait
 * for it, so a fault may surface in a later call than the one that caused it. A message starts
 * with the device's name. One thread at a time uses a device, though not always the same one. */
#ifndef KEEL_DEVICE_DEVICE_H
#define KEEL_DEVICE_DEVICE_H

#include "base/error.h"
#include "base/strbuf.h"
#include "device/launch.h"

typedef struct device device;
typedef struct device_buffer device_buffer;

/* Launches, which stay in place while they are loaded. */
typedef struct device_program {
    const launch *launches;
    const char *const *labels; /* for faults: like "layer fc1 (dense), forward pass" */
    size_t count;
    void *loaded; /* the device's own */
} device_program;

/* Launches [first, first + count) of a loaded program, with what they are run on. */
typedef struct device_job {
    const device_program *program;
    size_t first, count;
    device_buffer *const *buffers; /* by address.buffer; NULL where no launch uses one */
    size_t buffer_count;
    device_buffer *working; /* of working_bytes() or more, for the device's own use */
} device_job;

/* The most that a device can do in a second: in arithmetic, and in traffic with its memory. */
typedef struct device_ceilings {
    double flops, bytes;
} device_ceilings;

/* What measuring them takes of the host's memory: more than a processor's caches hold. */
enum { MEASURING_BYTES = 256 << 20 };

typedef struct device_calls {
    /* KEEL_EMEMORY when there is no room. The contents are undefined. */
    keel_status (*allocate)(device *d, int64_t bytes, device_buffer **buffer, keel_error *error);
    void (*release)(device *d, device_buffer *buffer);
    /* `from` is free again on return. The copy may overlap launches that do not use `to`. */
    keel_status (*write)(device *d, device_buffer *to, int64_t offset, const void *from,
                         int64_t bytes, keel_error *error);
    keel_status (*read)(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                        keel_error *error);
    int64_t (*working_bytes)(const device *d, const launch *l);
    /* Does all that need not be done again at each run, such as compiling. */
    keel_status (*load)(device *d, device_program *program, keel_error *error);
    void (*unload)(device *d, device_program *program);
    keel_status (*run)(device *d, const device_job *job, keel_error *error);
    keel_status (*wait)(device *d, keel_error *error);
    void (*close)(device *d);

    /* Optional, for profiles. How many of a job's first launches run as one, so that running them
     * apart would take another time. */
    size_t (*run_as_one)(const device *d, const device_job *job);
    keel_status (*measure)(device *d, device_ceilings *ceilings, keel_error *error);
} device_calls;

struct device {
    const device_calls *calls;
    short_text name;        /* as for --device: "opencl:0" */
    short_text description; /* "cpu (avx512, 2 threads)" */
    const char *vendor;  /* the library that has its contractions, or NULL: see vendor/vendor.h */
    bool has_own_memory; /* else its buffers count as the host's */
    uint64_t free_bytes; /* of its own memory, when it was opened */
    uint64_t host_bytes; /* what it holds of the host's memory besides, such as pinned staging */
};

#endif
