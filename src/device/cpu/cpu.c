#include "device/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/pages.h"
#include "base/pool.h"
#include "device/cpu/ceilings.h"
#include "device/cpu/driver.h"
#include "device/host.h"
#include "device/proof.h"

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
    const cpu_task *sequel;
} running_launch;

static const cpu_driver *driver_of(const launch *l) {
    if (l->kernel == KERNEL_CONTRACT && l->arguments.contract.direction == FILTER_GRADIENT)
        return &filter_gradient_driver;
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
        .sequel = r->sequel,
    });
}

static bool overlap(const launch *a, int a_slot, const launch *b, int b_slot) {
    address x = a->operands[a_slot], y = b->operands[b_slot];
    return x.buffer == y.buffer && x.offset < y.offset + b->footprint.bytes[b_slot] &&
           y.offset < x.offset + a->footprint.bytes[a_slot];
}

/* Whether `next` reduces the columns of an image like the one that `l` makes, reads that image only
 * at the element in hand, and writes over nothing that `l` uses. */
static bool is_sequel(const launch *l, const launch *next) {
    const reduce_arguments *a = &next->arguments.reduce;
    launch_grid grid = l->footprint.grid;
    if (next->kernel != KERNEL_REDUCE || a->contiguous || a->outer != 1 ||
        a->length != grid.columns || a->inner != grid.channels)
        return false;
    for (int slot = 0; slot < l->footprint.operand_count; slot++)
        if (overlap(l, slot, next, 0)) return false;
    FOR_EACH (const view, v, a->body.loads, a->body.load_count) {
        bool in_step = next->operands[v->slot].offset == l->operands[0].offset && v->start == 0 &&
                       v->kind == stored_kind(&l->footprint, 0) &&
                       v->stride[ROW_AXIS] == a->inner && v->stride[COLUMN_AXIS] == 1;
        if (!in_step && overlap(l, 0, next, v->slot)) return false;
    }
    return true;
}

/* Of `left` launches from `l` on, whose plan is given. */
static size_t launches_joined(const launch *l, size_t left, const cpu_plan *plan) {
    return plan->takes_sequel && left > 1 && is_sequel(l, l + 1) ? 2 : 1;
}

static size_t run_as_one(const device *d, const device_job *job) {
    const cpu_device *cpu = (const cpu_device *)d;
    const launch *l = &job->program->launches[job->first];
    cpu_plan plan = driver_of(l)->plan(l, cpu->isa, cpu->threads);
    return launches_joined(l, job->count, &plan);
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
        operands next_operands;
        cpu_task sequel = {cpu->isa, l + 1, &next_operands, .parts = NULL};
        if (launches_joined(l, job->first + job->count - i, &r.plan) > 1) {
            next_operands = host_operands(l + 1, job->buffers);
            r.sequel = &sequel;
            i++;
        }
        pool_run(cpu->pool, r.plan.parts[0] * r.plan.parts[1] * r.plan.parts[2], run_task, &r);
    }
    return KEEL_OK;
}

static int64_t working_bytes(const device *d, const launch *l) {
    const cpu_device *cpu = (const cpu_device *)d;
    cpu_plan plan = driver_of(l)->plan(l, cpu->isa, cpu->threads);
    return cpu->threads * scratch_pitch(&plan);
}

static keel_status measure(device *d, device_ceilings *ceilings, keel_error *error) {
    const cpu_device *cpu = (const cpu_device *)d;
    ceiling_trial trial = {cpu->isa, cpu->pool, cpu->threads, .seconds = 0.1};
    ceilings->flops = ceiling_of_arithmetic(trial);
    return ceiling_of_memory(trial, &ceilings->bytes, error);
}

static void close_device(device *d) {
    cpu_device *cpu = (cpu_device *)d;
    pool_destroy(cpu->pool);
    free(cpu);
}

static void describe(cpu_device *cpu, const char *remark) {
    (void)snprintf(cpu->base.description.text, sizeof cpu->base.description.text,
                   "cpu (%s, %d thread%s%s)", cpu->isa->name, cpu->threads,
                   cpu->threads == 1 ? "" : "s", remark);
}

/* IEEE 754 says nothing of vdpbf16ps, so a processor has to show that it gives the right bits. */
static keel_status prove_pairs(cpu_device *cpu, keel_error *error) {
    bool inexact = false;
    keel_error failure;
    keel_status status = device_prove_bf16(&cpu->base, &inexact, &failure);
    if (status == KEEL_OK) return KEEL_OK;
    if (!inexact) return fail(error, status, "%s", failure.message);
    cpu->isa = cpu->isa->without_pairs;
    describe(cpu, "; its bf16 instruction is inexact, and not used");
    return KEEL_OK;
}

static keel_status open_device(const cpu_isa *isa, thread_lender lender, int threads, device **d,
                               keel_error *error) {
    static const device_calls calls = {
        HOST_CALLS,
        .working_bytes = working_bytes,
        .run = run,
        .close = close_device,
        .run_as_one = run_as_one,
        .measure = measure,
    };
    cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu) return fail_memory(error);
    *cpu = (cpu_device){.base = {.calls = &calls, .name = {"cpu"}}, .isa = isa, .threads = threads};
    describe(cpu, "");
    keel_status status = lender.lend
                             ? pool_borrow(threads, lender, &cpu->pool, error)
                             : pool_create(threads, machine_processors(), &cpu->pool, error);
    if (status == KEEL_OK && isa->without_pairs) status = prove_pairs(cpu, error);
    if (status == KEEL_OK)
        *d = &cpu->base;
    else
        close_device(&cpu->base);
    return status;
}

keel_status cpu_open(int threads, device **d, keel_error *error) {
    return cpu_open_borrowing((thread_lender){0}, threads, d, error);
}

keel_status cpu_open_borrowing(thread_lender lender, int threads, device **d, keel_error *error) {
    const cpu_isa *isa;
    TRY(isa_choose(machine_variable("KEEL_ISA"), &isa, error));
    return open_device(isa, lender, threads, d, error);
}

keel_status cpu_open_with(const cpu_isa *isa, int threads, device **d, keel_error *error) {
    return open_device(isa, (thread_lender){0}, threads, d, error);
}
