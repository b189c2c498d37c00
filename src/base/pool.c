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

/* A wait spins for this long and then sleeps. It outlasts the serial parts of a step, since waking
 * a sleeper takes longer than many launches do. It never yields: on a busy machine that gives the
 * core away for a whole time slice. */
static const double spin_seconds = 100e-6;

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
    atomic_int spare; /* how many may go on sleeping when the value changes */
    int wake_ups;     /* granted, and not yet taken */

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
    thread_lender lender;
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool changes_soon(const beacon *b, unsigned seen) {
    for (double end = machine_seconds() + spin_seconds; machine_seconds() < end;)
        for (int i = 0; i < 16; i++) {
            if (b->value != seen) return true;
            relax();
        }
    return false;
}

/* May return before the value has changed. */
static void beacon_wait(beacon *b, unsigned seen) {
    if (b->sleepers >= b->spare && changes_soon(b, seen)) return;
    (void)pthread_mutex_lock(&b->lock);
    if (++b->sleepers > b->spare && b->value != seen) {
        b->sleepers--;
    } else {
        while (b->wake_ups == 0) (void)pthread_cond_wait(&b->changed, &b->lock);
        b->wake_ups--;
    }
    (void)pthread_mutex_unlock(&b->lock);
}

static void beacon_advance(beacon *b) {
    b->value++;
    if (b->sleepers <= b->spare) return;
    (void)pthread_mutex_lock(&b->lock);
    int woken = (int)max_i64(0, b->sleepers - b->spare);
    b->sleepers -= woken;
    b->wake_ups += woken;
    (void)pthread_mutex_unlock(&b->lock);
    for (; woken > 0; woken--) (void)pthread_cond_signal(&b->changed);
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

static void work_as_lent(void *pool, int self) {
    work(pool, self);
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
    if (pool->lender.lend) {
        pool->lender.lend(pool->lender.context, work_as_lent, pool);
        return;
    }
    beacon_advance(&pool->jobs_begun);
    work(pool, 0);
    while (pool->jobs_done.value == done_before) beacon_wait(&pool->jobs_done, done_before);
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

/* With no thread started; NULL when memory runs out. */
static thread_pool *new_pool(int threads) {
    size_t bytes = sizeof(thread_pool) + (size_t)threads * sizeof(worker);
    thread_pool *made = pages_allocate(bytes);
    if (!made) return NULL;
    memset(made, 0, bytes);
    made->size = threads;
    made->jobs_begun =
        (beacon){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    made->jobs_done =
        (beacon){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return made;
}

keel_status pool_borrow(int threads, thread_lender lender, thread_pool **pool, keel_error *error) {
    *pool = new_pool(threads);
    if (!*pool) return fail_memory(error);
    (*pool)->lender = lender;
    return KEEL_OK;
}

keel_status pool_create(int threads, int most_awake, thread_pool **pool, keel_error *error) {
    thread_pool *made = new_pool(threads);
    if (!made) return fail_memory(error);
    made->jobs_begun.spare = (int)max_i64(0, threads - most_awake);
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
    (void)pthread_mutex_lock(&pool->jobs_begun.lock);
    pool->jobs_begun.spare = 0;
    (void)pthread_mutex_unlock(&pool->jobs_begun.lock);
    beacon_advance(&pool->jobs_begun);
    for (int i = 1; i < pool->started; i++) (void)pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}
