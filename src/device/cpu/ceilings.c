#include "device/cpu/ceilings.h"

#include <math.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/pages.h"
#include "device/device.h"

enum {
    /* Many, so that threads of unequal speed end together. */
    BURNS_PER_THREAD = 32,
    BURN_PASSES = 1 << 15,
    FEWEST_TRIALS = 3,
    SWEEP_FLOATS = 1 << 18,
    SWEEPS = MEASURING_BYTES / sizeof(float) / SWEEP_FLOATS,
    PREFETCHED_FLOATS = 1024,
};

typedef struct workload {
    const cpu_isa *isa;
    float *memory;
} workload;

static double shortest_time(ceiling_trial trial, int tasks, pool_task task, workload *w) {
    double shortest = INFINITY, now = machine_seconds(), end = now + trial.seconds;
    for (int done = 0; done < FEWEST_TRIALS || now < end; done++) {
        double start = now;
        pool_run(trial.pool, tasks, task, w);
        now = machine_seconds();
        shortest = fmin(shortest, now - start);
    }
    return shortest;
}

static void burn(void *context, int task, int thread) {
    (void)task, (void)thread;
    ((const workload *)context)->isa->burn(BURN_PASSES);
}

double ceiling_of_arithmetic(ceiling_trial trial) {
    int tasks = BURNS_PER_THREAD * trial.threads;
    double operations = 2.0 * TILE_ROWS * trial.isa->panel_columns * BURN_PASSES * tasks;
    return operations / shortest_time(trial, tasks, burn, &(workload){trial.isa, NULL});
}

static void touch(void *context, int task, int thread) {
    (void)thread;
    const workload *w = context;
    w->isa->fill(w->memory + (ptrdiff_t)task * SWEEP_FLOATS, 1, SWEEP_FLOATS);
}

/* In place, since a store to another line would hide a read of that line. */
static void sweep(void *context, int task, int thread) {
    (void)thread;
    const workload *w = context;
    float *part = w->memory + (ptrdiff_t)task * SWEEP_FLOATS;
    const float *ahead = part + (task + 1 < SWEEPS ? PREFETCHED_FLOATS : 0);
    w->isa->apply(OP_NEGATE, part, (const float *[4]){part}, SWEEP_FLOATS, ahead);
}

keel_status ceiling_of_memory(ceiling_trial trial, double *rate, keel_error *error) {
    workload w = {trial.isa, pages_allocate(MEASURING_BYTES)};
    if (!w.memory) return fail_memory(error);
    pool_run(trial.pool, SWEEPS, touch, &w);
    *rate = 2.0 * MEASURING_BYTES / shortest_time(trial, SWEEPS, sweep, &w);
    free(w.memory);
    return KEEL_OK;
}
