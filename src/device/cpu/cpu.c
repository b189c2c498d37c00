#include "device/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/pages.h"
#include "base/pool.h"
#include "device/cpu/driver.h"
#include "device/host.h"

typedef struct cpu_device {
    device base;
    const cpu_isa *isa;
    thread_pool *pool;
    int threads;
} cpu_device;

/* One launch, while its tasks run. */
typedef struct running_launch {
    const cpu_isa *isa;
    const cpu_driver *driver;
    const launch *launch;
    operands operands;
    cpu_plan plan;
    char *working;
} running_launch;

static const cpu_driver *driver_of(const launch *l) {
#define DRIVER(id, function, member)                                                               \
    case id: return &function##_driver;
    switch (l->kernel) {
        BLOCKED_KERNELS(DRIVER)
    default: return &grid_driver;
    }
#undef DRIVER
}

static int64_t scratch_pitch(const cpu_plan *plan) {
    return round_up(plan->scratch_bytes, CACHE_LINE);
}

static void run_task(void *context, int index, int thread) {
    const running_launch *r = context;
    const int *parts = r->plan.parts;
    r->driver->run(&(cpu_task){
        .isa = r->isa,
        .launch = r->launch,
        .operands = &r->operands,
        .parts = parts,
        .part = {index / parts[2] / parts[1], index / parts[2] % parts[1], index % parts[2]},
        .scratch = r->working + thread * scratch_pitch(&r->plan),
    });
}

static keel_status run(device *d, const device_job *job, keel_error *error) {
    (void)error;
    const cpu_device *cpu = (cpu_device *)d;
    for (size_t i = job->first; i < job->first + job->count; i++) {
        const launch *l = &job->program->launches[i];
        running_launch r = {.isa = cpu->isa,
                            .driver = driver_of(l),
                            .launch = l,
                            .operands = host_operands(l, job->buffers),
                            .working = (char *)job->working};
        r.plan = r.driver->plan(l, cpu->isa, cpu->threads);
        pool_run(cpu->pool, r.plan.parts[0] * r.plan.parts[1] * r.plan.parts[2], run_task, &r);
    }
    return KEEL_OK;
}

static int64_t working_bytes(const device *d, const launch *l) {
    const cpu_device *cpu = (const cpu_device *)d;
    cpu_plan plan = driver_of(l)->plan(l, cpu->isa, cpu->threads);
    return cpu->threads * scratch_pitch(&plan);
}

static void close_device(device *d) {
    cpu_device *cpu = (cpu_device *)d;
    pool_destroy(cpu->pool);
    free(cpu);
}

keel_status cpu_open(int threads, device **d, keel_error *error) {
    static const device_calls calls = {
        HOST_CALLS,
        .working_bytes = working_bytes,
        .run = run,
        .close = close_device,
    };
    const cpu_isa *isa;
    TRY(isa_choose(machine_variable("KEEL_ISA"), &isa, error));
    cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu) return fail_memory(error);
    *cpu = (cpu_device){.base = {.calls = &calls, .name = {"cpu"}}, .isa = isa, .threads = threads};
    (void)snprintf(cpu->base.description.text, sizeof cpu->base.description.text,
                   "cpu (%s, %d thread%s)", isa->name, threads, threads == 1 ? "" : "s");
    keel_status status = pool_create(threads, &cpu->pool, error);
    if (status == KEEL_OK)
        *d = &cpu->base;
    else
        free(cpu);
    return status;
}
