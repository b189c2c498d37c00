/* The calls that need a current context. Parameters have the names that cuda.h gives them. */
#include <elf.h>
#include <string.h>

#include "doubles/cuda/double.h"

enum { MAX_THREADS = 1024, MAX_STATIC_SHARED = 48 * 1024 };

static object *create(object_kind kind) {
    return object_create(kind, current_context());
}

/* A dead context reports its fault from these calls too. */
static CUresult destroy(object *o) {
    object_destroy(o);
    return current_context()->dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static void submit(CUstream stream, const task *t) {
    if (fails_late()) current_context()->lost_work = true;
    stream_add(GET(stream, STREAM), t);
}

/* ---- Memory ---- */

static object *create_memory(object_kind kind, size_t bytes) {
    REQUIRE(bytes > 0, "an allocation of no bytes");
    object *o = create(kind);
    o->start = allocated(malloc(bytes));
    if (kind == MEMORY) memset(o->start, 0xFF, bytes); /* NaNs, which no program should count on */
    o->bytes = bytes;
    return o;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    *total = CARD_BYTES;
    *free = CARD_BYTES - current_context()->used_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    if (bytesize > CARD_BYTES - current_context()->used_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    current_context()->used_bytes += bytesize;
    *dptr = (CUdeviceptr)create_memory(MEMORY, bytesize)->id << ALLOCATION_SHIFT;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    LOCKED;
    REQUIRE((uint32_t)dptr == 0, "cuMemFree was not given the start of an allocation");
    return destroy(memory_at(dptr, 0));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(Flags == 0, "flags of pinned memory are not known here");
    *pp = create_memory(PINNED, bytesize)->start;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
    LOCKED;
    object *o = pinned_at(p, 1);
    REQUIRE(o->start == p, "cuMemFreeHost was not given the start of an allocation");
    return destroy(o);
}

/* Pageable memory would be legal, but the copy would then hold up the host. */
static task copy_task(CUdeviceptr device, const void *host, size_t bytes, uint8_t **located) {
    const object *memory = memory_at(device, bytes);
    *located = memory->start + (uint32_t)device;
    return (task){.kind = TASK_COPY,
                  .bytes = bytes,
                  .uses = {memory->id, pinned_at(host, bytes)->id},
                  .use_count = 2};
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    uint8_t *located;
    task t = copy_task(dstDevice, srcHost, ByteCount, &located);
    t.to = located;
    t.from = srcHost;
    submit(hStream, &t);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    uint8_t *located;
    task t = copy_task(srcDevice, dstHost, ByteCount, &located);
    t.to = dstHost;
    t.from = located;
    submit(hStream, &t);
    return CUDA_SUCCESS;
}

/* ---- Streams and events ---- */

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(Flags == CU_STREAM_NON_BLOCKING, "the stream would wait for the host program's");
    *phStream = HANDLE(CUstream, create(STREAM));
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    LOCKED;
    object *stream = GET(hStream, STREAM);
    run_until((moment){stream->id, stream->added});
    return destroy(stream);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    REQUIRE(Flags == CU_EVENT_WAIT_DEFAULT, "that flag is for stream capture");
    task t = {.kind = TASK_WAIT, .awaited = GET(hEvent, EVENT)->recorded};
    stream_add(GET(hStream, STREAM), &t);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(!(Flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)),
            "those flags of an event are not known here");
    *phEvent = HANDLE(CUevent, create(EVENT));
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    LOCKED;
    return destroy(GET(hEvent, EVENT));
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    const object *stream = GET(hStream, STREAM);
    object *event = GET(hEvent, EVENT);
    event->recorded = (moment){stream->id, stream->added};
    event->polled = false;
    return CUDA_SUCCESS;
}

static CUresult outcome_of_wait(void) {
    current_context()->dead |= current_context()->lost_work;
    return current_context()->dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

/* Asking moves nothing on. Only the first time of asking is a place for a fault. */
CUresult cuEventQuery(CUevent hEvent) {
    LOCKED;
    object *event = GET(hEvent, EVENT);
    bool first = !event->polled;
    event->polled = true;
    if (first && fails_now(__func__)) return CUDA_ERROR_UNKNOWN;
    if (current_context()->dead || moment_has_come(event->recorded)) return outcome_of_wait();
    return CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    run_until(GET(hEvent, EVENT)->recorded);
    return outcome_of_wait();
}

/* ---- Modules and launches ---- */

/* Where the architecture lies in the flags depends on the version of the format. */
static int cubin_architecture(const void *image) {
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    REQUIRE(header.e_machine == EM_CUDA, "the image is no cubin");
    return (int)(header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xFF;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    bool is_cubin = strncmp(image, ELFMAG, SELFMAG) == 0;
    REQUIRE(!is_cubin || (uintptr_t)image % 8 == 0, "the cubin is misaligned");
    if (is_cubin && cubin_architecture(image) != capability()) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    object *o = create(MODULE);
    if (!is_cubin) ptx_read(&o->kernel, image);
    REQUIRE(o->kernel.target <= capability(), "the PTX is for a later card");
    REQUIRE(o->kernel.bytes[SPACE_SHARED] <= MAX_STATIC_SHARED, "too much shared memory");
    REQUIRE(o->kernel.bytes[SPACE_PARAM] <= MAX_PARAMETER_SPACE, "too many bytes of parameters");
    *module = HANDLE(CUmodule, o);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    LOCKED;
    return destroy(GET(hmod, MODULE));
}

/* A function's handle is the complement of its module's, so that neither passes for the other. */
CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    const object *module = GET(hmod, MODULE);
    if (module->kernel.code && strcmp(name, module->kernel.name) != 0) return CUDA_ERROR_NOT_FOUND;
    *hfunc = (CUfunction)~module->id; /* NOLINT(performance-no-int-to-ptr): opaque */
    return CUDA_SUCCESS;
}

/* Takes every parameter of 8 bytes after the first for a pointer, as it is in Keel's kernels. */
static void take_parameters(task *t, void *const *addresses) {
    ptx_launch *l = &t->launch;
    for (int i = 0; i < l->kernel->parameter_count; i++) {
        size_t bytes = l->kernel->parameters[i].bytes;
        CUdeviceptr pointer = 0;
        memcpy(l->parameters + l->kernel->parameters[i].offset, addresses[i], bytes);
        if (i > 0 && bytes == sizeof pointer) memcpy(&pointer, addresses[i], bytes);
        if (pointer == 0) continue;
        const object *memory = memory_at(pointer, 0);
        t->uses[t->use_count++] = memory->id;
        l->memory[l->memory_count++] =
            (ptx_span){memory->start, memory->bytes, (uint64_t)memory->id << ALLOCATION_SHIFT};
    }
}

/* False for a cubin. The parameters are copied to `room`. */
static bool kernel_task(const CUDA_KERNEL_NODE_PARAMS *p, uint8_t *room, task *t) {
    const object *module = object_get(~(object_id)p->func, MODULE);
    const ptx_kernel *k = &module->kernel;
    unsigned most = k->max_threads > 0 ? (unsigned)k->max_threads : MAX_THREADS;
    REQUIRE(p->gridDimX >= 1 && p->gridDimX <= INT32_MAX, "a grid of %u blocks", p->gridDimX);
    REQUIRE(p->blockDimX >= 1 && p->blockDimX <= most, "a block of %u threads", p->blockDimX);
    REQUIRE(p->gridDimY == 1 && p->gridDimZ == 1 && p->blockDimY == 1 && p->blockDimZ == 1 &&
                p->sharedMemBytes == 0 && p->kernelParams && !p->extra && !p->kern,
            "that form of launch is not known here");
    *t = (task){.kind = TASK_KERNEL,
                .bytes = k->bytes[SPACE_PARAM],
                .launch = {.kernel = k, .blocks = p->gridDimX, .threads = p->blockDimX},
                .uses = {module->id},
                .use_count = 1};
    t->launch.parameters = room;
    take_parameters(t, p->kernelParams);
    return k->code != NULL;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    CUDA_KERNEL_NODE_PARAMS p = {f,         gridDimX,  gridDimY,       gridDimZ,     blockDimX,
                                 blockDimY, blockDimZ, sharedMemBytes, kernelParams, extra,
                                 NULL,      NULL};
    uint8_t room[MAX_PARAMETER_SPACE];
    task t;
    if (!kernel_task(&p, room, &t)) return CUDA_ERROR_NOT_SUPPORTED;
    submit(hStream, &t);
    return CUDA_SUCCESS;
}

/* ---- Graphs ---- */

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(flags == 0, "cuGraphCreate takes no flags");
    *phGraph = HANDLE(CUgraph, create(GRAPH));
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    object *graph = GET(hGraph, GRAPH);
    REQUIRE(graph->first ? numDependencies == 1 && *dependencies == (CUgraphNode)graph->last
                         : numDependencies == 0,
            "a node does not wait for the one before, so they could run at once");
    uint8_t room[MAX_PARAMETER_SPACE];
    task t;
    if (!kernel_task(nodeParams, room, &t)) return CUDA_ERROR_NOT_SUPPORTED;
    task_append(graph, &t);
    *phGraphNode = (CUgraphNode)graph->last;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    LOCKED;
    return destroy(GET(hGraph, GRAPH));
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(flags == 0, "flags of an executable graph are not known here");
    object *executable = create(EXECUTABLE);
    for (const task *t = GET(hGraph, GRAPH)->first; t; t = t->next) task_append(executable, t);
    *phGraphExec = HANDLE(CUgraphExec, executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    FALLIBLE_IN_CONTEXT(CUDA_ERROR_UNKNOWN);
    for (const task *t = GET(hGraphExec, EXECUTABLE)->first; t; t = t->next) {
        for (int i = 0; i < t->use_count; i++)
            REQUIRE(object_find(t->uses[i]), "a graph uses memory or a module that is gone");
        submit(hStream, t);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    LOCKED;
    return destroy(GET(hGraphExec, EXECUTABLE));
}
