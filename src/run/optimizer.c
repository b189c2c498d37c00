#include "run/optimizer.h"

#include <float.h>

#include "kernels/portable_math.h"
#include "ops/ops.h"

/* The defaults and the slots' names are Fluid's. */
static const struct method {
    update_rule rule;
    double momentum, beta2, epsilon, weight_decay;
    const char *slots[MAX_SLOTS];
} methods[] =
    {
        [KEEL_SGD] = {.rule = RULE_SGD},
        [KEEL_MOMENTUM] = {RULE_MOMENTUM, .momentum = 0.9, .slots = {"velocity"}},
        [KEEL_NESTEROV] = {RULE_NESTEROV, .momentum = 0.9, .slots = {"velocity"}},
        [KEEL_ADAM] = {RULE_ADAM, 0.9, 0.999, 1e-8, 0, {"moment1", "moment2"}},
        [KEEL_ADAMW] = {RULE_ADAM, 0.9, 0.999, 1e-8, 0.01, {"moment1", "moment2"}},
        [KEEL_ADAMAX] = {RULE_ADAMAX, 0.9, 0.999, 1e-8, 0, {"moment", "inf_norm"}},
        [KEEL_RMSPROP] = {RULE_RMSPROP, 0, 0.95, 1e-6, 0, {"momentum", "mean_square"}},
        [KEEL_ADAGRAD] = {RULE_ADAGRAD, .epsilon = 1e-6, .slots = {"moment"}},
},
  centered_rmsprop = {RULE_CENTERED_RMSPROP, .slots = {"momentum", "mean_square", "mean_grad"}};

static bool is_method(keel_method method) {
    return (size_t)method < COUNT(methods);
}

keel_optimizer keel_optimizer_defaults(keel_method method) {
    if (!is_method(method)) return (keel_optimizer){.method = method};
    const struct method *m = &methods[method];
    return (keel_optimizer){.method = method,
                            .momentum = m->momentum,
                            .beta2 = m->beta2,
                            .epsilon = m->epsilon,
                            .weight_decay = m->weight_decay};
}

keel_status optimizer_check(const keel_optimizer *o, keel_error *error) {
    if (!is_method(o->method))
        return fail(error, KEEL_EINPUT, "%d is no keel_method", (int)o->method);
    const struct {
        const char *name;
        double value, least, below;
    } settings[] = {
        {"momentum", o->momentum, 0, 1},
        /* RMSProp has no correction to divide by, so its mean square may stand still. */
        {"beta2", o->method == KEEL_RMSPROP && o->beta2 == 1 ? 0 : o->beta2, 0, 1},
        {"epsilon", o->epsilon, methods[o->method].epsilon > 0 ? 1e-25 : 0, FLT_MAX},
        {"weight_decay", o->weight_decay, 0, FLT_MAX},
        {"clip_value", o->clip_value, 0, FLT_MAX},
        {"clip_norm", o->clip_norm, 0, FLT_MAX},
    };
    for (size_t i = 0; i < COUNT(settings); i++)
        if (!(settings[i].value >= settings[i].least && settings[i].value < settings[i].below))
            return fail(error, KEEL_EINPUT,
                        "the optimizer's %s is %g, and must be at least %g and below %g",
                        settings[i].name, settings[i].value, settings[i].least, settings[i].below);
    return KEEL_OK;
}

double corrected_rate(const keel_optimizer *optimizer, double rate, int64_t steps) {
    update_rule rule = methods[optimizer->method].rule;
    double corrected = rate, t = (double)steps + 1;
    if (rule == RULE_ADAM || rule == RULE_ADAMAX)
        corrected /= 1 - portable_pow(optimizer->momentum, t);
    if (rule == RULE_ADAM) corrected *= sqrt(1 - portable_pow(optimizer->beta2, t));
    return corrected;
}

step_control control_for_step(double rate, int64_t steps) {
    return (step_control){.step_low = (uint32_t)steps,
                          .step_high = (uint32_t)((uint64_t)steps >> 32),
                          .rate = (float)rate,
                          .corrected_rate = (float)rate};
}

static keel_tensor *total_at(keel_graph *g, int64_t offset, keel_shape shape) {
    return op_placed(g, (place){.area = AREA_TOTALS, .offset = offset}, shape);
}

static keel_tensor *total_of(keel_graph *g, const trained_state *s) {
    return total_at(g, s->offset, state_device_shape(s->spec));
}

static keel_tensor *scalar_total(keel_graph *g, const step_totals *t, int which) {
    return total_at(g, t->scalars_offset + which * (int64_t)sizeof(float), (keel_shape){0});
}

static keel_tensor *loss_divisor(keel_graph *g, const step_totals *t) {
    keel_tensor *total = scalar_total(g, t, TOTAL_DIVISOR);
    return op_if_equal(g, total, keel_constant(g, 0), keel_constant(g, 1), total);
}

static keel_tensor *sum_of_squares(keel_graph *g, keel_tensor *x, keel_tensor *shrink) {
    x = keel_multiply(g, x, shrink);
    return keel_reduce(g, keel_multiply(g, x, x), KEEL_SUM, NULL, 0);
}

/* Finite gradients can have squares that overflow. So a norm takes two passes: the first sum picks
 * a power of two, usually 1, that keeps the second in range. */
static keel_tensor *shrink_for(keel_graph *g, keel_tensor *first_sum) {
    return op_if_less(g, first_sum, keel_constant(g, 0x1p100F), keel_constant(g, 1),
                      keel_constant(g, 0x1p-80F));
}

/* What brings a norm down to `most`, given the second sum. */
static keel_tensor *scale_within(keel_graph *g, keel_tensor *sum, keel_tensor *shrink,
                                 double most) {
    keel_tensor *norm = keel_sqrt(g, sum);
    keel_tensor *limit = keel_multiply(g, keel_constant(g, (float)most), shrink);
    return op_if_less(g, limit, norm, keel_divide(g, limit, norm), keel_constant(g, 1));
}

/* Divided, and clipped in all ways but by the joint norm. */
static keel_tensor *own_gradient(keel_graph *g, const trained_state *s, keel_tensor *divisor) {
    const weight_rule *rule = &s->rule;
    keel_tensor *x = keel_divide(g, total_of(g, s), divisor);
    if (isfinite(rule->least)) x = keel_maximum(g, x, keel_constant(g, (float)rule->least));
    if (isfinite(rule->most)) x = keel_minimum(g, x, keel_constant(g, (float)rule->most));
    if (rule->own_norm == 0) return x;
    keel_tensor *shrink = shrink_for(g, sum_of_squares(g, x, keel_constant(g, 1)));
    return keel_multiply(g, x,
                         scale_within(g, sum_of_squares(g, x, shrink), shrink, rule->own_norm));
}

/* Each pass remakes the gradients, so that none is kept between the two. */
static keel_tensor *joint_squares(keel_graph *g, const step_totals *t, keel_tensor *divisor,
                                  keel_tensor *shrink) {
    keel_tensor *sum = keel_constant(g, 0);
    for (size_t i = 0; i < t->states.count; i++) {
        const trained_state *s = &t->states.items[i];
        if (s->rule.in_joint_norm)
            sum = keel_add(g, sum, sum_of_squares(g, own_gradient(g, s, divisor), shrink));
    }
    return sum;
}

static keel_tensor *joint_scale(keel_graph *g, const step_totals *t, keel_tensor *divisor,
                                double most) {
    keel_tensor *shrink = shrink_for(g, joint_squares(g, t, divisor, keel_constant(g, 1)));
    return scale_within(g, joint_squares(g, t, divisor, shrink), shrink, most);
}

static const struct method *method_of(const keel_optimizer *o) {
    return o->method == KEEL_RMSPROP && o->centered ? &centered_rmsprop : &methods[o->method];
}

static update_arguments arguments_of(const keel_optimizer *o, const weight_rule *rule) {
    update_arguments a = {
        .rule = method_of(o)->rule,
        .rate_factor = (float)rule->rate_factor,
        .clip = (float)rule->most,
        .beta1 = (float)o->momentum,
        .rest1 = (float)(1 - o->momentum),
        .beta2 = (float)o->beta2,
        .rest2 = (float)(1 - o->beta2),
        .epsilon = (float)o->epsilon,
    };
    *(o->method == KEEL_ADAMW ? &a.shrink : &a.decay) = (float)rule->l2_decay;
    while (a.slot_count < MAX_SLOTS && method_of(o)->slots[a.slot_count]) a.slot_count++;
    return a;
}

static keel_tensor *slot_state(keel_graph *g, const trained_state *s, const keel_optimizer *o,
                               int slot) {
    const char *name = s->rule.slots[slot];
    if (!name) name = arena_format(&g->memory, "%s/%s", s->spec->name, method_of(o)->slots[slot]);
    return op_state(g, (state_spec){.name = name,
                                    .role = STATE_SLOT,
                                    .layout = s->spec->layout,
                                    .shape = s->spec->shape});
}

/* Does in the graph what the update kernel cannot, and all that comes before that. */
static void prepare_gradient(keel_graph *g, const trained_state *s, update_arguments *a,
                             keel_tensor **in) {
    keel_tensor *x = keel_multiply(g, own_gradient(g, s, in[UPDATE_DIVISOR]), in[UPDATE_SCALE]);
    keel_tensor *zero = keel_constant(g, 0), *pull = keel_constant(g, (float)s->rule.l1_decay);
    keel_tensor *unless_positive = op_if_less(g, in[UPDATE_WEIGHT], zero, op_negate(g, pull), zero);
    in[UPDATE_GRADIENT] =
        keel_add(g, x, op_if_less(g, zero, in[UPDATE_WEIGHT], pull, unless_positive));
    in[UPDATE_DIVISOR] = in[UPDATE_SCALE] = keel_constant(g, 1);
    a->clip = INFINITY;
}

/* `in` holds all inputs but the slots. */
static keel_tensor *update_weight(keel_graph *g, const trained_state *s, const keel_optimizer *o,
                                  keel_tensor **in) {
    const weight_rule *rule = &s->rule;
    update_arguments a = arguments_of(o, rule);
    if (rule->least != -rule->most || rule->own_norm > 0 || rule->l1_decay > 0)
        prepare_gradient(g, s, &a, in);
    for (int slot = 0; slot < a.slot_count; slot++)
        in[UPDATE_SLOTS + slot] = slot_state(g, s, o, slot);
    return op_update(g, a, in);
}

static placed_tensor joined(keel_graph *g, int64_t bytes) {
    keel_shape shape = KEEL_SHAPE(bytes / 4);
    keel_tensor *addend = op_placed(g, (place){.area = AREA_ADDEND}, shape);
    return (placed_tensor){keel_add(g, total_at(g, 0, shape), addend), {.area = AREA_TOTALS}};
}

keel_status update_graph_build(update_graph *u, const step_totals *t, int64_t shard_bytes,
                               const keel_optimizer *optimizer, keel_error *error) {
    keel_graph *g = u->graph = keel_graph_create();
    if (!g) return fail_memory(error);
    g->scope = (origin){"all layers", "gradient tree", PASS_UPDATE};
    u->joined = joined(g, t->bytes);
    u->joined_shards = joined(g, shard_bytes);

    g->scope.op = "update";
    keel_tensor *block = total_at(g, 0, KEEL_SHAPE(t->bytes / 4)), *one = keel_constant(g, 1);
    keel_tensor *divisor = loss_divisor(g, t), *samples = scalar_total(g, t, TOTAL_SAMPLES);
    keel_tensor *in[UPDATE_SLOTS + MAX_SLOTS] = {[UPDATE_CONTROL] = op_guard(g, block)};
    keel_tensor *scale =
        optimizer->clip_norm > 0 ? joint_scale(g, t, divisor, optimizer->clip_norm) : one;
    (void)LIST_PUSH(&g->memory, &u->updates, (placed_tensor){.tensor = in[UPDATE_CONTROL]});
    for (size_t i = 0; i < t->states.count; i++) {
        const trained_state *s = &t->states.items[i];
        bool is_weight = s->spec->role == STATE_WEIGHT;
        g->scope.layer = s->spec->name;
        in[UPDATE_WEIGHT] = op_state(g, *s->spec);
        in[UPDATE_GRADIENT] = total_of(g, s);
        in[UPDATE_DIVISOR] = is_weight ? divisor : samples;
        in[UPDATE_SCALE] = s->rule.in_joint_norm ? scale : one;
        in[UPDATE_PACE] = s->rule.pace ? op_state(g, (state_spec){.name = s->rule.pace,
                                                                  .role = STATE_SLOT,
                                                                  .shape = KEEL_SHAPE(1)})
                                       : one;
        update_arguments average = {
            .rule = RULE_AVERAGE, .beta1 = s->momentum, .rest1 = 1 - s->momentum};
        keel_tensor *updated =
            is_weight ? update_weight(g, s, optimizer, in) : op_update(g, average, in);
        (void)LIST_PUSH(&g->memory, &u->updates, (placed_tensor){.tensor = updated});
    }
    return keel_graph_check(g, error);
}
