/* What a run records of each epoch. */
#ifndef KEEL_TRAIN_REPORT_EPOCH_RECORD_H
#define KEEL_TRAIN_REPORT_EPOCH_RECORD_H

#include "tasks/task.h"

typedef enum measure {
    MEASURE_RATE, /* of the epoch's last step */
    MEASURE_TRAIN_LOSS,
    MEASURE_TRAIN_METRIC,
    MEASURE_VAL_LOSS,
    MEASURE_VAL_METRIC,
    MEASURES
} measure;

typedef struct epoch_record {
    int64_t epoch, step;     /* how many are done */
    double values[MEASURES]; /* NaN for one that was not taken */
} epoch_record;

/* Like "loss". NULL for a measure that the task does not have. */
static inline const char *measure_name(const task *t, measure m) {
    if (m == MEASURE_TRAIN_METRIC) return t->training.metric_name;
    if (m == MEASURE_VAL_METRIC) return t->scoring.metric_name;
    return m == MEASURE_RATE ? "lr" : "loss";
}

/* "train" or "val"; NULL for the rate. */
static inline const char *measure_set(measure m) {
    if (m == MEASURE_RATE) return NULL;
    return m < MEASURE_VAL_LOSS ? "train" : "val";
}

#endif
