/* The learning rate as a function of the step. Lengths are in epochs, and may be fractions. */
#ifndef KEEL_TRAIN_RECIPE_SCHEDULE_H
#define KEEL_TRAIN_RECIPE_SCHEDULE_H

#include "base/field.h"

typedef enum schedule_kind {
    SCHEDULE_CONSTANT,
    SCHEDULE_PIECEWISE,
    SCHEDULE_EXPONENTIAL,
    SCHEDULE_COSINE,
} schedule_kind;

/* Before `step`, a run that was later made longer was laid out for `epochs`. */
typedef struct extension {
    int64_t step, epochs;
} extension;

typedef struct extension_list {
    extension *items; /* oldest first */
    size_t count;
} extension_list;

typedef struct schedule {
    schedule_kind kind;
    double rate;
    int64_t epochs;
    double warmup;
    real_list milestones; /* piecewise: rising */
    real_list factors;    /* piecewise: the share of `rate` from each milestone on, if not empty */
    double decay;         /* else the factor at each milestone; exponential: over `decay_every` */
    double decay_every;
    bool staircase; /* hold the rate for `decay_every` (exponential) or an epoch (cosine) */
    extension_list extensions;
} schedule;

/* The rate of the update that follows `step` finished ones. */
double schedule_rate(const schedule *s, int64_t step, int64_t steps_per_epoch);

#endif
