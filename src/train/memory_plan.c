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
    };
    for (size_t i = 0; i < MEMORY_KINDS; i++) plan.total += plan.kinds[i].bytes;
    return plan;
}

keel_status memory_plan_check(const memory_plan *plan, uint64_t budget, keel_error *error) {
    uint64_t limit = budget > 0 ? budget : machine_free_memory() + plan->held;
    if (plan->total <= limit) return KEEL_OK;
    return fail(error, KEEL_EMEMORY,
                "this needs %s of memory, and %s %s\n"
                "the smallest budget that works is --memory %" PRId64 "M",
                show_bytes(plan->total).text, budget > 0 ? "--memory allows" : "what is free is",
                show_bytes(limit).text, ceil_div((int64_t)plan->total, MIB));
}

void memory_plan_advise(const memory_plan *plan, keel_error *error) {
    error_append(error, "\nto lower it:");
    for (size_t i = 0; i < MEMORY_KINDS; i++)
        if (plan->kinds[i].lowered_by && plan->kinds[i].bytes > 0)
            error_append(error, "\n  %-12s %10s  %s", plan->kinds[i].name,
                         show_bytes(plan->kinds[i].bytes).text, plan->kinds[i].lowered_by);
}
