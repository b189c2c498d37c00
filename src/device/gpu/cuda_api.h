/* The part of CUDA's driver API that Keel uses, declared here so that building needs no toolkit.
 * A test holds every line of this file to cuda.h. */
#ifndef KEEL_DEVICE_GPU_CUDA_API_H
#define KEEL_DEVICE_GPU_CUDA_API_H

#include "base/error.h"

typedef unsigned cuda_result;
typedef unsigned long long cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphNode_st *cuda_node;
typedef struct CUgraphExec_st *cuda_executable;

typedef struct cuda_uuid {
    char bytes[16];
} cuda_uuid;

typedef struct cuda_kernel_node {
    cuda_function function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    void *library_kernel; /* with `context`, an alternative to `function` */
    cuda_context context;
} cuda_kernel_node;

enum {
    CUDA_OK = 0,
    CUDA_NO_MEMORY = 2,
    CUDA_NO_CARD = 100,
    CUDA_NOT_READY = 600,

    CUDA_CARD_IS_INTEGRATED = 18,
    CUDA_CARD_MAJOR = 75,
    CUDA_CARD_MINOR = 76,

    CUDA_STREAM_INDEPENDENT = 1, /* of the default stream, which the host program may use */
    CUDA_EVENT_SLEEPS = 1,
    CUDA_EVENT_UNTIMED = 2,
};

/* Releases are numbered 1000 * major + 10 * minor. */
enum { OLDEST_CUDA = 12000 };

/* X(name, the suffix of its symbol, parameters...). The library keeps old versions of a function
 * under the bare name; they take other parameters, such as 32-bit sizes. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuDriverGetVersion, "", int *)                                                               \
    X(cuGetErrorName, "", cuda_result, const char **)                                              \
    X(cuGetErrorString, "", cuda_result, const char **)                                            \
    X(cuInit, "", unsigned)                                                                        \
    X(cuDeviceGetCount, "", int *)                                                                 \
    X(cuDeviceGet, "", int *, int)                                                                 \
    X(cuDeviceGetName, "", char *, int, int)                                                       \
    X(cuDeviceGetUuid_v2, "", cuda_uuid *, int)                                                    \
    X(cuDeviceGetAttribute, "", int *, unsigned, int)                                              \
    X(cuDeviceTotalMem, "_v2", size_t *, int)                                                      \
    X(cuDevicePrimaryCtxRetain, "", cuda_context *, int)                                           \
    X(cuDevicePrimaryCtxRelease, "_v2", int)                                                       \
    X(cuCtxPushCurrent, "_v2", cuda_context)                                                       \
    X(cuCtxPopCurrent, "_v2", cuda_context *)                                                      \
    X(cuMemGetInfo, "_v2", size_t *, size_t *)                                                     \
    X(cuMemAlloc, "_v2", cuda_pointer *, size_t)                                                   \
    X(cuMemFree, "_v2", cuda_pointer)                                                              \
    X(cuMemHostAlloc, "", void **, size_t, unsigned)                                               \
    X(cuMemFreeHost, "", void *)                                                                   \
    X(cuMemcpyHtoDAsync, "_v2", cuda_pointer, const void *, size_t, cuda_stream)                   \
    X(cuMemcpyDtoHAsync, "_v2", void *, cuda_pointer, size_t, cuda_stream)                         \
    X(cuStreamCreate, "", cuda_stream *, unsigned)                                                 \
    X(cuStreamDestroy, "_v2", cuda_stream)                                                         \
    X(cuStreamWaitEvent, "", cuda_stream, cuda_event, unsigned)                                    \
    X(cuEventCreate, "", cuda_event *, unsigned)                                                   \
    X(cuEventDestroy, "_v2", cuda_event)                                                           \
    X(cuEventRecord, "", cuda_event, cuda_stream)                                                  \
    X(cuEventQuery, "", cuda_event)                                                                \
    X(cuEventSynchronize, "", cuda_event)                                                          \
    X(cuModuleLoadData, "", cuda_module *, const void *)                                           \
    X(cuModuleGetFunction, "", cuda_function *, cuda_module, const char *)                         \
    X(cuModuleUnload, "", cuda_module)                                                             \
    X(cuLaunchKernel, "", cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned,         \
      unsigned, unsigned, cuda_stream, void **, void **)                                           \
    X(cuGraphCreate, "", cuda_graph *, unsigned)                                                   \
    X(cuGraphAddKernelNode, "_v2", cuda_node *, cuda_graph, const cuda_node *, size_t,             \
      const cuda_kernel_node *)                                                                    \
    X(cuGraphDestroy, "", cuda_graph)                                                              \
    X(cuGraphInstantiateWithFlags, "", cuda_executable *, cuda_graph, unsigned long long)          \
    X(cuGraphLaunch, "", cuda_executable, cuda_stream)                                             \
    X(cuGraphExecDestroy, "", cuda_executable)

typedef struct cuda_api {
#define CUDA_MEMBER(name, suffix, ...) cuda_result (*(name))(__VA_ARGS__);
    CUDA_FUNCTIONS(CUDA_MEMBER)
#undef CUDA_MEMBER
    int release; /* the newest that the driver supports */
} cuda_api;

/* Loads and starts the driver. A failure says why there is no CUDA on this machine. */
keel_status cuda_api_load(cuda_api *api, keel_error *error);

/* Turns a call's result into a status, and into a message that names the call and the error. */
keel_status cuda_check(const cuda_api *api, const char *call, cuda_result result,
                       keel_error *error);
#define CUDA_CALL(api, error, name, ...) cuda_check(api, #name, (api)->name(__VA_ARGS__), error)

#endif
