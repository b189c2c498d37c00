#include "train/job/engine.h"

#include <string.h>

#include "device/vendor/vendor.h"
#include "run/bound_program.h"

/* A layer meets a kernel for each size of group and each device, and one warning does for all. */
typedef struct warnings {
    reporter *report;
    arena memory;
    LIST(const char *) subjects;
} warnings;

static bool is_new(warnings *w, const char *subject) {
    for (size_t i = 0; i < w->subjects.count; i++)
        if (strcmp(w->subjects.items[i], subject) == 0) return false;
    return LIST_PUSH(&w->memory, &w->subjects, subject);
}

static void warn_of_objections(warnings *w, const device *d, const program *p) {
    static const char *const kernels[] = {[FORWARD] = "kernel",
                                          [DATA_GRADIENT] = "kernel for the data gradient",
                                          [FILTER_GRADIENT] = "kernel for the filter gradient"};
    for (size_t i = 0; i < p->launch_count; i++) {
        const char *objection = vendor_objection(d, &p->launches[i]);
        if (!objection) continue;
        const char *subject = arena_format(&w->memory, "%s: Keel's %s", p->labels[i],
                                           kernels[p->launches[i].arguments.contract.direction]);
        if (subject && is_new(w, subject))
            report_warning(w->report, "%s replaces that of %s: %s", subject, d->vendor, objection);
    }
}

static int vendor_devices(const team *t) {
    return team_vendor(t) ? t->replicas : 0;
}

uint64_t engine_check_bytes(keel_store *store) {
    const team *t = store_team(store);
    int64_t most = 0;
    for (int replica = 0; replica < vendor_devices(t); replica++)
        most = max_i64(most, vendor_check_bytes(t->work[replica].device));
    return (uint64_t)most;
}

keel_status engine_check(keel_store *store, reporter *report, keel_error *error) {
    const team *t = store_team(store);
    for (int replica = 0; replica < vendor_devices(t); replica++)
        TRY(vendor_check(t->work[replica].device, report, error));
    warnings w = {.report = report};
    for (int replica = 0; replica < vendor_devices(t); replica++)
        for (const bound_program *b = store_contents_of(store)->programs; b; b = b->next)
            warn_of_objections(&w, t->work[replica].device, &b->code);
    bool failed = w.memory.failed;
    arena_free(&w.memory);
    return failed ? fail_memory(error) : KEEL_OK;
}

void engine_announce(const recipe *r, reporter *report) {
    if (r->engine == ENGINE_OWN) return;
    report_notice(report, "not reproducible: with --engine vendor, the weights depend on the "
                          "processor, on --threads and on the release of oneDNN");
    if (r->precision != PRECISION_FP32)
        report_notice(report, "oneDNN gets contractions in fp32 only; those in bf16 stay Keel's");
}
