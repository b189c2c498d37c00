#include "run/totals.h"

#include <inttypes.h>
#include <string.h>

#include "base/pages.h"
#include "graph/autodiff.h"
#include "ops/ops.h"

/* The sum of a tensor's elements, and their number. One with no batch axis counts once for each
 * sample, which makes the batch's value the mean of its groups', weighted by their sizes. */
static keel_tensor *sum_over_group(keel_graph *g, keel_tensor *x, int64_t *count) {
    g->scope = x->node->origin;
    keel_tensor *sum = keel_reduce(g, x, KEEL_SUM, NULL, 0);
    *count = shape_elements(x->shape);
    if (*count < 0) return sum;
    *count *= KEEL_BATCH;
    return keel_multiply(g, sum, op_count(g, KEEL_BATCH));
}

static void add_statistics(step_totals *t, const rewrite *r, keel_tensor *loss, bool keeps_all) {
    keel_graph *g = r->target;
    const bool *used = graph_ancestors(&g->memory, g, &loss, 1);
    for (size_t i = 0; used && i < r->statistics.count; i++) {
        const running_statistic *s = &r->statistics.items[i];
        if (!keeps_all && !used[s->value->id]) continue;
        g->scope = s->value->node->origin;
        keel_tensor *weighted = keel_multiply(g, s->value, op_count(g, KEEL_BATCH));
        (void)LIST_PUSH(
            &g->memory, &t->states,
            (trained_state){.spec = s->state, .total = weighted, .momentum = s->momentum});
    }
}

/* It names no weight if this one is not trained. */
static weight_rule rule_for(const char *name, const rewrite *r, const executor_options *options) {
    const weight_rules *given = options->rules;
    for (size_t i = 0; given && i < given->count; i++)
        if (strcmp(given->items[i].weight, name) == 0) return given->items[i];
    const keel_optimizer *o = &options->run.optimizer;
    double factor = rate_factor_of(r->factors, name),
           most = o->clip_value > 0 ? o->clip_value : INFINITY;
    return (weight_rule){.weight = given || factor == 0 ? NULL : name,
                         .rate_factor = factor,
                         .l2_decay = o->weight_decay,
                         .least = -most,
                         .most = most,
                         .in_joint_norm = true};
}

static void add_gradients(step_totals *t, const rewrite *r, const executor_options *options,
                          keel_tensor *loss_sum) {
    keel_graph *g = r->target;
    LIST(keel_tensor *) weights = {0};
    for (size_t i = 0; i < g->nodes.count; i++) {
        const node *n = g->nodes.items[i];
        if (n->state && n->state->role == STATE_WEIGHT &&
            rule_for(n->state->name, r, options).weight)
            (void)LIST_PUSH(&g->memory, &weights, n->out);
    }
    keel_tensor **gradients =
        graph_gradients(g, loss_sum, keel_constant(g, 1), weights.items, weights.count, keel_add);
    for (size_t i = 0; gradients && i < weights.count; i++) {
        const state_spec *spec = weights.items[i]->node->state;
        trained_state state = {spec, gradients[weights.items[i]->id],
                               .rule = rule_for(spec->name, r, options)};
        if (state.total) (void)LIST_PUSH(&g->memory, &t->states, state);
    }
}

static int64_t append_output(step_totals *t, keel_graph *g, keel_tensor *x) {
    int64_t offset = t->bytes;
    (void)LIST_PUSH(&g->memory, &t->outputs,
                    (placed_tensor){x, {.area = AREA_TOTALS, .offset = offset}});
    t->bytes += shape_elements(x->shape) * (int64_t)sizeof(float);
    return offset;
}

/* There are no gaps, since the guard reads the whole block. Tensors that fill whole cache lines go
 * first, and so stay aligned. */
static void lay_out(step_totals *t, keel_graph *g, keel_tensor *const *scalars,
                    size_t scalar_count) {
    for (int whole_lines = 1; whole_lines >= 0; whole_lines--)
        for (size_t i = 0; i < t->states.count; i++) {
            trained_state *s = &t->states.items[i];
            if ((state_bytes(s->spec) % CACHE_LINE == 0) == whole_lines)
                s->offset = append_output(t, g, s->total);
        }
    t->scalars_offset = t->bytes;
    for (size_t i = 0; i < scalar_count; i++) append_output(t, g, scalars[i]);
}

keel_status totals_build(step_totals *t, const rewrite *r, const executor_options *options,
                         keel_error *error) {
    keel_graph *g = r->target;
    keel_tensor *loss = rewritten(r, options->run.loss), *scalars[MAX_SCALAR_TOTALS] = {0};
    int64_t count;
    add_statistics(t, r, loss, options->rules != NULL);
    for (size_t i = 0; i < options->tally_count; i++)
        scalars[TOTAL_TALLIES + i] = sum_over_group(g, rewritten(r, options->tallies[i]), &count);
    scalars[TOTAL_LOSS] = sum_over_group(g, loss, &count);
    scalars[TOTAL_DIVISOR] = options->divisor
                                 ? sum_over_group(g, rewritten(r, options->divisor), &count)
                                 : op_count(g, count);
    scalars[TOTAL_SAMPLES] = op_count(g, KEEL_BATCH);
    add_gradients(t, r, options, scalars[TOTAL_LOSS]);
    if (graph_usable(g)) lay_out(t, g, scalars, TOTAL_TALLIES + options->tally_count);
    TRY(keel_graph_check(g, error));
    if (t->bytes / (int64_t)sizeof(float) <= MAX_ELEMENTS) return KEEL_OK;
    return fail(error, KEEL_EMEMORY,
                "the model trains %" PRId64 " parameters, and may have at most 2^31 - 1",
                t->scalars_offset / (int64_t)sizeof(float));
}
