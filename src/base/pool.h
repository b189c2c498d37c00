/* Threads that share out numbered tasks.
 *
 * Each thread starts on a range of its own, so that it meets the same data from job to job, and
 * then takes from the others. A job waits for its tasks, never for a thread: one that is asleep,
 * or has no core, just gets no work. That is why too many threads, or a busy machine, cost little,
 * where a barrier would stall on every launch. */
#ifndef KEEL_BASE_POOL_H
#define KEEL_BASE_POOL_H

#include "base/error.h"

typedef struct thread_pool thread_pool;

/* `thread` is below the pool's size, and no two tasks run with the same one at once. */
typedef void (*pool_task)(void *context, int task, int thread);

/* The caller counts as one of the threads. The others block all signals, and take their
 * floating-point mode from the caller. Threads beyond `most_awake` stay asleep; they change places
 * with the others whenever those sleep too. */
keel_status pool_create(int threads, int most_awake, thread_pool **pool, keel_error *error);

/* Another library's threads. `lend` has each of them call `work` once, with a number of its own
 * below the pool's size, and returns when all have. */
typedef void (*lent_work)(void *argument, int thread);
typedef struct thread_lender {
    void (*lend)(void *context, lent_work work, void *argument);
    void *context;
} thread_lender;

/* A pool that starts no threads. Its jobs do wait for each of the lender's. */
keel_status pool_borrow(int threads, thread_lender lender, thread_pool **pool, keel_error *error);
void pool_destroy(thread_pool *pool);

/* Returns when tasks 0 to count - 1 are done. */
void pool_run(thread_pool *pool, int count, pool_task task, void *context);

#endif
