/* The CUDA driver. It shares a card's primary context with whatever else in the process uses
 * CUDA, and leaves each thread's current context as it found it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/gpu/cuda_api.h"
#include "device/gpu/cuda_compiler.h"
#include "device/gpu/driver.h"

/* How often a wait asks the card before it sleeps, since waking takes longer than a small step. */
enum { POLLS = 500 };

struct gpu_context {
    cuda_api api;
    cuda_compiler compiler;
    int card;
    cuda_context primary;
    cuda_stream streams[QUEUE_COUNT];
};

struct gpu_memory {
    cuda_pointer start;
};

struct gpu_kernel {
    cuda_module module;
    cuda_function function;
};

static const char preamble[] =
    /* Warnings of unused functions would push an error out of the part of the log that is shown. */
    "#pragma nv_diag_suppress 177\n"
    "typedef unsigned char uint8_t;\n"
    "typedef unsigned short uint16_t;\n"
    "typedef int int32_t;\n"
    "typedef unsigned uint32_t;\n"
    "typedef unsigned long long uint64_t;\n"
    "#define KERNEL(threads) extern \"C\" __global__ __launch_bounds__(threads)\n"
    "#define INLINE static __device__ __forceinline__\n"
    "#define GLOBAL\n"
    "#define LOCAL\n"
    "#define SHARED __shared__ __align__(16)\n"
    "#define BARRIER() __syncthreads()\n"
    "#define GROUP_INDEX ((int)blockIdx.x)\n"
    "#define THREAD_INDEX ((int)threadIdx.x)\n"
    "#define RAISE_FLAG(flag) atomicOr(flag, 1U)\n"
    "#define INFINITY __int_as_float(0x7f800000)\n"
    "#define NAN __int_as_float(0x7fc00000)\n";

/* ---- Calls in a context ---- */

static keel_status enter(const gpu_context *c, keel_error *error) {
    return CUDA_CALL(&c->api, error, cuCtxPushCurrent, c->primary);
}

static keel_status leave(const gpu_context *c, keel_status status) {
    cuda_context popped;
    (void)c->api.cuCtxPopCurrent(&popped);
    return status;
}

/* Evaluates `work`, which gives a status, with the card's context current on this thread. */
#define WITHIN(c, error, work) (enter(c, error) == KEEL_OK ? leave(c, work) : KEEL_EDEVICE)
#define CALL(c, error, name, ...) WITHIN(c, error, CUDA_CALL(&(c)->api, error, name, __VA_ARGS__))
/* Freeing fails only on a failed card, and all of that card's memory goes with its context. */
#define DISPOSE(c, name, handle) ((void)CALL(c, NULL, name, handle))

/* ---- Cards ---- */

static keel_status find_compiler(const cuda_api *api, int card, cuda_compiler *compiler,
                                 short_text *obstacle, keel_error *error) {
    int major, minor;
    TRY(CUDA_CALL(api, error, cuDeviceGetAttribute, &major, CUDA_CARD_MAJOR, card));
    TRY(CUDA_CALL(api, error, cuDeviceGetAttribute, &minor, CUDA_CARD_MINOR, card));
    TRY(cuda_compiler_find(compiler, api->release, 10 * major + minor, error));
    if (compiler->architecture == 0)
        (void)snprintf(obstacle->text, sizeof obstacle->text,
                       "NVRTC %d.%d cannot compile for compute capability %d.%d; an older toolkit "
                       "may",
                       compiler->major, compiler->minor, major, minor);
    return KEEL_OK;
}

static keel_status describe(const cuda_api *api, int index, gpu_card *described,
                            keel_error *error) {
    int card, integrated;
    size_t bytes;
    cuda_uuid uuid;
    cuda_compiler compiler;
    *described = (gpu_card){.is_gpu = true};
    char *model = described->model.text;
    TRY(CUDA_CALL(api, error, cuDeviceGet, &card, index));
    TRY(CUDA_CALL(api, error, cuDeviceGetName, model, sizeof described->model.text - 1, card));
    TRY(CUDA_CALL(api, error, cuDeviceGetUuid_v2, &uuid, card));
    TRY(CUDA_CALL(api, error, cuDeviceTotalMem, &bytes, card));
    TRY(CUDA_CALL(api, error, cuDeviceGetAttribute, &integrated, CUDA_CARD_IS_INTEGRATED, card));
    memcpy(described->uuid, uuid.bytes, sizeof described->uuid);
    described->total_bytes = bytes;
    described->has_own_memory = !integrated;
    return find_compiler(api, card, &compiler, &described->inexact, error);
}

static keel_status list(gpu_card *cards, int *count, keel_error *error) {
    cuda_api api;
    int present;
    TRY(cuda_api_load(&api, error));
    TRY(CUDA_CALL(&api, error, cuDeviceGetCount, &present));
    if (present == 0) return fail(error, KEEL_EDEVICE, "NVIDIA's driver lists no card");
    present = min_int(present, MAX_CARDS);
    for (int i = 0; i < present; i++) TRY(describe(&api, i, &cards[i], error));
    *count = present;
    return KEEL_OK;
}

static keel_status describe_toolchain(const gpu_context *c, gpu_opened *opened, keel_error *error) {
    strbuf text = {0};
    cuda_compiler_describe(&c->compiler, &text);
    (void)snprintf(opened->toolchain, sizeof opened->toolchain, "CUDA %d, %s", c->api.release,
                   strbuf_text(&text));
    keel_status status = text.failed ? fail_memory(error) : KEEL_OK;
    strbuf_free(&text);
    return status;
}

static keel_status start(gpu_context *c, int index, gpu_opened *opened, keel_error *error) {
    short_text obstacle = {0};
    cuda_context primary;
    TRY(cuda_api_load(&c->api, error));
    TRY(CUDA_CALL(&c->api, error, cuDeviceGet, &c->card, index));
    TRY(find_compiler(&c->api, c->card, &c->compiler, &obstacle, error));
    if (*obstacle.text) return fail(error, KEEL_EDEVICE, "%s", obstacle.text);
    TRY(CUDA_CALL(&c->api, error, cuDevicePrimaryCtxRetain, &primary, c->card));
    c->primary = primary;
    for (int queue = 0; queue < QUEUE_COUNT; queue++) {
        cuda_stream stream = NULL;
        TRY(CALL(c, error, cuStreamCreate, &stream, CUDA_STREAM_INDEPENDENT));
        c->streams[queue] = stream;
    }
    size_t free_bytes = 0, total_bytes;
    TRY(CALL(c, error, cuMemGetInfo, &free_bytes, &total_bytes));
    *opened = (gpu_opened){.context = c, .free_bytes = free_bytes};
    return describe_toolchain(c, opened, error);
}

static void close_card(gpu_context *c) {
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        if (c->streams[queue]) DISPOSE(c, cuStreamDestroy, c->streams[queue]);
    if (c->primary) (void)c->api.cuDevicePrimaryCtxRelease(c->card);
    free(c);
}

static keel_status open_card(int index, gpu_opened *opened, keel_error *error) {
    gpu_context *c = calloc(1, sizeof *c);
    if (!c) return fail_memory(error);
    keel_status status = start(c, index, opened, error);
    if (status != KEEL_OK) close_card(c);
    return status;
}

/* ---- Memory ---- */

static keel_status allocate(gpu_context *c, size_t bytes, gpu_memory **memory, keel_error *error) {
    gpu_memory *m = malloc(sizeof *m);
    if (!m) return fail_memory(error);
    keel_status status = CALL(c, error, cuMemAlloc, &m->start, bytes > 0 ? bytes : 1);
    if (status == KEEL_OK)
        *memory = m;
    else
        free(m);
    return status;
}

static void release(gpu_context *c, gpu_memory *memory) {
    DISPOSE(c, cuMemFree, memory->start);
    free(memory);
}

static keel_status pin(gpu_context *c, size_t bytes, gpu_staging *staging, keel_error *error) {
    void *pinned = NULL;
    TRY(CALL(c, error, cuMemHostAlloc, &pinned, bytes, 0));
    *staging = (gpu_staging){.bytes = pinned};
    return KEEL_OK;
}

static void unpin(gpu_context *c, gpu_staging staging) {
    DISPOSE(c, cuMemFreeHost, staging.bytes);
}

static keel_status upload(gpu_context *c, gpu_memory *to, size_t offset, const void *from,
                          size_t bytes, keel_error *error) {
    return CALL(c, error, cuMemcpyHtoDAsync, to->start + offset, from, bytes,
                c->streams[QUEUE_COPY]);
}

static keel_status download(gpu_context *c, gpu_memory *from, size_t offset, void *to, size_t bytes,
                            keel_error *error) {
    return CALL(c, error, cuMemcpyDtoHAsync, to, from->start + offset, bytes,
                c->streams[QUEUE_COPY]);
}

/* ---- Kernels ---- */

static keel_status compile(gpu_context *c, const char *source, strbuf *binary, keel_error *error) {
    return cuda_compile(&c->compiler, source, binary, error);
}

static void unload(gpu_context *c, gpu_kernel *kernel) {
    if (kernel->module) DISPOSE(c, cuModuleUnload, kernel->module);
    free(kernel);
}

static keel_status load_module(gpu_context *c, const char *binary, gpu_kernel *kernel,
                               keel_error *error) {
    cuda_module module = NULL;
    TRY(CALL(c, error, cuModuleLoadData, &module, binary));
    kernel->module = module;
    return CALL(c, error, cuModuleGetFunction, &kernel->function, module, KERNEL_ENTRY);
}

static keel_status load(gpu_context *c, const char *binary, size_t bytes, gpu_kernel **kernel,
                        keel_error *error) {
    (void)bytes; /* a cubin holds its own length, and PTX ends at the zero byte */
    gpu_kernel *k = calloc(1, sizeof *k);
    if (!k) return fail_memory(error);
    keel_status status = load_module(c, binary, k, error);
    if (status == KEEL_OK)
        *kernel = k;
    else
        unload(c, k);
    return status;
}

/* CUDA takes the address of each argument, and copies them all before it returns. */
typedef struct argument_list {
    cuda_pointer buffers[MAX_OPERANDS];
    void *addresses[1 + MAX_OPERANDS];
} argument_list;

static void **list_arguments(const gpu_launch *l, argument_list *arguments) {
    arguments->addresses[0] = (void *)l->parameters;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        arguments->buffers[i] = l->buffers[i] ? l->buffers[i]->start : 0;
        arguments->addresses[1 + i] = &arguments->buffers[i];
    }
    return arguments->addresses;
}

static keel_status launch_kernel(gpu_context *c, const gpu_launch *l, keel_error *error) {
    argument_list arguments;
    return CALL(c, error, cuLaunchKernel, l->kernel->function, (unsigned)l->groups, 1, 1,
                (unsigned)l->threads, 1, 1, 0, c->streams[QUEUE_COMPUTE],
                list_arguments(l, &arguments), NULL);
}

/* ---- Events ---- */

static keel_status create_event(gpu_context *c, gpu_event **event, keel_error *error) {
    cuda_event created = NULL;
    TRY(CALL(c, error, cuEventCreate, &created, CUDA_EVENT_SLEEPS | CUDA_EVENT_UNTIMED));
    *event = (gpu_event *)created;
    return KEEL_OK;
}

static void destroy_event(gpu_context *c, gpu_event *event) {
    DISPOSE(c, cuEventDestroy, (cuda_event)event);
}

static keel_status mark(gpu_context *c, gpu_queue queue, gpu_event *event, keel_error *error) {
    return CALL(c, error, cuEventRecord, (cuda_event)event, c->streams[queue]);
}

static keel_status hold(gpu_context *c, gpu_queue queue, gpu_event *until, keel_error *error) {
    return CALL(c, error, cuStreamWaitEvent, c->streams[queue], (cuda_event)until, 0);
}

static keel_status poll_then_sleep(const cuda_api *api, cuda_event event, keel_error *error) {
    for (int poll = 0; poll < POLLS; poll++) {
        cuda_result result = api->cuEventQuery(event);
        if (result != CUDA_NOT_READY) return cuda_check(api, "cuEventQuery", result, error);
    }
    return CUDA_CALL(api, error, cuEventSynchronize, event);
}

static keel_status await(gpu_context *c, gpu_event *event, keel_error *error) {
    return WITHIN(c, error, poll_then_sleep(&c->api, (cuda_event)event, error));
}

/* ---- Graphs ---- */

/* Nodes are added one by one, and not captured from a stream: any thread of the host program
 * could spoil a capture, by waiting for the whole card. */
static keel_status chain_nodes(const cuda_api *api, cuda_graph graph, const gpu_launch *launches,
                               size_t count, keel_error *error) {
    cuda_node last = NULL;
    FOR_EACH (const gpu_launch, l, launches, count) {
        argument_list arguments;
        cuda_kernel_node node = {.function = l->kernel->function,
                                 .grid = {(unsigned)l->groups, 1, 1},
                                 .block = {(unsigned)l->threads, 1, 1},
                                 .parameters = list_arguments(l, &arguments)};
        cuda_node before = last;
        TRY(CUDA_CALL(api, error, cuGraphAddKernelNode, &last, graph, before ? &before : NULL,
                      before ? 1 : 0, &node));
    }
    return KEEL_OK;
}

static keel_status build_graph(const cuda_api *api, const gpu_launch *launches, size_t count,
                               cuda_executable *executable, keel_error *error) {
    cuda_graph graph;
    TRY(CUDA_CALL(api, error, cuGraphCreate, &graph, 0));
    keel_status status = chain_nodes(api, graph, launches, count, error);
    if (status == KEEL_OK)
        status = CUDA_CALL(api, error, cuGraphInstantiateWithFlags, executable, graph, 0);
    (void)api->cuGraphDestroy(graph);
    return status;
}

static keel_status record(gpu_context *c, const gpu_launch *launches, size_t count,
                          gpu_recording **recording, keel_error *error) {
    cuda_executable executable = NULL;
    TRY(WITHIN(c, error, build_graph(&c->api, launches, count, &executable, error)));
    *recording = (gpu_recording *)executable;
    return KEEL_OK;
}

static keel_status replay(gpu_context *c, gpu_recording *recording, keel_error *error) {
    return CALL(c, error, cuGraphLaunch, (cuda_executable)recording, c->streams[QUEUE_COMPUTE]);
}

static void discard(gpu_context *c, gpu_recording *recording) {
    DISPOSE(c, cuGraphExecDestroy, (cuda_executable)recording);
}

const gpu_driver cuda_driver = {
    .name = "cuda",
    .preamble = preamble,
    .list = list,
    .open = open_card,
    .close = close_card,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .upload = upload,
    .download = download,
    .compile = compile,
    .load = load,
    .unload = unload,
    .launch = launch_kernel,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .mark = mark,
    .hold = hold,
    .await = await,
    .record = record,
    .replay = replay,
    .discard = discard,
};
