/* The inside of a store. Executors declare the state that they need, which costs no device
 * memory; it is allocated and initialised at first use, so a plan can be made, and refused,
 * before anything large exists. */
#ifndef KEEL_RUN_STORE_H
#define KEEL_RUN_STORE_H

#include "base/error.h"
#include "graph/state.h"
#include "keel/store.h"
#include "run/memory.h"

/* With a cluster, which must outlive the store, all ranks make the same calls to it and to its
 * executors, apart from reading it. */
keel_status store_create(keel_store_options options, engine_choice engine, cluster *c,
                         keel_store **store, keel_error *error);
void store_destroy(keel_store *store);

/* This process's devices, like "cpu (avx512, 2 threads)". */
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
/* Fails with KEEL_ENONFINITE if an update has left the store unsound since the last load. */
keel_status store_check_sound(const keel_store *store, keel_error *error);

keel_status store_fingerprint(keel_store *store, uint64_t *fingerprint, keel_error *error);
/* Fails with KEEL_EDEVICE unless all devices of all ranks hold the same state. */
keel_status store_check_replicas(keel_store *store, keel_error *error);

team *store_team(keel_store *store);
const store_contents *store_contents_of(const keel_store *store);
/* `where` is as for memory_at(). */
engine_memory store_memory(const keel_store *store, int where);

/* ---- For executors ---- */

/* Fails if the store has that name for a tensor of another kind. */
keel_status store_check_fit(const keel_store *store, const state_spec *spec, keel_error *error);
/* Adds a copy of the spec, unless the store has that name. */
keel_status store_declare(keel_store *store, const state_spec *spec, keel_error *error);
/* Has later plans recompute, as far as they can, to leave the caller so much of the host's memory.
 */
void store_leave_room(keel_store *store, uint64_t bytes);
/* Allocates what is declared and planned, if it can be made to fit the budget and the machine. */
keel_status store_reserve(keel_store *store, keel_error *error);
/* Also gives its initial value to each tensor that has not been written. That takes seconds for a
 * large model, so it waits until a value is needed, by when a load has usually made it needless. */
keel_status store_initialise(keel_store *store, keel_error *error);
device_buffer *store_buffer(const state_spec *spec, int replica);
keel_status store_read_replica(keel_store *store, const state_spec *spec, int replica,
                               float *values, keel_error *error);
/* Compiled programs count toward the store's memory, and so do the graphs that they come from. */
void store_add_program(keel_store *store, struct bound_program *b);
void store_remove_program(keel_store *store, struct bound_program *b);
void store_note_graphs(keel_store *store, int64_t more_bytes);
uint64_t store_seed(const keel_store *store);
/* Counts an update; one that failed half-way, or wrote a NaN or an infinity, leaves the store
 * unsound instead. */
void store_note_update(keel_store *store, bool whole);

#endif
