/* The driver as a whole: its lock, its faults, its cards and their contexts. */
#include <pthread.h>
#include <string.h>

#include "doubles/cuda/double.h"
#include "doubles/fault_plan.h"

enum { MAX_DEPTH = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fault_plan plan;
static struct CUctx_st contexts[CARDS];
static int visible[CARDS], visible_count;

static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;
static int pushed; /* on all threads */

int call_begin(void) {
    return pthread_mutex_lock(&lock);
}

void call_end(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

static long setting(const char *name, long otherwise) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

/* ---- Faults ---- */

__attribute__((constructor)) static void arm(void) {
    plan = fault_plan_read("DOUBLE_FAULT");
}

long cuda_double_rearm(void) {
    LOCKED;
    long counted = plan.counted;
    arm();
    return counted;
}

bool fault_was_injected(void) {
    return plan.at > 0 && plan.counted >= plan.at;
}

bool fails_now(const char *call) {
    char bare[64];
    (void)snprintf(bare, sizeof bare, "%.*s", (int)strcspn(call, "_"), call);
    return fault_plan_strikes(&plan, "any") || fault_plan_strikes(&plan, bare);
}

bool fails_late(void) {
    return fault_plan_strikes(&plan, "late");
}

#define ERRORS(X)                                                                                  \
    X(CUDA_ERROR_OUT_OF_MEMORY, "out of memory")                                                   \
    X(CUDA_ERROR_NO_DEVICE, "no card")                                                             \
    X(CUDA_ERROR_INVALID_DEVICE, "no such card")                                                   \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, "the code is for another card")                                \
    X(CUDA_ERROR_NOT_FOUND, "no such name")                                                        \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, "an injected fault")                                             \
    X(CUDA_ERROR_NOT_SUPPORTED, "the double cannot run a cubin")                                   \
    X(CUDA_ERROR_UNKNOWN, "an injected error")

static CUresult spell_error(CUresult error, const char **text, bool by_name) {
#define SPELL(code, meaning)                                                                       \
    if (error == (code)) *text = by_name ? #code : (meaning);
    *text = NULL;
    ERRORS(SPELL)
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    return spell_error(error, pStr, true);
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    return spell_error(error, pStr, false);
}

/* ---- Cards ---- */

CUresult cuDriverGetVersion(int *driverVersion) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    *driverVersion = (int)setting("DOUBLE_CUDA_RELEASE", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned Flags) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    REQUIRE(Flags == 0, "cuInit takes no flags");
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list) list = "0,1,2,3";
    /* The list ends at its first entry that is no card. */
    for (visible_count = 0; visible_count < CARDS; list += list[1] ? 2 : 1) {
        if (list[0] < '0' || list[0] >= '0' + CARDS || !strchr(",", list[1])) break;
        visible[visible_count++] = list[0] - '0';
    }
    return visible_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    REQUIRE(visible_count > 0, "cuInit has not succeeded");
    *count = visible_count;
    return CUDA_SUCCESS;
}

/* Handles differ from ordinals here, as the API allows them to. */
enum { FIRST_HANDLE = 100 };

static int card_of(CUdevice device) {
    REQUIRE(device >= FIRST_HANDLE && device < FIRST_HANDLE + CARDS, "%d is no CUdevice", device);
    return device - FIRST_HANDLE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    if (ordinal < 0 || ordinal >= visible_count) return CUDA_ERROR_INVALID_DEVICE;
    *device = FIRST_HANDLE + visible[ordinal];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    (void)card_of(dev);
    (void)snprintf(name, (size_t)len, "Test double");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    memset(uuid->bytes, 'A' + card_of(dev), sizeof uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    (void)card_of(dev);
    *bytes = CARD_BYTES;
    return CUDA_SUCCESS;
}

int capability(void) {
    return (int)setting("DOUBLE_CUDA_CAPABILITY", 91);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    FALLIBLE(CUDA_ERROR_UNKNOWN);
    (void)card_of(dev);
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *pi = capability() / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *pi = capability() % 10; break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *pi = 0; break;
    default: COMPLAIN("attribute %u is not known here", attrib);
    }
    return CUDA_SUCCESS;
}

/* ---- Contexts ---- */

CUcontext current_context(void) {
    REQUIRE(depth > 0, "no context is current on this thread");
    REQUIRE(stack[depth - 1]->retained > 0, "the current context has been released");
    return stack[depth - 1];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    FALLIBLE(CUDA_ERROR_OUT_OF_MEMORY);
    *pctx = &contexts[card_of(dev)];
    (*pctx)->retained++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    LOCKED;
    CUcontext context = &contexts[card_of(dev)];
    REQUIRE(context->retained > 0, "a context was released more often than retained");
    if (--context->retained > 0) return CUDA_SUCCESS;
    for (const object *o = object_next(NULL); o; o = object_next(o))
        REQUIRE(o->context != context, "leaked: %s", object_kind_name(o->kind));
    *context = (struct CUctx_st){0};
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    LOCKED;
    REQUIRE(ctx >= contexts && ctx < contexts + CARDS && ctx->retained > 0, "no such context");
    REQUIRE(depth < MAX_DEPTH, "contexts are pushed and not popped");
    stack[depth++] = ctx;
    pushed++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    LOCKED;
    *pctx = current_context();
    depth--;
    pushed--;
    return CUDA_SUCCESS;
}

__attribute__((destructor)) static void finish(void) {
    fault_plan_report(&plan);
    REQUIRE(pushed == 0, "a context was left current");
    for (int card = 0; card < CARDS; card++)
        REQUIRE(contexts[card].retained == 0, "leaked: the context of card %d", card);
}
