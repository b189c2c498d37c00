#include "run/memory.h"

static uint64_t *kind_of(engine_memory *m, int buffer) {
    if (buffer >= WORK_TREE || buffer == WORK_EXCHANGE) return &m->gradients;
    if (buffer == WORK_SCRATCH) return &m->activations;
    return buffer == WORK_DEVICE ? &m->kernels : &m->feeds;
}

engine_memory memory_at(const team *t, const store_contents *contents, int where) {
    engine_memory m = {.kernels = where == ON_HOST ? contents->code + contents->compiling : 0};
    for (int replica = 0; replica < t->replicas; replica++) {
        const workspace *w = &t->work[replica];
        bool is_here = where == place_of(t, replica);
        if (where == ON_HOST) m.kernels += w->device->host_bytes;
        if (is_here) m.weights += contents->weights;
        if (is_here) m.slots += contents->slots;
        for (int buffer = 0; buffer < WORK_BUFFERS; buffer++)
            if (is_host_buffer(buffer) ? where == ON_HOST : is_here)
                *kind_of(&m, buffer) += (uint64_t)w->planned[buffer];
    }
    m.total = m.weights + m.slots + m.gradients + m.activations + m.feeds + m.kernels;
    return m;
}
