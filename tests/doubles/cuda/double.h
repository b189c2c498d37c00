/* A stand-in for libcuda.so.1, compiled against the real cuda.h. It has four cards, runs PTX, and
 * aborts with a message when a call breaks a rule of the API or something is leaked.
 *
 * It is told what to be through the environment:
 *   CUDA_VISIBLE_DEVICES     as for the real driver, by numbers
 *   DOUBLE_CUDA_RELEASE      as cuDriverGetVersion() gives it; by default, cuda.h's
 *   DOUBLE_CUDA_CAPABILITY   like 86. The default, 91, is known to no NVRTC, so Keel sends PTX. A
 *                            cubin is checked and loaded, but cannot be run
 *   DOUBLE_CUDA_HASTY        "copies" or "kernels" (the default). That kind of work runs as early
 *                            as streams and events allow, and the other as late
 *   DOUBLE_FAULT             "cuMemAlloc 3" fails the third such call, and "any 3" the third that
 *                            can fail. "late 3" loses the third copy or launch; the next wait
 *                            reports that, and the context is then dead, as on a card */
#ifndef KEEL_TESTS_DOUBLES_CUDA_DOUBLE_H
#define KEEL_TESTS_DOUBLES_CUDA_DOUBLE_H

#pragma GCC visibility push(default)
#include <cuda.h>

/* Reads DOUBLE_FAULT      again, and returns how many calls counted towards the last one. */
long cuda_double_rearm(void);
#pragma GCC visibility pop

#include "doubles/complain.h"
#include "doubles/cuda/ptx.h"

enum { CARDS = 4, MAX_PARAMETER_SPACE = 4096 };
#define CARD_BYTES ((size_t)1 << 30)

/* The primary context of a card. */
struct CUctx_st {
    size_t used_bytes;
    int retained;
    bool lost_work; /* not yet reported */
    bool dead;
};

/* ---- objects.c: whatever a context owns ---- */

typedef enum object_kind { MEMORY, PINNED, STREAM, EVENT, MODULE, GRAPH, EXECUTABLE } object_kind;

/* Names an object, and is never used again. Device memory starts at id << ALLOCATION_SHIFT. */
typedef uintptr_t object_id;

/* The moment at which a stream has done its first `count` tasks. */
typedef struct moment {
    object_id stream;
    size_t count;
} moment;

typedef struct task {
    enum { TASK_WAIT, TASK_COPY, TASK_KERNEL } kind;
    moment awaited;
    void *to;
    const void *from;
    size_t bytes;
    ptx_launch launch;
    object_id uses[1 + PTX_MAX_PARAMETERS];
    int use_count;
    struct task *next;
} task;

typedef struct object {
    object_kind kind;
    object_id id;
    CUcontext context;
    uint8_t *start; /* MEMORY and PINNED */
    size_t bytes;
    task *first, *last; /* STREAM, GRAPH and EXECUTABLE */
    size_t added, done;
    moment recorded; /* EVENT */
    bool polled;
    ptx_kernel kernel; /* MODULE; has no code if it came as a cubin */
} object;

object *object_create(object_kind kind, CUcontext context);
/* NULL if it is gone. */
object *object_find(object_id id);
/* Complains unless it is alive, of that kind, and of the current context. */
object *object_get(object_id id, object_kind kind);
/* The allocation that holds all of these bytes. */
object *memory_at(CUdeviceptr address, size_t bytes);
object *pinned_at(const void *address, size_t bytes);
void object_destroy(object *o);
/* The live objects, after NULL the first. */
object *object_next(const object *o);
const char *object_kind_name(object_kind kind);

#define HANDLE(type, o) ((type)(o)->id) /* NOLINT(performance-no-int-to-ptr): opaque */
#define GET(handle, kind) object_get((object_id)(handle), kind)

/* ---- tasks.c: work, and when it is done ---- */

void task_append(object *list, const task *t);
void tasks_free(object *list);
void stream_add(object *stream, const task *t);
bool moment_has_come(moment m);
void run_until(moment m);
/* Complains if unfinished work uses `o`; but after a fault it finishes that work. */
void check_unused(const object *o);

/* ---- calls.c: what every call goes through ---- */

CUcontext current_context(void);
int capability(void);
bool fault_was_injected(void);
/* Whether a fault is planned here. */
bool fails_now(const char *call);
bool fails_late(void);

int call_begin(void);
void call_end(const int *unused);
/* Holds the double's one lock until the function returns. */
#define LOCKED __attribute__((cleanup(call_end), unused)) int held = call_begin()
/* Begins a call that can fail, with `result` if it is told to. */
#define FALLIBLE(result)                                                                           \
    LOCKED;                                                                                        \
    if (fails_now(__func__)) return result
#define FALLIBLE_IN_CONTEXT(result)                                                                \
    LOCKED;                                                                                        \
    if (current_context()->dead) return CUDA_ERROR_ILLEGAL_ADDRESS;                                \
    if (fails_now(__func__)) return result

#endif
