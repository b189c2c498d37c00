/* Training state, by name, on a device: weights, running statistics, optimizer slots and the step
 * count. keel_run_create() adds and initialises what its graph needs and the store lacks, so
 * graphs share weights by sharing a store. */
#ifndef KEEL_STORE_H
#define KEEL_STORE_H

#include <stddef.h>
#include <stdint.h>

#include "keel/status.h"

typedef struct keel_store keel_store;

/* Only the seed changes results. */
typedef struct keel_store_options {
    uint64_t seed;      /* for initial weights and dropout */
    const char *device; /* as --device; default "auto" */
    int threads;        /* default: the cores that this process may use */
    uint64_t memory;    /* the most bytes that the store and its runs may take; default: no cap */
} keel_store_options;

KEEL_API keel_status keel_store_create(keel_store_options options, keel_store **store,
                                       keel_error *error);
/* Destroy the store's runs first. */
KEEL_API void keel_store_destroy(keel_store *store);

/* Copy one tensor out or in, in its file layout. `count` must be its number of elements. */
KEEL_API keel_status keel_store_get(keel_store *store, const char *name, float *values,
                                    size_t count, keel_error *error);
KEEL_API keel_status keel_store_set(keel_store *store, const char *name, const float *values,
                                    size_t count, keel_error *error);

/* Writes all state as a checksummed safetensors file, atomically. */
KEEL_API keel_status keel_store_save(keel_store *store, const char *path, keel_error *error);
/* Fills the store from a safetensors file, which must hold each of its weights and statistics.
 * Optimizer slots and the step count start anew unless the file has them. On failure the store
 * is untouched. */
KEEL_API keel_status keel_store_load(keel_store *store, const char *path, keel_error *error);

/* A hash of every tensor in the store. Equal runs give equal fingerprints on any device. */
KEEL_API keel_status keel_store_fingerprint(keel_store *store, uint64_t *fingerprint,
                                            keel_error *error);

#endif
