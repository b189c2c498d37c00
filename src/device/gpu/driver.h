/* What the GPU back end asks of a vendor's API. A driver is thin: it loads its library at run
 * time, translates these calls, and knows nothing of Keel's kernels.
 *
 * A call fails with KEEL_EMEMORY when memory ran out, and else with KEEL_EDEVICE. Its message is
 * the vendor's call and error, like "cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY"; the back end adds the
 * device and the launch. A failed call leaves nothing to free. One thread at a time uses a
 * context, though not always the same one, and a thread may use several in turn. Before it frees
 * anything, the back end waits for the work that uses it, unless the device has failed.
 *
 * A source is the driver's preamble, then C that is also OpenCL C 1.2 and C++, with no #include.
 * It has one kernel, whose name is KERNEL_ENTRY:
 *
 *     KERNEL(256) void keel_kernel(parameters given, GLOBAL char *b0, ..., GLOBAL char *b11)
 *
 * `given` is a struct passed by value, aligned to 8 bytes. Then come MAX_OPERANDS pointers, each
 * to the start of an allocation, or null; the offsets into them are inside `given`.
 *
 * The preamble defines these words:
 *   KERNEL(threads)   an entry point, with an unmangled name, for groups of exactly that size
 *   INLINE            any other function
 *   GLOBAL, LOCAL     mark a pointer into device memory, or into a group's shared memory
 *   SHARED            declares a variable in shared memory, at the top level of the kernel
 *   BARRIER()         waits for the group, and makes its writes to shared memory visible
 *   GROUP_INDEX, THREAD_INDEX    ints: the group in the launch, and the thread in the group
 *   RAISE_FLAG(flag)  atomically sets a GLOBAL uint32_t, which is 0 or 1, to 1
 *   fmaf, sqrtf, INFINITY, NAN, uint8_t, uint16_t, int32_t, uint32_t, uint64_t    as in C
 * With the compiler's options it must also keep subnormals, round division and square root
 * correctly, and fuse no multiplication with an addition. */
#ifndef KEEL_DEVICE_GPU_DRIVER_H
#define KEEL_DEVICE_GPU_DRIVER_H

#include "base/error.h"
#include "base/strbuf.h"
#include "kernels/arguments.h"

#define KERNEL_ENTRY "keel_kernel"

enum {
    MAX_CARDS = 32,
    MAX_GROUP_THREADS = 256,
    MAX_SHARED_BYTES = 32768,
    /* With the pointers, this is the 1,024 bytes that OpenCL promises. */
    MAX_PARAMETER_BYTES = 1024 - MAX_OPERANDS * 8,
};

/* A driver casts its own types to these and back. */
typedef struct gpu_context gpu_context;
typedef struct gpu_memory gpu_memory;
typedef struct gpu_kernel gpu_kernel;
typedef struct gpu_event gpu_event;
typedef struct gpu_recording gpu_recording;

/* A device as its driver sees it. */
typedef struct gpu_card {
    short_text model;     /* "NVIDIA A100-SXM4-40GB" */
    short_text inexact;   /* why it cannot give Keel's bits; empty if it should */
    bool is_gpu;          /* false for a CPU or a simulator behind the driver */
    bool has_own_memory;  /* false if it uses the host's */
    uint64_t total_bytes; /* of that memory */
    uint8_t uuid[16];     /* tells one card under two drivers; all zero if unknown */
} gpu_card;

/* What is known once a card is open. */
typedef struct gpu_opened {
    gpu_context *context;
    uint64_t free_bytes;
    /* All that decides a binary besides its source and the card's model: the versions of driver
     * and compiler, the target and the options. It is part of the key of the cache on disk. */
    char toolchain[512];
} gpu_opened;

/* Page-locked memory of the host, which the card can copy from and to while it computes. */
typedef struct gpu_staging {
    char *bytes;
    void *handle; /* the driver's own */
} gpu_staging;

typedef struct gpu_launch {
    gpu_kernel *kernel;
    int groups, threads; /* both above zero, and in one dimension */
    const void *parameters;
    size_t parameter_bytes;
    gpu_memory *buffers[MAX_OPERANDS];
} gpu_launch;

/* Each runs in order, and independently of the other. What is put in a queue starts without
 * further prompting, at the latest when the next event is marked there. */
typedef enum gpu_queue { QUEUE_COMPUTE, QUEUE_COPY, QUEUE_COUNT } gpu_queue;

typedef struct gpu_driver {
    const char *name; /* as in --device: "opencl" */
    const char *preamble;

    /* Describes up to MAX_CARDS, in a stable order, and opens none. With no library or no card
     * it fails, and the message says why: "libcuda.so.1 was not found". */
    keel_status (*list)(gpu_card *cards, int *count, keel_error *error);
    /* Optional. A quick look that loads nothing: false only if list() would find no real GPU. */
    bool (*may_have_gpu)(void);
    /* `index` is a place in that list. */
    keel_status (*open)(int index, gpu_opened *opened, keel_error *error);
    void (*close)(gpu_context *c);

    /* The memory really is there on return: a lack of it must not wait for the first use. */
    keel_status (*allocate)(gpu_context *c, size_t bytes, gpu_memory **memory, keel_error *error);
    void (*release)(gpu_context *c, gpu_memory *memory);
    keel_status (*pin)(gpu_context *c, size_t bytes, gpu_staging *staging, keel_error *error);
    void (*unpin)(gpu_context *c, gpu_staging staging);
    /* These two only enqueue, on QUEUE_COPY. The host's side lies in a gpu_staging. */
    keel_status (*upload)(gpu_context *c, gpu_memory *to, size_t offset, const void *from,
                          size_t bytes, keel_error *error);
    keel_status (*download)(gpu_context *c, gpu_memory *from, size_t offset, void *to, size_t bytes,
                            keel_error *error);

    /* Appends to `binary`. A failure's message holds the start of the compiler's log. */
    keel_status (*compile)(gpu_context *c, const char *source, strbuf *binary, keel_error *error);
    /* `binary` is what compile() gave, perhaps in another process, and a zero byte follows it. */
    keel_status (*load)(gpu_context *c, const char *binary, size_t bytes, gpu_kernel **kernel,
                        keel_error *error);
    void (*unload)(gpu_context *c, gpu_kernel *kernel);
    /* Only enqueues, on QUEUE_COMPUTE. The parameters are free again on return. */
    keel_status (*launch)(gpu_context *c, const gpu_launch *l, keel_error *error);

    /* An event stands for all that was in a queue when it was last marked. The back end marks
     * one many times, and waits for none that it has never marked. */
    keel_status (*create_event)(gpu_context *c, gpu_event **event, keel_error *error);
    void (*destroy_event)(gpu_context *c, gpu_event *event);
    keel_status (*mark)(gpu_context *c, gpu_queue queue, gpu_event *event, keel_error *error);
    /* Holds back what is put in `queue` from now on. A later mark of the event has no effect. */
    keel_status (*hold)(gpu_context *c, gpu_queue queue, gpu_event *until, keel_error *error);
    /* Blocks the caller, and fails if the work did. */
    keel_status (*await)(gpu_context *c, gpu_event *event, keel_error *error);

    /* Optional, all three or none. Recording runs nothing; a replay is like launching each. */
    keel_status (*record)(gpu_context *c, const gpu_launch *launches, size_t count,
                          gpu_recording **recording, keel_error *error);
    keel_status (*replay)(gpu_context *c, gpu_recording *recording, keel_error *error);
    void (*discard)(gpu_context *c, gpu_recording *recording);
} gpu_driver;

extern const gpu_driver cuda_driver, opencl_driver;

#endif
