#include "data/photo/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/machine.h"

enum { WARNING_SECONDS = 5, FAILING_SECONDS = 120, USUAL_PATH_BYTES = 256 };
static const double glance_seconds = 0.1;

/* Its address tells threads apart. */
static _Thread_local char this_thread;

int photo_threads(int wanted) {
    return wanted > 0 ? wanted : machine_cores();
}

keel_status photo_crew_open(photo_crew *c, int threads, reporter *r, keel_error *error) {
    *c = (photo_crew){.warning_seconds = WARNING_SECONDS,
                      .failing_seconds = FAILING_SECONDS,
                      .reporter = r,
                      .reporting_thread = &this_thread};
    return crew_create(threads, photo_read, &c->threads, error);
}

void photo_crew_close(photo_crew *c) {
    crew_destroy(c->threads);
    c->threads = NULL;
}

static void tell_of_stall(photo_crew *c, const char *path, double seconds) {
    if (machine_seconds() >= c->next_warning) {
        report_warning(c->reporter, "reading %s has stalled for %.0f s; giving up at %.0f s", path,
                       seconds, c->failing_seconds);
        c->next_warning = machine_seconds() + c->failing_seconds / 4;
    }
    if (report_wants_stop(c->reporter)) c->stopped = true;
}

/* Any read may be the one that holds a job up, as it keeps a thread or the floor. */
static keel_status check_for_stall(photo_crew *c, keel_error *error) {
    char path[CREW_PATH_BYTES];
    double seconds = crew_oldest_read(c->threads, path);
    if (seconds == 0 || seconds < c->warning_seconds) return KEEL_OK;
    if (c->reporting_thread == &this_thread) tell_of_stall(c, path, seconds);
    if (c->stopped) return fail(error, KEEL_ESTOPPED, "stopped while reading %s", path);
    if (seconds < c->failing_seconds) return KEEL_OK;
    return fail(error, KEEL_ESYSTEM, "reading %s has stalled for %.0f s; is its disk still there?",
                path, seconds);
}

uint64_t photo_queue_bytes(size_t capacity, size_t room_bytes) {
    return capacity * (sizeof(photo_job) + USUAL_PATH_BYTES + room_bytes);
}

keel_status photo_queue_open(photo_queue *q, photo_crew *c, size_t capacity, size_t room_bytes,
                             keel_error *error) {
    *q = (photo_queue){.crew = c,
                       .jobs = calloc(capacity, sizeof *q->jobs),
                       .pixels = malloc(capacity * room_bytes + 1)};
    if (!q->jobs || !q->pixels) return fail_memory(error);
    q->capacity = capacity;
    for (size_t i = 0; i < capacity; i++) q->jobs[i].pixels = q->pixels + i * room_bytes;
    return KEEL_OK;
}

void photo_queue_close(photo_queue *q) {
    photo_queue_clear(q);
    for (size_t i = 0; i < q->capacity; i++) {
        strbuf_free(&q->jobs[i].path);
        strbuf_free(&q->jobs[i].problem);
    }
    free(q->jobs);
    free(q->pixels);
    *q = (photo_queue){0};
}

static photo_job *job_at(const photo_queue *q, size_t place) {
    return &q->jobs[(q->first + place) % q->capacity];
}

static photo_job *add_job(photo_queue *q, const char *path) {
    photo_job *job = job_at(q, q->count++);
    job->is_stray = false;
    job->bytes = 0;
    job->described = (photo){0};
    strbuf_clear(&job->problem);
    strbuf_clear(&job->path);
    strbuf_format(&job->path, "%s", path);
    return job;
}

void photo_queue_add_problem(photo_queue *q, const char *path, const char *problem) {
    photo_job *job = add_job(q, path);
    job->status = KEEL_EINPUT;
    strbuf_format(&job->problem, "%s", problem);
}

void photo_queue_add(photo_queue *q, const char *path, photo_order order) {
    if (strlen(path) >= CREW_PATH_BYTES) {
        photo_queue_add_problem(q, path, "the path is too long");
        return;
    }
    photo_job *job = add_job(q, path);
    job->order = order;
    crew_submit(q->crew->threads, &job->link);
}

static keel_status await(photo_queue *q, const photo_job *job, keel_error *error) {
    double start = machine_seconds();
    while (!crew_await(q->crew->threads, &job->link, glance_seconds))
        TRY(check_for_stall(q->crew, error));
    q->seconds_waited += machine_seconds() - start;
    return KEEL_OK;
}

keel_status photo_queue_finish(photo_queue *q, keel_error *error) {
    for (size_t place = 0; place < q->count; place++) TRY(await(q, job_at(q, place), error));
    return KEEL_OK;
}

keel_status photo_queue_oldest(photo_queue *q, const photo_job **job, keel_error *error) {
    const photo_job *oldest = *job = job_at(q, 0);
    TRY(await(q, oldest, error));
    if (oldest->path.failed || oldest->problem.failed) return fail_memory(error);
    if (oldest->status != KEEL_EMEMORY) return KEEL_OK;
    return fail(error, KEEL_EMEMORY, "out of memory while reading %s", strbuf_text(&oldest->path));
}

void photo_queue_drop_oldest(photo_queue *q) {
    q->first = (q->first + 1) % q->capacity;
    q->count--;
}

/* From the newest, so that no thread starts on one that is about to go. */
void photo_queue_clear(photo_queue *q) {
    while (q->count > 0) crew_withdraw(q->crew->threads, &job_at(q, --q->count)->link);
}
