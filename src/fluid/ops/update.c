/* The optimizers' ops. They add no nodes: each gives the executor the rule for one parameter. */
#include <float.h>
#include <math.h>

#include "fluid/builder_parts.h"
#include "fluid/ops/families.h"
#include "fluid/values.h"
#include "run/optimizer.h"

/* The slots that name a method's state, in the order of the update kernel's. */
static const struct state_slots {
    const char *slots[MAX_SLOTS], *powers[2];
} states[] = {
    [KEEL_MOMENTUM] = {.slots = {"Velocity"}},
    [KEEL_ADAM] = {{"Moment1", "Moment2"}, {"Beta1Pow", "Beta2Pow"}},
    [KEEL_ADAMAX] = {{"Moment", "InfNorm"}, {"Beta1Pow"}},
    [KEEL_ADAGRAD] = {.slots = {"Moment"}},
    [KEEL_RMSPROP] = {.slots = {"Moment", "MeanSquare", "MeanGrad"}},
};

/* Paddle holds its settings as floats, and takes 1 - beta of those. */
static double setting(builder *b, const char *name, double otherwise) {
    return (float)number_attribute(b, name, otherwise);
}

static keel_optimizer read_optimizer(builder *b) {
    keel_optimizer o = keel_optimizer_defaults((keel_method)variant_of(b));
    if (o.method == KEEL_MOMENTUM) {
        o.momentum = setting(b, "mu", o.momentum);
        if (flag_attribute(b, "use_nesterov", false)) o.method = KEEL_NESTEROV;
    } else if (o.method == KEEL_RMSPROP) {
        o.momentum = setting(b, "momentum", 0);
        o.beta2 = setting(b, "decay", 0.9);
        o.epsilon = setting(b, "epsilon", 1e-10);
        o.centered = flag_attribute(b, "centered", false);
    } else if (o.method == KEEL_ADAGRAD) {
        o.epsilon = setting(b, "epsilon", o.epsilon);
    } else if (o.method != KEEL_SGD) {
        o.momentum = setting(b, "beta1", o.momentum);
        o.beta2 = setting(b, "beta2", o.beta2);
        o.epsilon = setting(b, "epsilon", o.epsilon);
        (void)number_attribute(b, "min_row_size_to_use_multithread", 0);
    }
    o.clip_norm = setting(b, "clip_global_norm", 0);
    keel_error error;
    if (optimizer_check(&o, &error) != KEEL_OK) reject(b, "%s", error.message);
    return o;
}

static double amount(builder *b, const char *name, double otherwise) {
    double x = setting(b, name, otherwise);
    if (!(x >= 0 && x <= FLT_MAX)) reject(b, "%s is %g, and must be finite and 0 or more", name, x);
    return x;
}

static weight_rule read_rule(builder *b) {
    weight_rule rule = {.rate_factor = amount(b, "rate_factor", 1),
                        .l1_decay = amount(b, "l1_decay", 0),
                        .l2_decay = amount(b, "l2_decay", 0),
                        .least = setting(b, "clip_min", -INFINITY),
                        .most = setting(b, "clip_max", INFINITY),
                        .own_norm = amount(b, "clip_norm", 0)};
    if (!(rule.least <= rule.most)) reject(b, "clip_min must not be above clip_max");
    return rule;
}

/* Reading it first refuses a second update. */
static fluid_value *updated_once(builder *b, const char *slot) {
    return input(b, slot) ? updated_input(b, slot) : NULL;
}

static const char *state_name(builder *b, const char *slot, keel_shape shape) {
    fluid_value *v = updated_once(b, slot);
    if (!v || (v->dtype == KEEL_FLOAT32 && shape_equal(v->shape, shape))) return v ? v->name : NULL;
    return reject(b, "%s (%s) must be a persistable float32 variable of the shape %s", slot,
                  v->name, show_shape(shape).text);
}

static bool same_method(const keel_optimizer *a, const keel_optimizer *b) {
    return a->method == b->method && a->momentum == b->momentum && a->beta2 == b->beta2 &&
           a->epsilon == b->epsilon && a->centered == b->centered;
}

/* What the ops of one update have in common. */
static void join_update(builder *b, planned_update *u, keel_optimizer optimizer) {
    fluid_value *loss = input(b, "Loss"), *rate = input(b, "LearningRate");
    if (!move_to_device(b, loss)) return;
    if (shape_elements(loss->shape) != 1)
        reject(b, "the loss %s is %s, and must be one number", loss->name,
               show_shape(loss->shape).text);
    if (rate->stage > STAGE_BEFORE || shape_elements(open_shape(rate)) != 1)
        reject(b, "the learning rate %s must be one number that does not depend on the network",
               rate->name);
    if (!u->rate) {
        *u = (planned_update){.loss = loss->tensor, .rate = rate, .optimizer = optimizer};
        need_on_host(b, rate);
    }
    if (u->loss != loss->tensor || u->rate != rate || !same_method(&u->optimizer, &optimizer))
        reject(b, "a program can have only one loss, one optimizer and one learning rate");
    if (u->optimizer.clip_norm == 0) u->optimizer.clip_norm = optimizer.clip_norm;
    if (optimizer.clip_norm != 0 && optimizer.clip_norm != u->optimizer.clip_norm)
        reject(b, "a program can have only one clip_global_norm");
}

static void build_update(builder *b) {
    planned_update *u = &b->plan->update;
    const struct state_slots *state = &states[variant_of(b)];
    keel_optimizer optimizer = read_optimizer(b);
    weight_rule rule = read_rule(b);
    fluid_value *parameter = updated_once(b, "Param");
    keel_tensor *weight = stored_tensor(b, parameter, STATE_WEIGHT);
    if (weight && weight->node->state->role != STATE_WEIGHT)
        reject(b, "%s is a running statistic or an optimizer's state, so it cannot be trained",
               parameter->name);
    join_update(b, u, optimizer);
    if (has_failed(b)) return;
    rule.weight = parameter->name;
    rule.in_joint_norm = optimizer.clip_norm > 0;
    for (size_t i = 0; i < MAX_SLOTS && state->slots[i]; i++) {
        bool is_unused = i == 2 && !optimizer.centered;
        if (is_unused)
            (void)optional_input(b, state->slots[i]);
        else
            rule.slots[i] = state_name(b, state->slots[i], parameter->shape);
    }
    beta_powers powers = {{NULL}};
    for (size_t i = 0; i < COUNT(powers.names) && state->powers[i]; i++)
        powers.names[i] = state_name(b, state->powers[i], KEEL_SHAPE(1));
    (void)LIST_PUSH(memory_of(b), &u->rules, rule);
    (void)LIST_PUSH(memory_of(b), &u->powers, powers);
    run_as_training(b);
}

const fluid_op update_ops[] = {
    {"sgd", build_update, KEEL_SGD},
    {"momentum", build_update, KEEL_MOMENTUM},
    {"adam", build_update, KEEL_ADAM},
    {"adamax", build_update, KEEL_ADAMAX},
    {"rmsprop", build_update, KEEL_RMSPROP},
    {"adagrad", build_update, KEEL_ADAGRAD},
    {0},
};
