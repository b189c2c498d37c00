#ifndef KEEL_TASKS_RATIO_H
#define KEEL_TASKS_RATIO_H

#include <stdint.h>

/* A score from two counts; 0 when there was nothing to count. */
static inline double ratio(int64_t part, int64_t whole) {
    return whole > 0 ? (double)part / (double)whole : 0;
}

#endif
