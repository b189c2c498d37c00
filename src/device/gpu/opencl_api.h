/* The part of OpenCL 1.2 that Keel uses, declared here so that building needs no OpenCL. */
#ifndef KEEL_DEVICE_GPU_OPENCL_API_H
#define KEEL_DEVICE_GPU_OPENCL_API_H

#include "base/error.h"

typedef struct cl_platform cl_platform;
typedef struct cl_device cl_device;
typedef struct cl_context cl_context;
typedef struct cl_queue cl_queue;
typedef struct cl_memory cl_memory;
typedef struct cl_program cl_program;
typedef struct cl_kernel cl_kernel;
typedef struct cl_event cl_event;

enum {
    CL_SUCCESS = 0,
    CL_OUT_OF_RESOURCES = -5,
    CL_INVALID_BUFFER_SIZE = -61,
    CL_PLATFORM_NOT_FOUND_KHR = -1001,

    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_ENDIAN_LITTLE = 0x1026,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_VERSION = 0x102F,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_UUID_KHR = 0x106A,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,

    CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_FP_DENORM = 1 << 0,
    CL_FP_INF_NAN = 1 << 1,
    CL_FP_ROUND_TO_NEAREST = 1 << 2,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_ALLOC_HOST_PTR = 1 << 4,
    CL_MAP_READ = 1 << 0,
    CL_MAP_WRITE = 1 << 1,
};

#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFU
/* The last arguments of a command: the events that it waits for, and its own. */
#define CL_EVENTS uint32_t, cl_event *const *, cl_event **
#define CL_NO_EVENTS 0, NULL, NULL
/* The last arguments of a query: room for the answer, and its size. */
#define CL_ANSWER size_t, void *, size_t *

/* X(result, name, parameters...). Callbacks, which are always null, are given as pointers. */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(int, clGetPlatformIDs, uint32_t, cl_platform **, uint32_t *)                                 \
    X(int, clGetDeviceIDs, cl_platform *, uint64_t, uint32_t, cl_device **, uint32_t *)            \
    X(int, clGetDeviceInfo, cl_device *, uint32_t, CL_ANSWER)                                      \
    X(cl_context *, clCreateContext, const intptr_t *, uint32_t, cl_device *const *, void *,       \
      void *, int *)                                                                               \
    X(int, clReleaseContext, cl_context *)                                                         \
    X(cl_queue *, clCreateCommandQueue, cl_context *, cl_device *, uint64_t, int *)                \
    X(int, clReleaseCommandQueue, cl_queue *)                                                      \
    X(int, clFlush, cl_queue *)                                                                    \
    X(int, clFinish, cl_queue *)                                                                   \
    X(cl_memory *, clCreateBuffer, cl_context *, uint64_t, size_t, void *, int *)                  \
    X(int, clReleaseMemObject, cl_memory *)                                                        \
    X(void *, clEnqueueMapBuffer, cl_queue *, cl_memory *, uint32_t, uint64_t, size_t, size_t,     \
      CL_EVENTS, int *)                                                                            \
    X(int, clEnqueueUnmapMemObject, cl_queue *, cl_memory *, void *, CL_EVENTS)                    \
    X(int, clEnqueueWriteBuffer, cl_queue *, cl_memory *, uint32_t, size_t, size_t, const void *,  \
      CL_EVENTS)                                                                                   \
    X(int, clEnqueueReadBuffer, cl_queue *, cl_memory *, uint32_t, size_t, size_t, void *,         \
      CL_EVENTS)                                                                                   \
    X(cl_program *, clCreateProgramWithSource, cl_context *, uint32_t, const char **,              \
      const size_t *, int *)                                                                       \
    X(cl_program *, clCreateProgramWithBinary, cl_context *, uint32_t, cl_device *const *,         \
      const size_t *, const char **, int *, int *)                                                 \
    X(int, clBuildProgram, cl_program *, uint32_t, cl_device *const *, const char *, void *,       \
      void *)                                                                                      \
    X(int, clGetProgramInfo, cl_program *, uint32_t, CL_ANSWER)                                    \
    X(int, clGetProgramBuildInfo, cl_program *, cl_device *, uint32_t, CL_ANSWER)                  \
    X(int, clReleaseProgram, cl_program *)                                                         \
    X(cl_kernel *, clCreateKernel, cl_program *, const char *, int *)                              \
    X(int, clSetKernelArg, cl_kernel *, uint32_t, size_t, const void *)                            \
    X(int, clReleaseKernel, cl_kernel *)                                                           \
    X(int, clEnqueueNDRangeKernel, cl_queue *, cl_kernel *, uint32_t, const size_t *,              \
      const size_t *, const size_t *, CL_EVENTS)                                                   \
    X(int, clEnqueueMarkerWithWaitList, cl_queue *, CL_EVENTS)                                     \
    X(int, clEnqueueBarrierWithWaitList, cl_queue *, CL_EVENTS)                                    \
    X(int, clWaitForEvents, uint32_t, cl_event *const *)                                           \
    X(int, clReleaseEvent, cl_event *)

typedef struct opencl_api {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT: declares a member */
    OPENCL_FUNCTIONS(MEMBER)
#undef MEMBER
} opencl_api;

keel_status opencl_load(opencl_api *cl, keel_error *error);

/* KEEL_OK for CL_SUCCESS; else fails with the name of the call and of the code. */
keel_status opencl_check(int code, const char *call, keel_error *error);
#define CL_CALL(cl, error, name, ...) opencl_check((cl)->name(__VA_ARGS__), #name, error)

#endif
