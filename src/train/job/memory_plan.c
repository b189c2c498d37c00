#include "train/job/memory_plan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/machine.h"
#include "train/job/engine.h"
#include "train/job/profiling.h"
#include "train/weights/state_file.h"

enum {
    MIB = 1 << 20,
    /* Code, libraries, stacks, file buffers and the allocator's slack. */
    PROCESS_BYTES = 8 * MIB,
    /* A header exists as JSON values too, which take this many times the size of their text. */
    HEADER_GROWTH = 24,
    /* A tensor's type, shape and place, in a header. */
    HEADING_BYTES = 64,
    ACTIVATIONS_KIND = 3,
    DATA_KIND = ENGINE_KINDS,
    REPORT_KIND = MEMORY_KINDS - 2,
    PROCESS_KIND = MEMORY_KINDS - 1,
};

/* ---- Counting ---- */

/* Loading counts at its peak, since an allocator may keep what was freed. */
static uint64_t data_bytes(const dataset *data) {
    return data ? data->peak_bytes : 0;
}

/* Tensors go in and out one at a time. An allocator may keep the last buffer beside the next. */
static uint64_t file_bytes(const keel_store *store, uint64_t header_bytes) {
    for (size_t i = 0; i < store_count(store); i++)
        header_bytes += strlen(store_at(store, i)->name) + HEADING_BYTES;
    return 2 * state_file_buffer_bytes(store) + HEADER_GROWTH * header_bytes;
}

static uint64_t excess(uint64_t bytes, uint64_t over) {
    return bytes > over ? bytes - over : 0;
}

/* The block goes before the engine's buffers come, but programs and libraries are there already. */
static void add_passing(memory_plan *plan, uint64_t bytes) {
    if (bytes > 0)
        plan->passing += excess(bytes + store_memory(plan->store, ON_HOST).kernels, plan->passing);
}

memory_plan plan_memory(const network *n, const dataset *data, uint64_t header_bytes) {
    bool has_photos = n->setup.schema->photo != NULL;
    memory_plan plan = {
        .kinds = {{"weights", 0, "a smaller model"},
                  {"optimizer", 0, "--optimizer sgd, which keeps no state"},
                  {"gradients", 0, "fewer groups in a batch (a smaller --batch)"},
                  {"activations", network_chunk_bytes(n),
                   has_photos ? "a smaller --group or --size" : "a smaller --group"},
                  {"kernels", 0, "fewer --threads"},
                  {"data", data_bytes(data),
                   has_photos ? NULL : "fewer samples, or --drop for columns"},
                  {"loading", network_loader_bytes(n), has_photos ? "fewer --threads" : NULL},
                  {"checkpoints", file_bytes(n->store, header_bytes), NULL},
                  {"report", 0, NULL},
                  {"process", PROCESS_BYTES + n->graph->memory.bytes, NULL}},
        .held = data ? data->bytes : 0,
        .store = n->store,
    };
    add_passing(&plan, engine_check_bytes(n->store));
    return plan;
}

memory_plan plan_memory_around(keel_store *store, uint64_t bytes, uint64_t header_bytes) {
    memory_plan plan = {.store = store};
    plan.kinds[PROCESS_KIND].bytes = PROCESS_BYTES + bytes + file_bytes(store, header_bytes);
    return plan;
}

void memory_plan_add_start(memory_plan *plan, uint64_t bytes) {
    plan->kinds[PROCESS_KIND].bytes += bytes;
    plan->held += bytes;
}

void memory_plan_add_reloading(memory_plan *plan, uint64_t bytes) {
    plan->kinds[DATA_KIND].bytes += bytes;
}

void memory_plan_add_report(memory_plan *plan, uint64_t bytes) {
    plan->kinds[REPORT_KIND].bytes += bytes;
}

void memory_plan_add_profile(memory_plan *plan) {
    plan->kinds[PROCESS_KIND].bytes += profiling_bytes();
    plan->kinds[PROCESS_KIND].lowered_by = "no --profile";
    if (store_team(plan->store)->work[0].device->calls->measure) add_passing(plan, MEASURING_BYTES);
}

static gpu_plan engine_at(keel_store *store, memory_limits limits, int where) {
    engine_memory m = store_memory(store, where);
    return (gpu_plan){
        .kinds = {m.weights, m.slots, m.gradients, m.activations + m.feeds, m.kernels},
        .total = m.total,
        .minimum = fit_least_bytes(store, where),
        .limit = fit_limit(store, limits, where),
    };
}

keel_status memory_plan_fit(memory_plan *plan, memory_budget budget, keel_error *error) {
    const team *t = store_team(plan->store);
    uint64_t local_ranks = (uint64_t)cluster_place_of(t->cluster).local_ranks, others = 0;
    memory_limits limits = {budget, machine_free_memory() / local_ranks + plan->held};
    for (size_t i = 0; i < MEMORY_KINDS; i++) others += plan->kinds[i].bytes;
    TRY(fit_programs(plan->store, limits, others, error));

    gpu_plan host = engine_at(plan->store, limits, ON_HOST);
    for (size_t i = 0; i < ENGINE_KINDS; i++) plan->kinds[i].bytes += host.kinds[i];
    plan->kinds[PROCESS_KIND].bytes += excess(plan->passing, host.total);
    plan->total = others + host.total + excess(plan->passing, host.total);
    plan->minimum = others + host.minimum + excess(plan->passing, host.minimum);
    plan->limit = host.limit;
    plan->recomputation = fit_recomputation(plan->store);
    for (int replica = 0; replica < t->replicas; replica++) {
        if (place_of(t, replica) == ON_HOST) continue;
        plan->gpus[plan->gpu_count] = engine_at(plan->store, limits, replica);
        plan->gpus[plan->gpu_count++].device = t->work[replica].device;
    }
    return KEEL_OK;
}

/* ---- What the user is told ---- */

static short_text option_for(const memory_plan *plan, uint64_t host_bytes) {
    int64_t host = ceil_div((int64_t)host_bytes, MIB), gpu = 0;
    for (int i = 0; i < plan->gpu_count; i++)
        gpu = max_i64(gpu, ceil_div((int64_t)plan->gpus[i].minimum, MIB));
    short_text shown;
    if (plan->gpu_count == 0)
        (void)snprintf(shown.text, sizeof shown.text, "--memory %" PRId64 "M", host);
    else
        (void)snprintf(shown.text, sizeof shown.text, "--memory host=%" PRId64 "M,gpu=%" PRId64 "M",
                       host, gpu);
    return shown;
}

short_text memory_plan_least_option(const memory_plan *plan) {
    return option_for(plan, plan->minimum);
}

short_text memory_plan_option_leaving(const memory_plan *plan, uint64_t spare) {
    return option_for(plan, plan->total + spare);
}

short_text memory_plan_cost(const memory_plan *plan) {
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "about %.0f%% more time a step",
                   ceil(100 * plan->recomputation));
    return shown;
}

void memory_plan_announce(const memory_plan *plan, reporter *report) {
    FOR_EACH (const gpu_plan, gpu, plan->gpus, plan->gpu_count)
        report_notice(report, "%s planned in the memory of %s", show_bytes(gpu->total).text,
                      gpu->device->name.text);
    if (plan->recomputation > 0)
        report_notice(report, "recomputing activations to fit in memory: %s, and the same result",
                      memory_plan_cost(plan).text);
}

/* NULL if all fit. */
static const gpu_plan *first_overfull(const memory_plan *plan) {
    FOR_EACH (const gpu_plan, gpu, plan->gpus, plan->gpu_count)
        if (gpu->minimum > gpu->limit.bytes) return gpu;
    return NULL;
}

keel_status memory_plan_check(const memory_plan *plan, keel_error *error) {
    const gpu_plan *gpu = first_overfull(plan);
    uint64_t needed = gpu ? gpu->minimum : plan->minimum;
    memory_limit limit = gpu ? gpu->limit : plan->limit;
    if (needed <= limit.bytes) return KEEL_OK;
    return fail(error, KEEL_EMEMORY,
                "this needs at least %s of memory on %s, and %s %s\n"
                "the smallest budget that works is %s",
                show_bytes(needed).text, gpu ? gpu->device->name.text : "the host",
                limit.is_budget ? "--memory allows" : "what is free is",
                show_bytes(limit.bytes).text, memory_plan_least_option(plan).text);
}

void memory_plan_advise(const memory_plan *plan, precision_kind precision, keel_error *error) {
    const gpu_plan *gpu = first_overfull(plan);
    error_append(error, "\nto lower it:");
    /* A GPU's kernels, the last of its kinds, do not depend on --threads. */
    for (size_t i = 0; i < (gpu ? ENGINE_KINDS - 1 : MEMORY_KINDS); i++) {
        uint64_t bytes = gpu ? gpu->kinds[i] : plan->kinds[i].bytes;
        if (!plan->kinds[i].lowered_by || bytes == 0) continue;
        error_append(error, "\n  %-12s %10s  %s", plan->kinds[i].name, show_bytes(bytes).text,
                     plan->kinds[i].lowered_by);
        if (i == ACTIVATIONS_KIND && precision == PRECISION_FP32)
            error_append(error, ", or --precision bf16");
    }
}
