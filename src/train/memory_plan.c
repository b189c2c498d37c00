#include "train/memory_plan.h"

#include <inttypes.h>

#include "base/machine.h"
#include "train/state_file.h"

enum {
    MIB = 1 << 20,
    /* Code, libraries, stacks, file buffers and the allocator's slack. */
    PROCESS_BYTES = 8 * MIB,
    /* A header exists as JSON values too, which take this many times the size of their text. */
    DESCRIPTION_GROWTH = 24,
};

/* Loading counts at its peak, since an allocator may keep what was freed. */
static uint64_t data_bytes(const dataset *data) {
    return data ? data->peak_bytes + data->train.count * sizeof(uint32_t) : 0;
}

static void plan_gpus(memory_plan *plan, keel_store *store) {
    const team *t = store_team(store);
    for (int replica = 0; replica < t->replicas; replica++) {
        const device *d = t->work[replica].device;
        engine_memory m = store_memory(store, replica);
        if (d->has_own_memory)
            plan->gpus[plan->gpu_count++] = (gpu_plan){
                d, {m.weights, m.slots, m.gradients, m.activations + m.feeds, m.kernels}, m.total};
    }
}

memory_plan plan_memory(const network *n, const dataset *data, uint64_t description_bytes) {
    engine_memory engine = executor_memory(n->executor);
    /* A tensor passes through two buffers: one in the device's layout and one in the file's. */
    uint64_t files = 2 * state_file_buffer_bytes(n->store) + DESCRIPTION_GROWTH * description_bytes;
    memory_plan plan = {
        .kinds = {{"weights", engine.weights, "a smaller model"},
                  {"optimizer", engine.slots, "--optimizer sgd, which keeps no state"},
                  {"gradients", engine.gradients, "fewer groups in a batch (a smaller --batch)"},
                  {"activations", engine.activations + engine.feeds + network_chunk_bytes(n),
                   "a smaller --group"},
                  {"kernels", engine.kernels, "fewer --threads"},
                  {"data", data_bytes(data), "fewer samples, or --drop for columns"},
                  {"checkpoints", files, NULL},
                  {"process", PROCESS_BYTES, NULL}},
        .held = data ? data->bytes : 0,
        .local_ranks = cluster_place_of(store_team(n->store)->cluster).local_ranks,
    };
    for (size_t i = 0; i < MEMORY_KINDS; i++) plan.total += plan.kinds[i].bytes;
    plan_gpus(&plan, n->store);
    return plan;
}

/* NULL if all fit. */
static const gpu_plan *first_overfull(const memory_plan *plan, memory_budget budget) {
    for (const gpu_plan *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++) {
        uint64_t free_bytes = gpu->device->free_bytes;
        if (budget.each_gpu > 0 && gpu->total > budget.each_gpu) return gpu;
        if (free_bytes > 0 && gpu->total > free_bytes) return gpu;
    }
    return NULL;
}

static keel_status refuse(const memory_plan *plan, const char *place, uint64_t needed, bool by_cap,
                          uint64_t limit, keel_error *error) {
    error_set(error, KEEL_EMEMORY,
              "this needs %s of memory on %s, and %s %s\n"
              "the smallest budget that works is --memory %s%" PRId64 "M",
              show_bytes(needed).text, place, by_cap ? "--memory allows" : "what is free is",
              show_bytes(limit).text, plan->gpu_count > 0 ? "host=" : "",
              ceil_div((int64_t)plan->total, MIB));
    int64_t most = 0;
    for (int i = 0; i < plan->gpu_count; i++) most = max_i64(most, (int64_t)plan->gpus[i].total);
    if (plan->gpu_count > 0) error_append(error, ",gpu=%" PRId64 "M", ceil_div(most, MIB));
    return KEEL_EMEMORY;
}

keel_status memory_plan_check(const memory_plan *plan, memory_budget budget, keel_error *error) {
    const gpu_plan *gpu = first_overfull(plan, budget);
    if (gpu) {
        bool by_cap = budget.each_gpu > 0 && gpu->total > budget.each_gpu;
        return refuse(plan, gpu->device->name.text, gpu->total, by_cap,
                      by_cap ? budget.each_gpu : gpu->device->free_bytes, error);
    }
    uint64_t limit = budget.host > 0
                         ? budget.host
                         : machine_free_memory() / (uint64_t)plan->local_ranks + plan->held;
    return plan->total <= limit
               ? KEEL_OK
               : refuse(plan, "the host", plan->total, budget.host > 0, limit, error);
}

void memory_plan_advise(const memory_plan *plan, memory_budget budget, keel_error *error) {
    const gpu_plan *gpu = first_overfull(plan, budget);
    error_append(error, "\nto lower it:");
    /* A GPU's kernels, the last of its kinds, do not depend on --threads. */
    for (size_t i = 0; i < (gpu ? ENGINE_KINDS - 1 : MEMORY_KINDS); i++) {
        uint64_t bytes = gpu ? gpu->kinds[i] : plan->kinds[i].bytes;
        if (plan->kinds[i].lowered_by && bytes > 0)
            error_append(error, "\n  %-12s %10s  %s", plan->kinds[i].name, show_bytes(bytes).text,
                         plan->kinds[i].lowered_by);
    }
}
