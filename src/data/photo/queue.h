/* Photos that are read side by side and come out in order. Several queues may share one crew; each
 * is for one thread at a time. */
#ifndef KEEL_DATA_PHOTO_QUEUE_H
#define KEEL_DATA_PHOTO_QUEUE_H

#include <stdatomic.h>

#include "base/report.h"
#include "data/photo/reading.h"

typedef struct photo_crew {
    crew *threads;
    /* A read that lasts this long gets a warning, and then ends the wait with an error. */
    double warning_seconds, failing_seconds;
    reporter *reporter;
    const void *reporting_thread;
    double next_warning;
    atomic_bool stopped;
} photo_crew;

/* What an option of so many threads comes to. */
int photo_threads(int wanted);
/* Only the calling thread will report. Close it after its queues, and after a failure too. */
keel_status photo_crew_open(photo_crew *c, int threads, reporter *r, keel_error *error);
void photo_crew_close(photo_crew *c);

typedef struct photo_queue {
    photo_crew *crew;
    photo_job *jobs;
    uint8_t *pixels;
    size_t capacity, first, count;
    double seconds_waited;
} photo_queue;

uint64_t photo_queue_bytes(size_t capacity, size_t room_bytes);
/* `room_bytes` is photo_room_bytes() of the orders to come. Close it after a failure too. */
keel_status photo_queue_open(photo_queue *q, photo_crew *c, size_t capacity, size_t room_bytes,
                             keel_error *error);
void photo_queue_close(photo_queue *q);

static inline bool photo_queue_is_full(const photo_queue *q) {
    return q->count == q->capacity;
}

void photo_queue_add(photo_queue *q, const char *path, photo_order order);
/* Adds a job that has failed already, so that its problem keeps its place. */
void photo_queue_add_problem(photo_queue *q, const char *path, const char *problem);
/* Waits for the oldest job, which stays in the queue. A bad photo is no failure, and shows in the
 * job; a stalled read and a lack of memory are. */
keel_status photo_queue_oldest(photo_queue *q, const photo_job **job, keel_error *error);
/* Waits for every job, after which the queue's photos take no memory but their rooms. */
keel_status photo_queue_finish(photo_queue *q, keel_error *error);
void photo_queue_drop_oldest(photo_queue *q);
void photo_queue_clear(photo_queue *q);

#endif
