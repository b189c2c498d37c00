/* The inside of a store. Executors declare the state that they need, which costs no device
 * memory; it is allocated and initialised at first use, so a plan can be made, and refused,
 * before anything large exists. */
#ifndef KEEL_RUN_STORE_H
#define KEEL_RUN_STORE_H

#include "base/error.h"
#include "graph/state.h"
#include "keel/store.h"
#include "run/workspace.h"

keel_status store_create(keel_store_options options, keel_store **store, keel_error *error);
void store_destroy(keel_store *store);

/* Like "cpu (avx512, 2 threads)". */
const char *store_device_text(const keel_store *store);

/* The declared tensors, in name order. A pointer lasts as long as the store. */
size_t store_count(const keel_store *store);
const state_spec *store_at(const keel_store *store, size_t index);
/* NULL if there is none of that name. */
const state_spec *store_find(const keel_store *store, const char *name);

/* Copy a whole tensor, in its file layout. */
keel_status store_read(keel_store *store, const state_spec *spec, float *values, keel_error *error);
keel_status store_write(keel_store *store, const state_spec *spec, const float *values,
                        keel_error *error);
/* Gives a tensor its initial value again. */
keel_status store_reset(keel_store *store, const state_spec *spec, keel_error *error);

/* The number of updates done. Dropout and Adam's corrections depend on it. */
int64_t store_steps(const keel_store *store);
/* Ends a load: sets the step count, and makes the store sound again. */
void store_restart_at(keel_store *store, int64_t steps);
/* Fails with KEEL_ENONFINITE if an update has written a NaN or an infinity since the last load. */
keel_status store_check_sound(const keel_store *store, keel_error *error);

keel_status store_fingerprint(keel_store *store, uint64_t *fingerprint, keel_error *error);

/* Bytes by kind, for the store and all its executors. */
typedef struct engine_memory {
    uint64_t weights;     /* with running statistics */
    uint64_t slots;       /* the optimizer's */
    uint64_t gradients;   /* the gradient tree's stack */
    uint64_t activations; /* the scratch area that all programs share */
    uint64_t feeds;       /* one group's inputs and fetches */
    uint64_t kernels;     /* the device's own working memory, and the programs themselves */
    uint64_t total;
} engine_memory;

engine_memory store_memory(const keel_store *store);

/* ---- For executors ---- */

/* Fails if the store has that name for a tensor of another kind. */
keel_status store_check_fit(const keel_store *store, const state_spec *spec, keel_error *error);
/* Adds a copy of the spec, unless the store has that name. */
keel_status store_declare(keel_store *store, const state_spec *spec, keel_error *error);
/* Allocates what is declared and planned, if it fits the budget and the machine. */
keel_status store_reserve(keel_store *store, keel_error *error);
device_buffer *store_buffer(const state_spec *spec);
workspace *store_workspace(keel_store *store);
uint64_t store_seed(const keel_store *store);
/* Counts an update; one that wrote a NaN or an infinity leaves the store unsound instead. */
void store_note_update(keel_store *store, bool finite);

#endif
