/* The driver for OpenCL 1.2 and later. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "device/gpu/driver.h"
#include "device/gpu/opencl_api.h"

enum { MAX_PLATFORMS = 16, LOG_BYTES = 2000 };

static const char options[] = "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -w";

static const char preamble[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))\n"
    "#define INLINE static inline __attribute__((always_inline))\n"
    "#define GLOBAL __global\n"
    "#define LOCAL __local\n"
    "#define SHARED __local\n"
    "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define GROUP_INDEX ((int)get_group_id(0))\n"
    "#define THREAD_INDEX ((int)get_local_id(0))\n"
    "#define RAISE_FLAG(flag) atomic_or(flag, 1U)\n"
    "#define fmaf fma\n"
    "#define sqrtf sqrt\n"
    "#define uint8_t uchar\n"
    "#define uint16_t ushort\n"
    "#define int32_t int\n"
    "#define uint32_t uint\n"
    "#define uint64_t ulong\n";

typedef struct opencl {
    opencl_api api;
    cl_device *device;
    cl_context *context;
    cl_queue *queues[QUEUE_COUNT];
} opencl;

/* An OpenCL event is used once, so each mark makes a new one. */
typedef struct marker {
    cl_event *last;
} marker;

/* ---- Finding devices ---- */

static keel_status find_devices(opencl_api *cl, cl_device **devices, int *count,
                                keel_error *error) {
    TRY(opencl_load(cl, error));
    cl_platform *platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    int code = cl->clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && platform_count == 0))
        return fail(error, KEEL_EDEVICE, "no OpenCL platform is installed");
    TRY(opencl_check(code, "clGetPlatformIDs", error));
    *count = 0;
    for (uint32_t i = 0; i < platform_count && i < MAX_PLATFORMS && *count < MAX_CARDS; i++) {
        uint32_t found = 0;
        /* A platform whose hardware is missing fails, and hides no other. */
        if (cl->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, (uint32_t)(MAX_CARDS - *count),
                               devices + *count, &found) == CL_SUCCESS)
            *count = min_int(*count + (int)found, MAX_CARDS);
    }
    return *count > 0 ? KEEL_OK : fail(error, KEEL_EDEVICE, "no OpenCL platform has a device");
}

/* An integer of 4 or 8 bytes, on a little-endian host; 0 if the device does not say. */
static uint64_t number_of(const opencl_api *cl, cl_device *d, uint32_t what) {
    uint64_t number = 0;
    return cl->clGetDeviceInfo(d, what, sizeof number, &number, NULL) == CL_SUCCESS ? number : 0;
}

static short_text text_of(const opencl_api *cl, cl_device *d, uint32_t what) {
    char whole[1024];
    if (cl->clGetDeviceInfo(d, what, sizeof whole, whole, NULL) != CL_SUCCESS)
        return (short_text){"unknown"};
    short_text text;
    (void)snprintf(text.text, sizeof text.text, "%.150s", whole);
    return text;
}

static const char *shortcoming_of(const opencl_api *cl, cl_device *d) {
    short_text version = text_of(cl, d, CL_DEVICE_VERSION);
    uint64_t arithmetic = number_of(cl, d, CL_DEVICE_SINGLE_FP_CONFIG);
    if (strncmp(version.text, "OpenCL 1.2", strlen("OpenCL 1.2")) < 0)
        return "its OpenCL is older than 1.2";
    if (!number_of(cl, d, CL_DEVICE_COMPILER_AVAILABLE)) return "it has no compiler";
    if (!(arithmetic & CL_FP_DENORM)) return "it flushes subnormal numbers to zero";
    if (!(arithmetic & CL_FP_INF_NAN)) return "it has no infinities or NaNs";
    if (!(arithmetic & CL_FP_ROUND_TO_NEAREST)) return "it does not round to nearest";
    /* The simulator uses the host's arithmetic, and does not trouble to say so. */
    if (!(arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) &&
        strcmp(text_of(cl, d, CL_DEVICE_NAME).text, "Oclgrind Simulator") != 0)
        return "it does not round division and square root correctly";
    if (!number_of(cl, d, CL_DEVICE_ENDIAN_LITTLE)) return "it is big-endian";
    if (number_of(cl, d, CL_DEVICE_MAX_WORK_GROUP_SIZE) < MAX_GROUP_THREADS ||
        number_of(cl, d, CL_DEVICE_LOCAL_MEM_SIZE) < MAX_SHARED_BYTES)
        return "its work groups have under 256 threads or under 32 KiB of local memory";
    return "";
}

static gpu_card describe(const opencl_api *cl, cl_device *d) {
    uint64_t type = number_of(cl, d, CL_DEVICE_TYPE);
    gpu_card card = {
        .model = text_of(cl, d, CL_DEVICE_NAME),
        /* A simulator claims to be of every type. */
        .is_gpu = (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU),
        .total_bytes = number_of(cl, d, CL_DEVICE_GLOBAL_MEM_SIZE),
    };
    card.has_own_memory = card.is_gpu && !number_of(cl, d, CL_DEVICE_HOST_UNIFIED_MEMORY);
    (void)snprintf(card.inexact.text, sizeof card.inexact.text, "%s", shortcoming_of(cl, d));
    if (card.is_gpu &&
        cl->clGetDeviceInfo(d, CL_DEVICE_UUID_KHR, sizeof card.uuid, card.uuid, NULL) != CL_SUCCESS)
        memset(card.uuid, 0, sizeof card.uuid);
    return card;
}

static keel_status list(gpu_card *cards, int *count, keel_error *error) {
    opencl_api cl;
    cl_device *devices[MAX_CARDS];
    TRY(find_devices(&cl, devices, count, error));
    for (int i = 0; i < *count; i++) cards[i] = describe(&cl, devices[i]);
    return KEEL_OK;
}

/* Listing loads every platform, and one for the CPU brings a whole compiler with it. But no
 * driver reaches a GPU except through one of these files. */
static bool may_have_gpu(void) {
    static const char *const nodes[] = {"/dev/nvidiactl", "/dev/kfd",      "/dev/dxg",
                                        "/dev/mali0",     "/dev/kgsl-3d0", "/dev/galcore"};
    for (size_t i = 0; i < COUNT(nodes); i++)
        if (path_kind_of(nodes[i]) != PATH_MISSING) return true;
    arena a = {0};
    name_list names = {0};
    (void)folder_list(&a, "/dev/dri", &names, NULL);
    bool found = a.failed;
    for (size_t i = 0; i < names.count; i++) found |= strstr(names.items[i], "renderD") != NULL;
    arena_free(&a);
    return found;
}

/* ---- Contexts ---- */

static void close_context(gpu_context *context) {
    opencl *c = (opencl *)context;
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        if (c->queues[queue]) (void)c->api.clReleaseCommandQueue(c->queues[queue]);
    if (c->context) (void)c->api.clReleaseContext(c->context);
    free(c);
}

static keel_status start(opencl *c, int index, gpu_opened *opened, keel_error *error) {
    const opencl_api *cl = &c->api;
    cl_device *devices[MAX_CARDS];
    int count, code;
    TRY(find_devices(&c->api, devices, &count, error));
    if (index >= count) return fail(error, KEEL_EDEVICE, "the device has gone");
    c->device = devices[index];
    intptr_t properties[] = {CL_CONTEXT_PLATFORM,
                             (intptr_t)number_of(cl, c->device, CL_DEVICE_PLATFORM), 0};
    c->context = cl->clCreateContext(properties, 1, &c->device, NULL, NULL, &code);
    TRY(opencl_check(code, "clCreateContext", error));
    for (int queue = 0; queue < QUEUE_COUNT; queue++) {
        c->queues[queue] = cl->clCreateCommandQueue(c->context, c->device, 0, &code);
        TRY(opencl_check(code, "clCreateCommandQueue", error));
    }
    opened->context = (gpu_context *)c;
    /* OpenCL does not tell what other processes hold. */
    opened->free_bytes = number_of(cl, c->device, CL_DEVICE_GLOBAL_MEM_SIZE);
    (void)snprintf(opened->toolchain, sizeof opened->toolchain, "%s\n%s\n%s",
                   text_of(cl, c->device, CL_DEVICE_VERSION).text,
                   text_of(cl, c->device, CL_DRIVER_VERSION).text, options);
    return KEEL_OK;
}

static keel_status open_context(int index, gpu_opened *opened, keel_error *error) {
    opencl *c = calloc(1, sizeof *c);
    if (!c) return fail_memory(error);
    keel_status status = start(c, index, opened, error);
    if (status != KEEL_OK) close_context((gpu_context *)c);
    return status;
}

/* ---- Memory ---- */

/* Some drivers call a lack of memory a lack of resources. */
static keel_status check_allocation(int code, const char *call, keel_error *error) {
    if (code != CL_OUT_OF_RESOURCES) return opencl_check(code, call, error);
    return fail(error, KEEL_EMEMORY, "%s: CL_OUT_OF_RESOURCES", call);
}

static keel_status create_buffer(opencl *c, uint64_t flags, size_t bytes, cl_memory **buffer,
                                 keel_error *error) {
    int code;
    *buffer = c->api.clCreateBuffer(c->context, flags, bytes, NULL, &code);
    keel_status status = check_allocation(code, "clCreateBuffer", error);
    if (code == CL_INVALID_BUFFER_SIZE)
        error_append(error, " (the device's largest buffer is %s)",
                     show_bytes(number_of(&c->api, c->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)).text);
    return status;
}

static void release(gpu_context *context, gpu_memory *memory) {
    (void)((opencl *)context)->api.clReleaseMemObject((cl_memory *)memory);
}

static keel_status allocate(gpu_context *context, size_t bytes, gpu_memory **memory,
                            keel_error *error) {
    opencl *c = (opencl *)context;
    cl_memory *buffer;
    TRY(create_buffer(c, CL_MEM_READ_WRITE, bytes, &buffer, error));
    /* A buffer gets its memory when it is first used. */
    int code = c->api.clEnqueueWriteBuffer(c->queues[QUEUE_COPY], buffer, true, bytes - 1, 1, "",
                                           CL_NO_EVENTS);
    if (code == CL_SUCCESS)
        *memory = (gpu_memory *)buffer;
    else
        release(context, (gpu_memory *)buffer);
    return check_allocation(code, "clEnqueueWriteBuffer", error);
}

/* OpenCL's way to pinned memory is to map a buffer that is never otherwise used. */
static keel_status pin(gpu_context *context, size_t bytes, gpu_staging *staging,
                       keel_error *error) {
    opencl *c = (opencl *)context;
    cl_memory *buffer;
    TRY(create_buffer(c, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, &buffer, error));
    int code;
    char *mapped =
        c->api.clEnqueueMapBuffer(c->queues[QUEUE_COPY], buffer, true, CL_MAP_READ | CL_MAP_WRITE,
                                  0, bytes, CL_NO_EVENTS, &code);
    if (code == CL_SUCCESS)
        *staging = (gpu_staging){mapped, buffer};
    else
        release(context, (gpu_memory *)buffer);
    return check_allocation(code, "clEnqueueMapBuffer", error);
}

static void unpin(gpu_context *context, gpu_staging staging) {
    opencl *c = (opencl *)context;
    cl_queue *queue = c->queues[QUEUE_COPY];
    (void)c->api.clEnqueueUnmapMemObject(queue, staging.handle, staging.bytes, CL_NO_EVENTS);
    (void)c->api.clFinish(queue);
    release(context, staging.handle);
}

static keel_status upload(gpu_context *context, gpu_memory *to, size_t offset, const void *from,
                          size_t bytes, keel_error *error) {
    opencl *c = (opencl *)context;
    return CL_CALL(&c->api, error, clEnqueueWriteBuffer, c->queues[QUEUE_COPY], (cl_memory *)to,
                   false, offset, bytes, from, CL_NO_EVENTS);
}

static keel_status download(gpu_context *context, gpu_memory *from, size_t offset, void *to,
                            size_t bytes, keel_error *error) {
    opencl *c = (opencl *)context;
    return CL_CALL(&c->api, error, clEnqueueReadBuffer, c->queues[QUEUE_COPY], (cl_memory *)from,
                   false, offset, bytes, to, CL_NO_EVENTS);
}

/* ---- Kernels ---- */

static void append_log(opencl *c, cl_program *program, keel_error *error) {
    size_t bytes = 0;
    (void)c->api.clGetProgramBuildInfo(program, c->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log && c->api.clGetProgramBuildInfo(program, c->device, CL_PROGRAM_BUILD_LOG, bytes, log,
                                            NULL) == CL_SUCCESS)
        error_append(error, "\n%.*s", LOG_BYTES, log);
    free(log);
}

static keel_status build(opencl *c, cl_program *program, keel_error *error) {
    keel_status status =
        CL_CALL(&c->api, error, clBuildProgram, program, 1, &c->device, options, NULL, NULL);
    if (status != KEEL_OK) append_log(c, program, error);
    return status;
}

static keel_status append_binary(opencl *c, cl_program *program, strbuf *binary,
                                 keel_error *error) {
    size_t bytes;
    TRY(CL_CALL(&c->api, error, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof bytes,
                &bytes, NULL));
    char *data = malloc(bytes + 1);
    if (!data) return fail_memory(error);
    keel_status status = CL_CALL(&c->api, error, clGetProgramInfo, program, CL_PROGRAM_BINARIES,
                                 sizeof data, &data, NULL);
    if (status == KEEL_OK) strbuf_append(binary, data, bytes);
    free(data);
    return status;
}

static keel_status compile(gpu_context *context, const char *source, strbuf *binary,
                           keel_error *error) {
    opencl *c = (opencl *)context;
    int code;
    cl_program *program = c->api.clCreateProgramWithSource(c->context, 1, &source, NULL, &code);
    TRY(opencl_check(code, "clCreateProgramWithSource", error));
    keel_status status = build(c, program, error);
    if (status == KEEL_OK) status = append_binary(c, program, binary, error);
    (void)c->api.clReleaseProgram(program);
    return status;
}

static keel_status load(gpu_context *context, const char *binary, size_t bytes, gpu_kernel **kernel,
                        keel_error *error) {
    opencl *c = (opencl *)context;
    int code;
    cl_program *program =
        c->api.clCreateProgramWithBinary(c->context, 1, &c->device, &bytes, &binary, NULL, &code);
    TRY(opencl_check(code, "clCreateProgramWithBinary", error));
    keel_status status = build(c, program, error);
    if (status == KEEL_OK) {
        *kernel = (gpu_kernel *)c->api.clCreateKernel(program, KERNEL_ENTRY, &code);
        status = opencl_check(code, "clCreateKernel", error);
    }
    (void)c->api.clReleaseProgram(program); /* the kernel holds on to it */
    return status;
}

static void unload(gpu_context *context, gpu_kernel *kernel) {
    (void)((opencl *)context)->api.clReleaseKernel((cl_kernel *)kernel);
}

static keel_status launch(gpu_context *context, const gpu_launch *l, keel_error *error) {
    opencl *c = (opencl *)context;
    cl_kernel *kernel = (cl_kernel *)l->kernel;
    TRY(CL_CALL(&c->api, error, clSetKernelArg, kernel, 0, l->parameter_bytes, l->parameters));
    for (uint32_t slot = 0; slot < MAX_OPERANDS; slot++)
        TRY(CL_CALL(&c->api, error, clSetKernelArg, kernel, 1 + slot, sizeof(cl_memory *),
                    &l->buffers[slot]));
    size_t group = (size_t)l->threads, all = group * (size_t)l->groups;
    return CL_CALL(&c->api, error, clEnqueueNDRangeKernel, c->queues[QUEUE_COMPUTE], kernel, 1,
                   NULL, &all, &group, CL_NO_EVENTS);
}

/* ---- Events ---- */

static keel_status create_event(gpu_context *context, gpu_event **event, keel_error *error) {
    (void)context;
    marker *made = calloc(1, sizeof *made);
    *event = (gpu_event *)made;
    return *event ? KEEL_OK : fail_memory(error);
}

static void set_marker(opencl *c, marker *m, cl_event *event) {
    if (m->last) (void)c->api.clReleaseEvent(m->last);
    m->last = event;
}

static void destroy_event(gpu_context *context, gpu_event *event) {
    set_marker((opencl *)context, (marker *)event, NULL);
    free(event);
}

static keel_status mark(gpu_context *context, gpu_queue queue, gpu_event *event,
                        keel_error *error) {
    opencl *c = (opencl *)context;
    cl_event *made;
    TRY(CL_CALL(&c->api, error, clEnqueueMarkerWithWaitList, c->queues[queue], 0, NULL, &made));
    set_marker(c, (marker *)event, made);
    /* Else the other queue might wait for work that has not been sent. */
    return CL_CALL(&c->api, error, clFlush, c->queues[queue]);
}

static keel_status hold(gpu_context *context, gpu_queue queue, gpu_event *until,
                        keel_error *error) {
    opencl *c = (opencl *)context;
    return CL_CALL(&c->api, error, clEnqueueBarrierWithWaitList, c->queues[queue], 1,
                   &((marker *)until)->last, NULL);
}

static keel_status await(gpu_context *context, gpu_event *event, keel_error *error) {
    return CL_CALL(&((opencl *)context)->api, error, clWaitForEvents, 1, &((marker *)event)->last);
}

const gpu_driver opencl_driver = {
    .name = "opencl",
    .preamble = preamble,
    .list = list,
    .may_have_gpu = may_have_gpu,
    .open = open_context,
    .close = close_context,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .upload = upload,
    .download = download,
    .compile = compile,
    .load = load,
    .unload = unload,
    .launch = launch,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .mark = mark,
    .hold = hold,
    .await = await,
};
