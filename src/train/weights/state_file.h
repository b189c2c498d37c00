/* A store in a safetensors file. Nothing non-finite is ever written or loaded, and only one tensor
 * is in host memory at a time. */
#ifndef KEEL_TRAIN_WEIGHTS_STATE_FILE_H
#define KEEL_TRAIN_WEIGHTS_STATE_FILE_H

#include "formats/safetensors.h"
#include "run/store.h"

typedef enum state_scope {
    SCOPE_MODEL,    /* weights and running statistics */
    SCOPE_TRAINING, /* also the optimizer's slots and the step count */
} state_scope;

/* `notes` join the file's metadata. */
keel_status state_file_save(keel_store *store, state_scope scope, const char *path,
                            const metadata_entry *notes, size_t note_count, keel_error *error);

/* Refuses a file in a newer format than this release knows. Other programs' files pass. */
keel_status state_file_check_version(const safetensors *file, keel_error *error);
/* safetensors_open(), then that check. */
keel_status state_file_open(safetensors *file, const char *path, keel_error *error);

/* The error has both shapes. */
keel_status state_file_check_shape(const safetensors *file, const stored_tensor *tensor,
                                   const state_spec *spec, keel_error *error);

/* One tensor, in the file's layout, if it is there, has that shape and is finite. */
keel_status state_file_read(safetensors *file, const state_spec *spec, float *values,
                            keel_error *error);

/* Each load reads and checks all that it needs before it changes the store. */

/* Loads every weight and statistic. The slots and the step count only make sense together: they
 * are loaded if the file has them all, and otherwise they all start anew. */
keel_status state_file_load(keel_store *store, safetensors *file, keel_error *error);
/* Loads just these tensors. */
keel_status state_file_load_some(keel_store *store, safetensors *file,
                                 const state_spec *const *specs, size_t count, keel_error *error);

/* The size of the one tensor that saving or loading holds. */
uint64_t state_file_buffer_bytes(const keel_store *store);

#endif
