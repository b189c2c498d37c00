#include "fluid/plan.h"

#include <string.h>

#include "fluid/builder_parts.h"

#define GRADIENT_SUFFIX "@GRAD"

/* ---- Choosing the ops ---- */

/* A batch norm names its running statistics as outputs even when it leaves them alone. */
static bool changes_scope(const paddle_program *p, const paddle_op *op) {
    if (strcmp(op->type, "batch_norm") == 0 && paddle_bool(op, "is_test", false)) return false;
    for (size_t s = 0; s < op->outputs.count; s++)
        for (size_t i = 0; i < op->outputs.items[s].vars.count; i++)
            if (is_persistable(p, op->outputs.items[s].vars.items[i])) return true;
    /* An optimizer of an unknown type must be refused, and not skipped. */
    return op_is_update(op) || paddle_input(op, "Loss");
}

static bool writes_any(const paddle_op *op, const name_table *wanted) {
    for (size_t s = 0; s < op->outputs.count; s++)
        for (size_t i = 0; i < op->outputs.items[s].vars.count; i++)
            if (names_find(wanted, op->outputs.items[s].vars.items[i])) return true;
    return false;
}

/* A flag for each op; NULL when memory runs out. */
static bool *needed_ops(arena *a, const plan_request *request) {
    const paddle_program *p = request->program;
    bool *needed = ARENA_NEW(a, bool, p->ops.count);
    name_table wanted = {0};
    for (size_t i = 0; needed && i < request->fetch_count; i++)
        (void)names_put(a, &wanted, request->fetches[i].name, needed);
    for (size_t at = p->ops.count; needed && at-- > 0;) {
        const paddle_op *op = p->ops.items[at];
        needed[at] = !op_is_marker(op) && (changes_scope(p, op) || writes_any(op, &wanted));
        for (size_t s = 0; needed[at] && s < op->inputs.count; s++)
            for (size_t i = 0; i < op->inputs.items[s].vars.count; i++)
                (void)names_put(a, &wanted, op->inputs.items[s].vars.items[i], needed);
    }
    return a->failed ? NULL : needed;
}

/* ---- Results ---- */

static planned_fetch plan_gradient(builder *b, const char *name, size_t length) {
    const char *parameter = arena_format(memory_of(b), "%.*s", (int)length, name);
    if (parameter && !names_find(&b->trained, parameter))
        reject(
            b,
            "cannot fetch \"%s\": only a parameter that the program trains has its gradient kept",
            name);
    return (planned_fetch){FETCH_GRADIENT, parameter, NULL};
}

static planned_fetch plan_fetch(builder *b, const char *name) {
    size_t length = strlen(name), stem = length - strlen(GRADIENT_SUFFIX);
    if (stem < length && strcmp(name + stem, GRADIENT_SUFFIX) == 0)
        return plan_gradient(b, name, stem);
    fluid_value *v = variable_value(b, name);
    if (v && v->is_stored && is_persistable(b->request->program, name))
        return (planned_fetch){FETCH_STORED, arena_text(memory_of(b), name), v};
    need_on_host(b, v);
    return (planned_fetch){FETCH_VALUE, arena_text(memory_of(b), name), v};
}

static void plan_results(builder *b) {
    fluid_plan *plan = b->plan;
    plan->fetches = ARENA_NEW(memory_of(b), planned_fetch, b->request->fetch_count);
    for (size_t i = 0; i < b->request->fetch_count && !has_failed(b); i++)
        plan->fetches[i] = plan_fetch(b, b->request->fetches[i].name);
    for (size_t i = 0; i < plan->writes.count; i++) need_on_host(b, plan->writes.items[i].value);
    if (plan->sent.count > MAX_FEEDS)
        reject(b, "the program sends the device over %d feeds and constants", MAX_FEEDS);
    /* A step with nothing to train still keeps the running statistics, and draws new masks. */
    if (plan->trains && !plan->update.loss) plan->update.loss = keel_constant(plan->graph, 0);
}

keel_status plan_build(fluid_plan *plan, const plan_request *request, keel_error *error) {
    builder b;
    TRY(builder_start(&b, plan, request, error));
    const bool *needed = needed_ops(&b.scratch, request);
    for (size_t i = 0; needed && i < request->program->ops.count; i++)
        if (needed[i]) build_op(&b, request->program->ops.items[i]);
    plan_results(&b);
    return builder_finish(&b, error);
}

void plan_free(fluid_plan *plan) {
    keel_graph_destroy(plan->graph);
    *plan = (fluid_plan){0};
}
