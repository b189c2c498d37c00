#include "device/ref.h"

#include <stdlib.h>

#include "device/host.h"
#include "kernels/dropout.h"
#include "kernels/gather.h"
#include "kernels/merge.h"
#include "kernels/pool.h"
#include "kernels/reference.h"
#include "kernels/resize.h"
#include "kernels/select.h"
#include "kernels/update.h"
#include "kernels/winograd.h"

static void run_item(const launch *l, const operands *p, work_item at) {
#define CALL(id, function, member)                                                                 \
    case id: function##_kernel(&l->arguments.member, p, at); break;
    switch (l->kernel) { ALL_KERNELS(CALL) }
#undef CALL
}

static keel_status run(device *d, const device_job *job, keel_error *error) {
    (void)d, (void)error;
    for (size_t i = job->first; i < job->first + job->count; i++) {
        const launch *l = &job->program->launches[i];
        operands p = host_operands(l, job->buffers);
        launch_grid grid = l->footprint.grid;
        for (int line = 0; line < grid.lines; line++)
            for (int column = 0; column < grid.columns; column++)
                for (int channel = 0; channel < grid.channels; channel++)
                    run_item(l, &p, (work_item){line, column, channel, 1});
    }
    return KEEL_OK;
}

static int64_t working_bytes(const device *d, const launch *l) {
    (void)d, (void)l;
    return 0;
}

static void close_device(device *d) {
    free(d);
}

keel_status ref_open(device **d, keel_error *error) {
    static const device_calls calls = {
        HOST_CALLS,
        .working_bytes = working_bytes,
        .run = run,
        .close = close_device,
    };
    *d = malloc(sizeof **d);
    if (!*d) return fail_memory(error);
    **d = (device){.calls = &calls, .name = {"ref"}, .description = {"ref"}};
    return KEEL_OK;
}
