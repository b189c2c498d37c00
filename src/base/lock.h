/* Keeping threads apart. Start from LOCK_FREE; a lock needs no destroying. */
#ifndef KEEL_BASE_LOCK_H
#define KEEL_BASE_LOCK_H

#include <pthread.h>

#include "base/common.h"

typedef struct thread_lock {
    pthread_mutex_t mutex;
} thread_lock;

#define LOCK_FREE ((thread_lock){PTHREAD_MUTEX_INITIALIZER})

static inline void lock_take(thread_lock *l) {
    (void)pthread_mutex_lock(&l->mutex);
}

static inline void lock_release(thread_lock *l) {
    (void)pthread_mutex_unlock(&l->mutex);
}

#endif
