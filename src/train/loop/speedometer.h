/* How fast training goes, from the end of its first step to the end of its last. Start from {0}. */
#ifndef KEEL_TRAIN_LOOP_SPEEDOMETER_H
#define KEEL_TRAIN_LOOP_SPEEDOMETER_H

#include "base/report.h"

typedef struct speedometer {
    bool started, blamed_loading;
    double start, seconds, samples;
    double waited_before_start;
} speedometer;

/* At the end of a step. `waited` is the time that all steps so far have waited for their photos;
 * the reporter hears, once, if that is much of the whole. */
void speedometer_count(speedometer *s, int64_t samples, double waited, reporter *report);
void speedometer_leave_out(speedometer *s, double seconds);
/* Samples a second; 0 until two steps have run. */
double speedometer_rate(const speedometer *s);

#endif
