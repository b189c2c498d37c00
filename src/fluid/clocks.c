#include "fluid/clocks.h"

#include <math.h>

static double correction_of(const beta_clocks *c, size_t rule) {
    const keel_array *powers = &c->powers[2 * rule];
    double correction = powers[0].data ? 1 / (1 - array_get(&powers[0], 0)) : 1;
    return powers[1].data ? correction * sqrt(1 - array_get(&powers[1], 0)) : correction;
}

static keel_status give_paces(cached_plan *chosen, keel_error *error) {
    planned_update *u = &chosen->plan.update;
    arena *memory = &chosen->plan.graph->memory;
    executor_destroy(chosen->executor);
    chosen->executor = NULL;
    for (size_t i = 0; i < u->rules.count; i++)
        u->rules.items[i].pace = arena_format(memory, "%s/pace", u->rules.items[i].weight);
    return memory->failed ? fail_memory(error) : KEEL_OK;
}

static keel_status read_power(keel_scope *s, const char *name, keel_array *power,
                              keel_error *error) {
    TRY(scope_check_state(s, name, KEEL_SHAPE(1), error));
    TRY(scope_read(s, name, &s->results, power, error));
    double x = array_get(power, 0);
    if (x >= 0 && x < 1) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is %g, and must be at least 0 and below 1", name, x);
}

keel_status clocks_read(fluid_run *r, beta_clocks *c, keel_error *error) {
    const planned_update *u = &r->chosen->plan.update;
    *c = (beta_clocks){ARENA_NEW(&r->scope->results, keel_array, 2 * u->rules.count),
                       u->rules.count};
    if (!c->powers) return fail_memory(error);
    for (size_t i = 0; i < 2 * c->rule_count; i++) {
        const char *name = u->powers.items[i / 2].names[i % 2];
        if (name) TRY(read_power(r->scope, name, &c->powers[i], error));
    }
    for (size_t rule = 1; rule < c->rule_count && !u->rules.items[0].pace; rule++)
        if (correction_of(c, rule) != correction_of(c, 0)) return give_paces(r->chosen, error);
    return KEEL_OK;
}

/* Either way the kernel multiplies the same two floats, so a run that is resumed has the same bits
 * as one whose plan has kept its paces. */
keel_status clocks_correct_rate(fluid_run *r, const beta_clocks *c, double *rate,
                                keel_error *error) {
    const weight_rule *rules = r->chosen->plan.update.rules.items;
    if (c->rule_count == 0 || *rate < 0) return KEEL_OK;
    for (size_t i = 0; rules[0].pace && i < c->rule_count; i++) {
        const state_spec *spec = store_find(r->scope->store, rules[i].pace);
        if (spec)
            TRY(store_write(r->scope->store, spec, &(float){(float)correction_of(c, i)}, error));
    }
    if (!rules[0].pace) *rate = (float)*rate * (float)correction_of(c, 0);
    return KEEL_OK;
}

keel_status clocks_advance(fluid_run *r, const beta_clocks *c, keel_error *error) {
    const keel_optimizer *o = &r->chosen->plan.update.optimizer;
    const float betas[] = {(float)o->momentum, (float)o->beta2};
    for (size_t i = 0; i < 2 * c->rule_count; i++) {
        if (!c->powers[i].data) continue;
        *(float *)c->powers[i].data *= betas[i % 2];
        TRY(scope_write(r->scope, &c->powers[i], error));
    }
    return KEEL_OK;
}
