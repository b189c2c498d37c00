#include "base/crew.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/environment.h"
#include "base/machine.h"

/* How long closing waits for reads in progress. */
static const double closing_seconds = 0.5;

struct crew_worker {
    crew *crew;
    pthread_t thread;
    crew_job *job; /* NULL when idle, and once its job has been withdrawn */
    bool has_let_go, is_reading, has_ended;
    double reading_since;
    char path[CREW_PATH_BYTES];
};

/* The lock guards all of it, the workers and the jobs' links. */
struct crew {
    pthread_mutex_t lock;
    pthread_cond_t submitted; /* for idle workers */
    pthread_cond_t changed;   /* for all other waits */
    crew_task task;
    crew_job *first, *last;
    const crew_worker *has_floor;
    bool closing;
    int size, users; /* the last user, thread or owner, frees the crew */
    crew_worker workers[];
};

static void lock(crew *c) {
    (void)pthread_mutex_lock(&c->lock);
}

static void unlock(crew *c) {
    (void)pthread_mutex_unlock(&c->lock);
}

static struct timespec time_after(double seconds) {
    enum { NANOSECONDS = 1000000000 };
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t more = now.tv_nsec + (int64_t)(seconds * NANOSECONDS);
    return (struct timespec){now.tv_sec + more / NANOSECONDS, more % NANOSECONDS};
}

/* False once the deadline has passed. */
static bool wait_for_change(crew *c, const struct timespec *deadline) {
    return pthread_cond_timedwait(&c->changed, &c->lock, deadline) == 0;
}

static void unlock_and_leave(crew *c) {
    bool is_last = --c->users == 0;
    unlock(c);
    if (!is_last) return;
    (void)pthread_cond_destroy(&c->changed);
    free(c);
}

/* ---- The workers ---- */

static void work_on_first(crew *c, crew_worker *w) {
    crew_job *job = w->job = c->first;
    c->first = job->next;
    unlock(c);
    c->task(job, w);
    lock(c);
    if (w->job) w->job->unfinished = false;
    if (c->has_floor == w) c->has_floor = NULL;
    w->job = NULL;
    w->has_let_go = w->is_reading = false;
    (void)pthread_cond_broadcast(&c->changed);
}

static void *serve(void *argument) {
    crew_worker *w = argument;
    crew *c = w->crew;
    host_environment host = environment_enter();
    lock(c);
    while (!c->closing) {
        if (c->first)
            work_on_first(c, w);
        else
            (void)pthread_cond_wait(&c->submitted, &c->lock);
    }
    w->has_ended = true;
    (void)pthread_cond_broadcast(&c->changed);
    unlock_and_leave(c);
    environment_leave(&host);
    return NULL;
}

static void start_reading(crew_worker *w) {
    w->is_reading = true;
    w->reading_since = machine_seconds();
}

const char *crew_let_go(crew_worker *w, const char *path) {
    lock(w->crew);
    (void)snprintf(w->path, sizeof w->path, "%s", path);
    w->has_let_go = true;
    start_reading(w);
    (void)pthread_cond_broadcast(&w->crew->changed);
    unlock(w->crew);
    return w->path;
}

bool crew_take_floor(crew_worker *w) {
    crew *c = w->crew;
    lock(c);
    w->is_reading = false;
    while (w->job && c->has_floor && c->has_floor != w)
        (void)pthread_cond_wait(&c->changed, &c->lock);
    bool is_wanted = w->job != NULL;
    if (is_wanted) c->has_floor = w;
    start_reading(w);
    unlock(c);
    return is_wanted;
}

bool crew_take_back(crew_worker *w) {
    lock(w->crew);
    w->has_let_go = w->is_reading = false;
    bool is_wanted = w->job != NULL;
    unlock(w->crew);
    return is_wanted;
}

/* ---- The jobs ---- */

void crew_submit(crew *c, crew_job *job) {
    lock(c);
    *job = (crew_job){.unfinished = true};
    *(c->first ? &c->last->next : &c->first) = job;
    c->last = job;
    unlock(c);
    (void)pthread_cond_signal(&c->submitted);
}

bool crew_await(crew *c, const crew_job *job, double seconds) {
    struct timespec deadline = time_after(seconds);
    lock(c);
    while (job->unfinished && wait_for_change(c, &deadline)) continue;
    bool finished = !job->unfinished;
    unlock(c);
    return finished;
}

static void drop_if_queued(crew *c, crew_job *job) {
    crew_job *before = NULL, **link = &c->first;
    for (; *link && *link != job; link = &before->next) before = *link;
    if (!*link) return;
    *link = job->next;
    if (c->last == job) c->last = before;
    job->unfinished = false;
}

static void drop_if_let_go(crew *c, crew_job *job) {
    FOR_EACH (crew_worker, w, c->workers, c->size) {
        if (w->job != job || !w->has_let_go) continue;
        w->job = NULL;
        job->unfinished = false;
        (void)pthread_cond_broadcast(&c->changed);
    }
}

void crew_withdraw(crew *c, crew_job *job) {
    lock(c);
    if (job->unfinished) drop_if_queued(c, job);
    for (drop_if_let_go(c, job); job->unfinished; drop_if_let_go(c, job))
        (void)pthread_cond_wait(&c->changed, &c->lock);
    unlock(c);
}

double crew_oldest_read(crew *c, char path[CREW_PATH_BYTES]) {
    lock(c);
    double now = machine_seconds(), longest = 0;
    FOR_EACH (const crew_worker, w, c->workers, c->size) {
        if (!w->is_reading || now - w->reading_since <= longest) continue;
        longest = now - w->reading_since;
        memcpy(path, w->path, sizeof w->path);
    }
    unlock(c);
    return longest;
}

/* ---- The crew ---- */

/* Returns an error number. */
static int start_workers(crew *c, int threads) {
    sigset_t all, before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    lock(c);
    int failure = 0;
    for (; c->size < threads; c->size++, c->users++) {
        crew_worker *w = &c->workers[c->size];
        w->crew = c;
        failure = pthread_create(&w->thread, NULL, serve, w);
        if (failure != 0) break;
    }
    unlock(c);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

keel_status crew_create(int threads, crew_task task, crew **made, keel_error *error) {
    crew *c = calloc(1, sizeof *c + (size_t)threads * sizeof(crew_worker));
    if (!c) return fail_memory(error);
    *c = (crew){.lock = PTHREAD_MUTEX_INITIALIZER,
                .submitted = PTHREAD_COND_INITIALIZER,
                .task = task,
                .users = 1};
    pthread_condattr_t steady;
    (void)pthread_condattr_init(&steady);
    (void)pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&c->changed, &steady);
    (void)pthread_condattr_destroy(&steady);
    int failure = start_workers(c, threads);
    if (failure != 0) {
        crew_destroy(c);
        errno = failure;
        return fail_errno(error, KEEL_ESYSTEM, "cannot start %d threads", threads);
    }
    *made = c;
    return KEEL_OK;
}

void crew_destroy(crew *c) {
    if (!c) return;
    struct timespec deadline = time_after(closing_seconds);
    lock(c);
    c->closing = true;
    (void)pthread_cond_broadcast(&c->submitted);
    FOR_EACH (crew_worker, w, c->workers, c->size) {
        while (!w->has_ended && wait_for_change(c, &deadline)) continue;
        (void)(w->has_ended ? pthread_join(w->thread, NULL) : pthread_detach(w->thread));
    }
    unlock_and_leave(c);
}
