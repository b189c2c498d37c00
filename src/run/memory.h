/* Bytes by kind, for a store and all its executors. */
#ifndef KEEL_RUN_MEMORY_H
#define KEEL_RUN_MEMORY_H

#include "run/team.h"

typedef struct engine_memory {
    uint64_t weights;     /* with running statistics */
    uint64_t slots;       /* the optimizer's */
    uint64_t gradients;   /* the gradient tree's stack, and what devices exchange */
    uint64_t activations; /* the scratch area that all programs share */
    uint64_t feeds;       /* a group's inputs and fetches */
    uint64_t kernels;     /* the devices' own working memory, and the programs themselves */
    uint64_t total;
} engine_memory;

/* What a store holds, whatever its devices. */
typedef struct store_contents {
    uint64_t weights, slots;
    uint64_t code;      /* the programs and their graphs */
    uint64_t compiling; /* the most that one took meanwhile, which an allocator may have kept */
    struct bound_program *programs; /* a list */
} store_contents;

/* In the host's memory, which the devices that have none of their own use too. */
enum { ON_HOST = -1 };

static inline int place_of(const team *t, int replica) {
    return t->work[replica].device->has_own_memory ? replica : ON_HOST;
}

/* `where` is ON_HOST, or a replica, for what is in its device's own memory. */
engine_memory memory_at(const team *t, const store_contents *contents, int where);

/* 0 means no cap. */
typedef struct memory_budget {
    uint64_t host, each_gpu;
} memory_budget;

#endif
