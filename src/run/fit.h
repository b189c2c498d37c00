/* Fitting a store's programs into the memory that there is. All else is of a fixed size; the
 * scratch can shrink, down to a least size, by recomputation. A program is the same on every
 * device, so the device with least room decides. */
#ifndef KEEL_RUN_FIT_H
#define KEEL_RUN_FIT_H

#include "run/store.h"

/* A GPU's own free memory is a limit too. */
typedef struct memory_limits {
    memory_budget budget;
    uint64_t free_on_host; /* with the part of the plan that is held already */
} memory_limits;

typedef struct memory_limit {
    uint64_t bytes;
    bool is_budget; /* else it is what is free */
} memory_limit;

/* `where` is as for memory_at(), here and below. */
memory_limit fit_limit(keel_store *store, memory_limits limits, int where);
/* The total of store_memory() with as much recomputation as helps. */
uint64_t fit_least_bytes(keel_store *store, int where);
/* Fails with KEEL_EMEMORY if that is over a limit. */
keel_status fit_check(keel_store *store, memory_limits limits, keel_error *error);

/* Makes the planned programs recompute as little as keeps the plan within the limits, with
 * `others_on_host` bytes besides; or, where that cannot be, as much as helps. */
keel_status fit_programs(keel_store *store, memory_limits limits, uint64_t others_on_host,
                         keel_error *error);
/* The most time that this has added to a program, as a share; an estimate. */
double fit_recomputation(keel_store *store);

#endif
