#include "base/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/pages.h"

/* A wait spins, then offers its core to others, then sleeps. The second stage outlasts the serial
 * parts of a step, since waking a sleeper takes longer than many launches do. */
enum { SPINS = 64 };
static const double yield_seconds = 300e-6;

typedef struct worker {
    /* The tasks that nobody has claimed: the first in the low half, the end in the high half. */
    alignas(CACHE_LINE) _Atomic uint64_t range;
    thread_pool *pool;
    pthread_t thread;
} worker;

/* A counter that threads wait on. */
typedef struct beacon {
    alignas(CACHE_LINE) atomic_uint value;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} beacon;

struct thread_pool {
    beacon jobs_begun, jobs_done;
    alignas(CACHE_LINE) atomic_int unfinished;
    /* Read only after claiming a task, which keeps the job from ending. */
    pool_task task;
    void *context;
    alignas(CACHE_LINE) atomic_bool closing;
    atomic_int serving;
    int size, started;
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void beacon_wait(beacon *b, unsigned seen) {
    for (int i = 0; i < SPINS; i++) {
        if (b->value != seen) return;
        relax();
    }
    for (double end = machine_seconds() + yield_seconds; machine_seconds() < end;) {
        if (b->value != seen) return;
        (void)sched_yield();
    }
    (void)pthread_mutex_lock(&b->lock);
    b->sleepers++;
    while (b->value == seen) (void)pthread_cond_wait(&b->changed, &b->lock);
    b->sleepers--;
    (void)pthread_mutex_unlock(&b->lock);
}

static void beacon_advance(beacon *b) {
    b->value++;
    if (b->sleepers == 0) return;
    (void)pthread_mutex_lock(&b->lock);
    (void)pthread_cond_broadcast(&b->changed);
    (void)pthread_mutex_unlock(&b->lock);
}

/* The owner takes from the front and the others from the back. Returns -1 if none is left. */
static int claim(worker *w, bool own) {
    uint64_t range = w->range;
    for (;;) {
        uint32_t first = (uint32_t)range, end = (uint32_t)(range >> 32);
        if (first == end) return -1;
        uint64_t rest = own ? range + 1 : range - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&w->range, &range, rest))
            return (int)(own ? first : end - 1);
    }
}

static void work(thread_pool *pool, int self) {
    int finished = 0;
    for (int i = 0; i < pool->size; i++) {
        worker *victim = &pool->workers[(self + i) % pool->size];
        for (int task; (task = claim(victim, i == 0)) >= 0; finished++)
            pool->task(pool->context, task, self);
    }
    if (finished > 0 && atomic_fetch_sub(&pool->unfinished, finished) == finished)
        beacon_advance(&pool->jobs_done);
}

static void *serve(void *argument) {
    worker *w = argument;
    thread_pool *pool = w->pool;
    pool->serving++;
    for (;;) {
        unsigned seen = pool->jobs_begun.value;
        if (pool->closing) return NULL;
        work(pool, (int)(w - pool->workers));
        beacon_wait(&pool->jobs_begun, seen);
    }
}

void pool_run(thread_pool *pool, int count, pool_task task, void *context) {
    if (count <= 1 || pool->size == 1) {
        for (int i = 0; i < count; i++) task(context, i, 0);
        return;
    }
    unsigned done_before = pool->jobs_done.value;
    pool->task = task;
    pool->context = context;
    pool->unfinished = count;
    for (int i = 0; i < pool->size; i++) {
        uint64_t first = (uint64_t)ceil_div((int64_t)count * i, pool->size);
        uint64_t end = (uint64_t)ceil_div((int64_t)count * (i + 1), pool->size);
        atomic_store_explicit(&pool->workers[i].range, end << 32 | first, memory_order_release);
    }
    beacon_advance(&pool->jobs_begun);
    work(pool, 0);
    beacon_wait(&pool->jobs_done, done_before);
}

/* Returns an error number. */
static int start_workers(thread_pool *pool) {
    sigset_t all, before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    for (pool->started = 1; pool->started < pool->size; pool->started++) {
        worker *w = &pool->workers[pool->started];
        w->pool = pool;
        failure = pthread_create(&w->thread, NULL, serve, w);
        if (failure != 0) break;
    }
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* Starting a thread takes time and memory, which the first steps should not pay for. */
    while (pool->serving + 1 < pool->started) (void)sched_yield();
    return failure;
}

keel_status pool_create(int threads, thread_pool **pool, keel_error *error) {
    size_t bytes = sizeof(thread_pool) + (size_t)threads * sizeof(worker);
    thread_pool *made = pages_allocate(bytes);
    if (!made) return fail_memory(error);
    memset(made, 0, bytes);
    made->size = threads;
    made->jobs_begun =
        (beacon){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    made->jobs_done =
        (beacon){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int failure = start_workers(made);
    if (failure != 0) {
        pool_destroy(made);
        errno = failure;
        return fail_errno(error, KEEL_ESYSTEM, "cannot start %d threads", threads);
    }
    *pool = made;
    return KEEL_OK;
}

void pool_destroy(thread_pool *pool) {
    if (!pool) return;
    pool->closing = true;
    beacon_advance(&pool->jobs_begun);
    for (int i = 1; i < pool->started; i++) (void)pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}
