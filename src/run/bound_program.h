/* A program, tied to the store that it runs on. It is compiled once, and loaded onto a device
 * when it first runs there. Calls for different replicas may come from different threads. */
#ifndef KEEL_RUN_BOUND_PROGRAM_H
#define KEEL_RUN_BOUND_PROGRAM_H

#include "compile/program.h"
#include "run/store.h"
#include "run/watch.h"

typedef struct bound_program {
    program code;
    keel_store *store;
    const state_spec **states; /* the store's, for each of the program's */
    struct program_replica *replicas;
    struct bound_program *next; /* of the store's */
} bound_program;

/* Which of a store's buffers a run of a program uses. */
typedef struct binding {
    int replica;
    int level; /* of the gradient tree's stack, for the totals; the addend is at the next */
    int turn;  /* of the feeds and controls */
} binding;

/* Start from {0}; on failure it is {0} again. The store lists it, so it must not move. */
keel_status bound_program_compile(bound_program *b, keel_store *store, program_request request,
                                  keel_error *error);
void bound_program_free(bound_program *b);

/* Notes the program's needs in a replica's workspace. */
void bound_program_plan(const bound_program *b, int replica);
bool bound_program_is_planned(const bound_program *b, int replica);
bool bound_program_has_run(const bound_program *b);
/* See program_fit(). */
keel_status bound_program_fit(bound_program *b, int64_t room, keel_error *error);

/* These need the store's memory to be reserved. With a watcher, launches run one at a time, and
 * it sees no repeats: so what it sees is the same under every budget. */
keel_status bound_program_run(bound_program *b, binding on, const watcher *watch,
                              keel_error *error);
keel_status bound_program_read(const bound_program *b, binding on, address from, void *to,
                               int64_t bytes, keel_error *error);
/* Shows a watcher `bytes` of floats, as pieces like `like`. */
keel_status bound_program_show(const bound_program *b, binding on, address from, int64_t bytes,
                               watched_piece like, const watcher *watch, keel_error *error);

#endif
