/* The most that a pool's threads can do together. Each is the best of short trials that go on for
 * `seconds`, since a disturbance can only slow a trial down. */
#ifndef KEEL_DEVICE_CPU_CEILINGS_H
#define KEEL_DEVICE_CPU_CEILINGS_H

#include "base/pool.h"
#include "device/cpu/isa.h"

typedef struct ceiling_trial {
    const cpu_isa *isa;
    thread_pool *pool;
    int threads;
    double seconds;
} ceiling_trial;

/* Operations a second, in independent chains of fused multiply-adds that touch no memory. */
double ceiling_of_arithmetic(ceiling_trial trial);

/* Bytes a second, read and written, in a pass over MEASURING_BYTES, which it holds meanwhile. */
keel_status ceiling_of_memory(ceiling_trial trial, double *rate, keel_error *error);

#endif
