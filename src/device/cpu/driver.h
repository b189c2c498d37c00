/* How a launch is cut into tasks and run. The cut may depend on the machine, since no output's
 * order of operations depends on it. */
#ifndef KEEL_DEVICE_CPU_DRIVER_H
#define KEEL_DEVICE_CPU_DRIVER_H

#include "device/cpu/isa.h"

typedef struct cpu_plan {
    int parts[3];          /* the tasks form a grid, whose axes the driver chooses */
    int64_t scratch_bytes; /* for each thread */
    bool takes_sequel;
} cpu_plan;

typedef struct cpu_task {
    const cpu_isa *isa;
    const launch *launch;
    const operands *operands;
    const int *parts; /* of the plan */
    int part[3];
    void *scratch; /* aligned to a cache line */
    /* Optional: the next launch, a reduction down the columns of this one's result. The task does
     * its own part of it. */
    const struct cpu_task *sequel;
} cpu_task;

/* Makes it the task that its thread most likely does next; false if there is none. */
static inline bool advance_task(cpu_task *task) {
    for (int axis = 2; axis >= 0; axis--) {
        if (++task->part[axis] < task->parts[axis]) return true;
        task->part[axis] = 0;
    }
    return false;
}

typedef struct cpu_driver {
    cpu_plan (*plan)(const launch *l, const cpu_isa *isa, int threads);
    void (*run)(const cpu_task *task);
} cpu_driver;

extern const cpu_driver grid_driver, map_driver, reduce_driver, contract_driver,
    filter_gradient_driver;

/* Tasks for a launch that is bound by memory, and has `units` that can run apart. */
int tasks_by_bytes(const launch *l, int64_t units, int threads);

#endif
