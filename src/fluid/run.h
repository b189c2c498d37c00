/* Running a program in a scope: plan_choice.c finds its plan, run.c takes that through the stages,
 * and run_device.c does the device's. */
#ifndef KEEL_FLUID_RUN_H
#define KEEL_FLUID_RUN_H

#include "fluid/program.h"
#include "fluid/scope.h"

typedef struct fluid_run {
    keel_scope *scope;
    const keel_program *program;
    keel_scope_options options;
    keel_array *feeds; /* of the declared types */
    size_t feed_count;
    keel_array *fetches;
    size_t fetch_count;

    cached_plan *chosen;
    int64_t samples;    /* what the plan's KEEL_BATCH stands for */
    bool is_fixed;      /* the plan has no KEEL_BATCH, and serves only feeds of these shapes */
    keel_array *arrays; /* by value's id, once it is on the host */
    step_result result;
} fluid_run;

/* As keel_scope_run(), with what it gives back in the scope's `results`. */
keel_status scope_run(keel_scope *s, const keel_program *p, keel_scope_options options,
                      const keel_array *feeds, size_t feed_count, keel_array *fetches,
                      size_t fetch_count, keel_error *error);

/* Sets `chosen`, `samples` and `is_fixed`. */
keel_status choose_plan(fluid_run *r, keel_error *error);
/* Runs the graph and the update, if the plan has any, and fills in the arrays that it receives. */
keel_status run_device(fluid_run *r, keel_error *error);

static inline const keel_array *array_of(const fluid_run *r, const fluid_value *v) {
    return v->stage == STAGE_CONSTANT ? &v->constant : &r->arrays[v->id];
}

#endif
