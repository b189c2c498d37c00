/* A program, tied to the store that it runs on. */
#ifndef KEEL_RUN_BOUND_PROGRAM_H
#define KEEL_RUN_BOUND_PROGRAM_H

#include "compile/program.h"
#include "run/store.h"

typedef struct bound_program {
    program code;
    keel_store *store;
    const state_spec **states; /* the store's, for each of the program's */
    device_buffer **buffers;   /* as of the last bind */
    int64_t working_bytes;
    device_program on_device;
} bound_program;

/* Start from {0}; on failure it is {0} again. */
keel_status bound_program_compile(bound_program *b, keel_store *store, program_request request,
                                  keel_error *error);
void bound_program_free(bound_program *b);

/* Notes the program's needs in the store's workspace. */
void bound_program_plan(const bound_program *b);
/* Once the store has reserved its memory: points the program at that, with its totals at a level
 * of the gradient tree's stack and its addend at the next. */
void bound_program_bind(bound_program *b, int level);

keel_status bound_program_run(const bound_program *b, keel_error *error);
keel_status bound_program_run_one(const bound_program *b, size_t index, keel_error *error);
keel_status bound_program_read(const bound_program *b, address from, void *to, int64_t bytes,
                               keel_error *error);

#endif
