#include <string.h>

#include "device/gpu/state.h"

#include "base/machine.h"

static gpu_event *event_after(const gpu *g, uint64_t run) {
    return g->time.runs[run % RUNS_IN_FLIGHT].done;
}

keel_status timeline_open(gpu *g, keel_error *error) {
    const char *sync = machine_variable("KEEL_SYNC");
    g->time.waits_after_each = sync && *sync && strcmp(sync, "0") != 0;
    for (int i = 0; i < RUNS_IN_FLIGHT; i++)
        TRY(g->driver->create_event(g->context, &g->time.runs[i].done, error));
    return g->driver->create_event(g->context, &g->time.idle, error);
}

void timeline_close(gpu *g) {
    for (int i = 0; i < RUNS_IN_FLIGHT; i++)
        if (g->time.runs[i].done) g->driver->destroy_event(g->context, g->time.runs[i].done);
    if (g->time.idle) g->driver->destroy_event(g->context, g->time.idle);
}

/* ---- Faults ---- */

keel_status timeline_check(const gpu *g, keel_error *error) {
    const keel_error *fault = &g->time.fault;
    return fault->status == KEEL_OK ? KEEL_OK : fail(error, fault->status, "%s", fault->message);
}

static void append_runs_in_flight(const timeline *t, keel_error *error) {
    error_append(error, "\nA device reports a fault late. These launches were in flight:");
    const queued_run *before = NULL;
    for (uint64_t run = t->finished + 1; run <= t->queued; run++) {
        const queued_run *r = &t->runs[run % RUNS_IN_FLIGHT];
        if (before && before->first_label == r->first_label) continue;
        if (r->first_label == r->last_label)
            error_append(error, "\n  %s", r->first_label);
        else
            error_append(error, "\n  from %s; to %s", r->first_label, r->last_label);
        before = r;
    }
    error_append(error,
                 "\nWith KEEL_SYNC=1, Keel waits after each launch and names the one at fault.");
}

keel_status timeline_explain(const gpu *g, keel_status status, const char *doing,
                             keel_error *error) {
    error_prepend(error, "%s: %s: ", g->base.name.text, doing);
    if (status == KEEL_EDEVICE && !g->time.waits_after_each && g->time.finished < g->time.queued)
        append_runs_in_flight(&g->time, error);
    return status;
}

keel_status timeline_fail(gpu *g, keel_status status, const char *doing, keel_error *error) {
    g->time.fault.status = timeline_explain(g, status, doing, &g->time.fault);
    return timeline_check(g, error);
}

/* ---- Order ---- */

keel_status timeline_await_run(gpu *g, uint64_t run) {
    if (run <= g->time.finished) return KEEL_OK;
    TRY(g->driver->await(g->context, event_after(g, run), &g->time.fault));
    g->time.finished = run;
    return KEEL_OK;
}

keel_status timeline_hold_for_run(gpu *g, gpu_queue queue, uint64_t run) {
    if (run <= g->time.finished) return KEEL_OK;
    return g->driver->hold(g->context, queue, event_after(g, run), &g->time.fault);
}

static keel_status await_queue(gpu *g, gpu_queue queue, keel_error *error) {
    TRY(g->driver->mark(g->context, queue, g->time.idle, error));
    TRY(g->driver->await(g->context, g->time.idle, error));
    if (queue == QUEUE_COMPUTE) g->time.finished = g->time.queued;
    return KEEL_OK;
}

keel_status timeline_await_queue(gpu *g, gpu_queue queue) {
    return await_queue(g, queue, &g->time.fault);
}

keel_status timeline_begin_run(gpu *g, const char *first_label, const char *last_label) {
    uint64_t run = g->time.queued + 1;
    /* The run whose place this one takes. */
    if (run > RUNS_IN_FLIGHT) TRY(timeline_await_run(g, run - RUNS_IN_FLIGHT));
    queued_run *r = &g->time.runs[run % RUNS_IN_FLIGHT];
    r->first_label = first_label;
    r->last_label = last_label;
    g->time.queued = run;
    return KEEL_OK;
}

keel_status timeline_end_run(gpu *g) {
    return g->driver->mark(g->context, QUEUE_COMPUTE, event_after(g, g->time.queued),
                           &g->time.fault);
}

keel_status timeline_drain(gpu *g, keel_error *error) {
    for (gpu_queue queue = 0; queue < QUEUE_COUNT; queue++) {
        bool is_sound = g->time.fault.status == KEEL_OK;
        keel_status status = await_queue(g, queue, is_sound ? &g->time.fault : NULL);
        if (is_sound && status != KEEL_OK) (void)timeline_fail(g, status, "waiting for work", NULL);
    }
    /* Even a run that failed is over, and its labels may go. */
    g->time.finished = g->time.queued;
    return timeline_check(g, error);
}
