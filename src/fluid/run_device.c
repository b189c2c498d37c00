/* The device's stage of a run, on an ordinary executor. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "fluid/clocks.h"

/* ---- The plan's variables, in the store ---- */

typedef keel_status state_visitor(keel_scope *s, const char *name, keel_shape shape,
                                  keel_error *error);

static keel_status check_state(keel_scope *s, const char *name, keel_shape shape,
                               keel_error *error) {
    return scope_check_state(s, name, shape, error);
}

/* A slot is not in the store if its weight has no gradient. */
static keel_status send_state(keel_scope *s, const char *name, keel_shape shape,
                              keel_error *error) {
    (void)shape;
    return store_find(s->store, name) ? scope_send(s, name, error) : KEEL_OK;
}

static keel_status visit_states(const fluid_run *r, state_visitor *visit, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    for (size_t i = 0; i < plan->graph->nodes.count; i++) {
        const state_spec *spec = plan->graph->nodes.items[i]->state;
        if (spec) TRY(visit(r->scope, spec->name, spec->shape, error));
    }
    for (size_t i = 0; i < plan->update.rules.count; i++) {
        const weight_rule *rule = &plan->update.rules.items[i];
        keel_array weight;
        TRY(scope_describe(r->scope, rule->weight, &weight, error));
        for (size_t slot = 0; slot < MAX_SLOTS && rule->slots[slot]; slot++)
            TRY(visit(r->scope, rule->slots[slot], weight.shape, error));
    }
    return KEEL_OK;
}

static keel_status make_executor(fluid_run *r, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    weight_rules rules = {plan->update.rules.items, plan->update.rules.count};
    executor_options options = {
        .run = {.loss = plan->update.loss,
                .optimizer = plan->update.optimizer,
                .group = r->options.group > 0 ? r->options.group : INT32_MAX},
        .rules = &rules,
    };
    return executor_create(r->scope->store, plan->graph, &options, &r->chosen->executor, error);
}

/* ---- The batch ---- */

static keel_status copy_as_floats(const keel_array *a, const char *name, int64_t first,
                                  int64_t count, float *to, keel_error *error) {
    if (a->dtype == KEEL_FLOAT32) {
        memcpy(to, (const float *)a->data + first, (size_t)count * sizeof *to);
        return KEEL_OK;
    }
    for (int64_t i = 0; i < count; i++) {
        double x = array_get(a, first + i);
        if (!dtype_is_float(a->dtype) && fabs(x) > 0x1p24)
            return fail(error, KEEL_EINPUT,
                        "\"%s\" holds %.0f, and a network's integers must lie within 2^24", name,
                        x);
        to[i] = (float)x;
    }
    return KEEL_OK;
}

static keel_status load_group(void *context, int64_t first, int64_t samples, void *const *data,
                              keel_error *error) {
    const fluid_run *r = context;
    const fluid_plan *plan = &r->chosen->plan;
    for (size_t i = 0; i < plan->sent.count; i++) {
        const crossing *c = &plan->sent.items[i];
        const keel_array *a = array_of(r, c->value);
        const char *name = c->tensor->node->origin.layer;
        int64_t elements = shape_elements(c->tensor->shape);
        if (!a->data || array_count(a) != resolve_count(elements, r->samples))
            return fail(error, KEEL_EINPUT, "the scope has no variable \"%s\" of the shape %s",
                        name, show_shape(c->tensor->shape).text);
        TRY(copy_as_floats(a, name, elements < 0 ? resolve_count(elements, first) : 0,
                           resolve_count(elements, samples), data[i], error));
    }
    return KEEL_OK;
}

static keel_status make_batch(fluid_run *r, batch_source *batch, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    arena *memory = &r->scope->results;
    keel_tensor **inputs = ARENA_NEW(memory, keel_tensor *, plan->sent.count);
    keel_fetch *fetches = ARENA_NEW(memory, keel_fetch, plan->received.count);
    if (!inputs || !fetches) return fail_memory(error);
    for (size_t i = 0; i < plan->sent.count; i++) inputs[i] = plan->sent.items[i].tensor;
    for (size_t i = 0; i < plan->received.count; i++) {
        const crossing *c = &plan->received.items[i];
        keel_array *a = &r->arrays[c->value->id];
        *a = (keel_array){.dtype = KEEL_FLOAT32,
                          .shape = resolve_shape(c->value->shape, r->samples)};
        TRY(array_allocate(memory, a, error));
        fetches[i] = (keel_fetch){c->tensor, a->data, array_bytes(a)};
    }
    *batch = (batch_source){r->samples, inputs,  plan->sent.count,    load_group,
                            r,          fetches, plan->received.count};
    return KEEL_OK;
}

static keel_status train(fluid_run *r, const batch_source *batch, const beta_clocks *clocks,
                         keel_error *error) {
    const planned_update *u = &r->chosen->plan.update;
    const keel_array *given = u->rate ? array_of(r, u->rate) : NULL;
    if (given && (!given->data || array_count(given) != 1))
        return fail(error, KEEL_EINPUT, "the scope must hold one number for the learning rate, %s",
                    u->rate->name);
    double rate = given ? array_get(given, 0) : 0;
    TRY(clocks_correct_rate(r, clocks, &rate, error));
    keel_status status = executor_train(r->chosen->executor, batch, rate, &r->result, error);
    if (status == KEEL_ENONFINITE && r->result.fault_count == 1 && r->samples > 1)
        error_append(error, ", for sample %" PRId64, r->result.fault_first);
    TRY(status);
    return clocks_advance(r, clocks, error);
}

/* A budget is meant for the whole process. Besides its interpreter, a script holds this batch, the
 * parts that it was joined from, one in a queue, and one that is being made, with its samples. */
static uint64_t scripts_bytes(const fluid_run *r) {
    enum { INTERPRETER_BYTES = 64 << 20, BATCHES = 5 };
    uint64_t bytes = 0;
    for (size_t i = 0; i < r->feed_count; i++) bytes += array_bytes(&r->feeds[i]);
    return INTERPRETER_BYTES + BATCHES * bytes;
}

keel_status run_device(fluid_run *r, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    if (!plan->trains && plan->received.count == 0) return KEEL_OK;
    TRY(visit_states(r, check_state, error));
    TRY(scope_open_store(r->scope, r->options.store, error));
    beta_clocks clocks;
    TRY(clocks_read(r, &clocks, error));
    if (!r->chosen->executor) TRY(make_executor(r, error));
    executor *e = r->chosen->executor;
    batch_source batch;
    TRY(make_batch(r, &batch, error));
    /* Before the variables move, so that a refusal gives the need of the whole run. */
    TRY(executor_plan(e, plan->trains ? RUN_TRAIN : RUN_EVALUATE, &batch, error));
    store_leave_room(r->scope->store, scripts_bytes(r));
    TRY(executor_reserve(e, error));
    TRY(visit_states(r, send_state, error));
    TRY(plan->trains ? train(r, &batch, &clocks, error) : executor_evaluate(e, &batch, error));
    for (size_t i = 0; i < plan->received.count; i++) {
        const fluid_value *v = plan->received.items[i].value;
        TRY(array_convert(&r->scope->results, &r->arrays[v->id], v->dtype, error));
    }
    return KEEL_OK;
}
