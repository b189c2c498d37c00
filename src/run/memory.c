#include "run/memory.h"

#include <inttypes.h>

#include "base/machine.h"

static uint64_t *kind_of(engine_memory *m, int buffer) {
    if (buffer >= WORK_TREE || buffer == WORK_EXCHANGE) return &m->gradients;
    if (buffer == WORK_SCRATCH) return &m->activations;
    return buffer == WORK_DEVICE ? &m->kernels : &m->feeds;
}

engine_memory memory_at(const team *t, store_sizes sizes, int where) {
    engine_memory m = {.kernels = where == ON_HOST ? sizes.programs : 0};
    for (int replica = 0; replica < t->replicas; replica++) {
        const workspace *w = &t->work[replica];
        bool is_here = where == (w->device->has_own_memory ? replica : ON_HOST);
        if (where == ON_HOST) m.kernels += w->device->host_bytes;
        if (is_here) m.weights += sizes.weights;
        if (is_here) m.slots += sizes.slots;
        for (int buffer = 0; buffer < WORK_BUFFERS; buffer++)
            if (is_host_buffer(buffer) ? where == ON_HOST : is_here)
                *kind_of(&m, buffer) += (uint64_t)w->planned[buffer];
    }
    m.total = m.weights + m.slots + m.gradients + m.activations + m.feeds + m.kernels;
    return m;
}

static keel_status check_limit(const char *place, uint64_t needed, const char *limit_is,
                               uint64_t limit, keel_error *error) {
    if (limit == 0 || needed <= limit) return KEEL_OK;
    return fail(error, KEEL_EMEMORY,
                "this needs %s (%" PRIu64 " bytes) on %s, and %s %s; a smaller group needs less",
                show_bytes(needed).text, needed, place, limit_is, show_bytes(limit).text);
}

keel_status memory_check(const team *t, store_sizes sizes, memory_budget budget,
                         int64_t more_on_host, keel_error *error) {
    TRY(check_limit("the host", memory_at(t, sizes, ON_HOST).total, "the budget is", budget.host,
                    error));
    /* Linux would grant it, and kill the process when it is touched. */
    TRY(check_limit("the host", (uint64_t)more_on_host, "what is free there is",
                    machine_free_memory(), error));
    for (int replica = 0; replica < t->replicas; replica++) {
        const device *d = t->work[replica].device;
        uint64_t needed = memory_at(t, sizes, replica).total;
        TRY(check_limit(d->name.text, needed, "the budget is", budget.each_gpu, error));
        TRY(check_limit(d->name.text, needed, "what is free there is", d->free_bytes, error));
    }
    return KEEL_OK;
}
