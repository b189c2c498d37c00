/* Each optimizer against Fluid's formulas in double precision. The gradients are fed in, so nothing
 * but the update is under test. */
#include <math.h>
#include <stdio.h>

#include "support/dice.h"
#include "support/oracle/real.h"
#include "support/rig.h"
#include "support/testing.h"

enum { STEPS = 5, SLOTS = 3, WEIGHTS = 600 };

/* Together they hold all WEIGHTS. */
static const struct {
    const char *name;
    size_t count;
} parameters[] = {{"a.weight", 530}, {"a.bias", 17}, {"ab.weight", 1}, {"b.c.weight", 52}};

static const char *const slot_names[][SLOTS] = {
    [KEEL_SGD] = {0},
    [KEEL_MOMENTUM] = {"velocity"},
    [KEEL_NESTEROV] = {"velocity"},
    [KEEL_ADAM] = {"moment1", "moment2"},
    [KEEL_ADAMW] = {"moment1", "moment2"},
    [KEEL_ADAMAX] = {"moment", "inf_norm"},
    [KEEL_RMSPROP] = {"momentum", "mean_square", "mean_grad"},
    [KEEL_ADAGRAD] = {"moment"},
};

typedef struct update_case {
    const char *name;
    keel_optimizer o;
    double scale;                     /* of the gradients; default 1 */
    keel_rate_factor rate_factors[3]; /* as given */
    double lost[COUNT(parameters)];   /* 1 less the factor that each parameter should get */
} update_case;

#define ADAM_USUAL .momentum = 0.9, .beta2 = 0.999, .epsilon = 1e-8
/* An epsilon the size of the gradients shows where in the formula it is. */
#define UNUSUAL .momentum = 0.6, .beta2 = 0.8, .epsilon = 0.1

static const update_case cases[] = {
    {"sgd", .o = {.method = KEEL_SGD}},
    {"momentum", .o = {KEEL_MOMENTUM, .momentum = 0.9}},
    {"momentum of zero", .o = {KEEL_MOMENTUM, .momentum = 0}},
    {"nesterov", .o = {KEEL_NESTEROV, .momentum = 0.8}},
    {"adam", .o = {KEEL_ADAM, ADAM_USUAL}},
    {"adam, unusual", .o = {KEEL_ADAM, UNUSUAL}},
    {"adam, small gradients", {KEEL_ADAM, ADAM_USUAL}, .scale = 1e-7},
    {"adamw", .o = {KEEL_ADAMW, UNUSUAL, .weight_decay = 0.3}},
    {"adamax", .o = {KEEL_ADAMAX, ADAM_USUAL}},
    {"adamax, unusual", .o = {KEEL_ADAMAX, UNUSUAL}},
    {"rmsprop", .o = {KEEL_RMSPROP, .beta2 = 0.95, .epsilon = 1e-6}},
    {"rmsprop with momentum", .o = {KEEL_RMSPROP, UNUSUAL}},
    {"rmsprop, centred", .o = {KEEL_RMSPROP, UNUSUAL, .centered = true}},
    {"adagrad", .o = {KEEL_ADAGRAD, .epsilon = 0.1}},

    {"sgd with decay", .o = {KEEL_SGD, .weight_decay = 0.1}},
    {"nesterov with decay", .o = {KEEL_NESTEROV, UNUSUAL, .weight_decay = 0.1}},
    {"adam with decay", .o = {KEEL_ADAM, UNUSUAL, .weight_decay = 0.3}},
    {"adamax with decay", .o = {KEEL_ADAMAX, UNUSUAL, .weight_decay = 0.3}},
    {"rmsprop with decay", .o = {KEEL_RMSPROP, UNUSUAL, .weight_decay = 0.3}},

    {"clipped by value", .o = {KEEL_MOMENTUM, UNUSUAL, .clip_value = 0.4}},
    {"clipped by norm", .o = {KEEL_MOMENTUM, UNUSUAL, .clip_norm = 2}},
    {"a norm within its limit", .o = {KEEL_MOMENTUM, UNUSUAL, .clip_norm = 100}},
    {"a very large norm", {KEEL_SGD, .clip_norm = 2}, .scale = 1e17},
    {"a norm whose square overflows", {KEEL_SGD, .clip_norm = 2}, .scale = 1e25},
    {"a norm near the largest float", {KEEL_SGD, .clip_norm = 100}, .scale = 1e37},
    {"a very large norm within its limit", {KEEL_SGD, .clip_norm = 1e30}, .scale = 1e17},
    {"by value, by norm, then decay",
     .o = {KEEL_ADAM, UNUSUAL, .weight_decay = 0.3, .clip_value = 0.4, .clip_norm = 3}},

    {"a factor for a layer",
     {KEEL_MOMENTUM, UNUSUAL, .weight_decay = 0.1},
     .rate_factors = {{"a", 0.25}},
     .lost = {0.75, 0.75, 0, 0}},
    {"the longest match wins",
     {KEEL_ADAMW, UNUSUAL, .weight_decay = 0.3},
     .rate_factors = {{"a.bias", 2}, {"a", 0.5}, {"b", 0.25}},
     .lost = {0.5, -1, 0, 0.75}},
    {"the longest match wins in any order",
     {KEEL_RMSPROP, UNUSUAL},
     .rate_factors = {{"b", 0}, {"b.c", 0.5}},
     .lost = {0, 0, 0, 0.5}},
    {"what is frozen neither decays nor counts in the norm",
     {KEEL_ADAM, UNUSUAL, .weight_decay = 0.3, .clip_norm = 1},
     .rate_factors = {{"a.weight", 0}},
     .lost = {1, 0, 0, 0}},
};

/* ---- The formulas ---- */

typedef struct cell {
    real weight, slots[SLOTS];
} cell;

/* A setting, which the engine rounds to binary32. */
static real setting(double value) {
    return real_blur(real_exact(value), 1);
}

static real scaled(double by, real x) {
    return real_multiply(setting(by), x);
}

static real decayed(double keep, real memory, real news) {
    real kept = scaled(keep, memory);
    return real_add(kept, scaled(1 - keep, news));
}

static real larger(real a, real b) {
    return real_extreme((real[]){a, b}, 2, 1);
}

static real adam_move(const keel_optimizer *o, real *slots, real g, double rate, int t) {
    slots[0] = decayed(o->momentum, slots[0], g);
    rate /= 1 - pow(o->momentum, t);
    if (o->method == KEEL_ADAMAX) {
        real size = larger(g, real_subtract(real_exact(0), g));
        slots[1] = larger(size, real_add(scaled(o->beta2, slots[1]), setting(o->epsilon)));
        return scaled(rate, real_divide(slots[0], slots[1]));
    }
    slots[1] = decayed(o->beta2, slots[1], real_multiply(g, g));
    real divisor = real_add(real_sqrt(slots[1]), setting(o->epsilon));
    return scaled(rate * sqrt(1 - pow(o->beta2, t)), real_divide(slots[0], divisor));
}

static real rmsprop_move(const keel_optimizer *o, real *slots, real g, double rate) {
    real spread = slots[1] = decayed(o->beta2, slots[1], real_multiply(g, g));
    if (o->centered) {
        slots[2] = decayed(o->beta2, slots[2], g);
        spread = real_subtract(spread, real_multiply(slots[2], slots[2]));
    }
    real push = scaled(rate, real_divide(g, real_sqrt(real_add(spread, setting(o->epsilon)))));
    return slots[0] = real_add(scaled(o->momentum, slots[0]), push);
}

static real move(const keel_optimizer *o, real *slots, real g, double rate, int t) {
    switch (o->method) {
    case KEEL_SGD: return scaled(rate, g);
    case KEEL_MOMENTUM:
    case KEEL_NESTEROV:
        slots[0] = real_add(scaled(o->momentum, slots[0]), g);
        if (o->method == KEEL_MOMENTUM) return scaled(rate, slots[0]);
        return scaled(rate, real_add(g, scaled(o->momentum, slots[0])));
    case KEEL_ADAGRAD:
        slots[0] = real_add(slots[0], real_multiply(g, g));
        return scaled(rate, real_divide(g, real_add(real_sqrt(slots[0]), setting(o->epsilon))));
    case KEEL_RMSPROP: return rmsprop_move(o, slots, g, rate);
    default: return adam_move(o, slots, g, rate, t);
    }
}

static void update(const keel_optimizer *o, cell *c, real g, double rate, int t) {
    if (o->method == KEEL_ADAMW) {
        c->weight = scaled(1 - rate * o->weight_decay, c->weight);
    } else {
        g = real_add(g, scaled(o->weight_decay, c->weight));
    }
    c->weight = real_subtract(c->weight, move(o, c->slots, g, rate, t));
}

static void clip(const keel_optimizer *o, const float *fed, const double *factors, real *g) {
    double limit = o->clip_value > 0 ? (float)o->clip_value : INFINITY;
    for (size_t i = 0; i < WEIGHTS; i++)
        g[i] = real_exact(factors[i] == 0 ? 0 : fmin(fmax(fed[i], -limit), limit));
    real norm = real_sqrt(real_dot(g, g, WEIGHTS));
    if (o->clip_norm == 0 || real_value(norm).value <= o->clip_norm) return;
    for (size_t i = 0; i < WEIGHTS; i++) g[i] = scaled(o->clip_norm, real_divide(g[i], norm));
}

/* ---- The comparison ---- */

typedef struct history {
    float start[WEIGHTS], gradients[STEPS][WEIGHTS];
    cell after[STEPS][WEIGHTS];
} history;

static double rate_at(int step) {
    return 0.3 / (step + 1);
}

static void work_out(const update_case *c, history *h) {
    dice d = {1};
    double factors[WEIGHTS], scale = c->scale > 0 ? c->scale : 1;
    for (size_t p = 0, i = 0; p < COUNT(parameters); p++)
        for (size_t k = 0; k < parameters[p].count; k++) factors[i++] = 1 - c->lost[p];
    roll_floats(&d, h->start, WEIGHTS, -1, 1);
    tape_clear();
    real zero = real_exact(0), g[WEIGHTS];
    for (int step = 0; step < STEPS; step++) {
        roll_floats(&d, h->gradients[step], WEIGHTS, -scale, scale);
        h->gradients[step][WEIGHTS - 1] = 0; /* a weight that nothing ever pulls on */
        clip(&c->o, h->gradients[step], factors, g);
        for (size_t i = 0; i < WEIGHTS; i++) {
            cell *now = &h->after[step][i];
            *now =
                step ? h->after[step - 1][i] : (cell){real_exact(h->start[i]), {zero, zero, zero}};
            if (factors[i] > 0) update(&c->o, now, g[i], rate_at(step) * factors[i], step + 1);
        }
    }
}

static rig start_engine(const update_case *c, const target *t, const float *start) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, WEIGHTS));
    keel_tensor *parts[COUNT(parameters)];
    for (size_t p = 0; p < COUNT(parameters); p++)
        parts[p] = keel_parameter(r.g, parameters[p].name, KEEL_SHAPE((int64_t)parameters[p].count),
                                  (keel_init){0});
    keel_tensor *products = keel_multiply(r.g, r.x, keel_concat(r.g, parts, COUNT(parts), 0));
    r.loss = keel_reduce(r.g, products, KEEL_SUM, (int[]){1}, 1);
    keel_run_options options = {.optimizer = c->o, .rate_factors = c->rate_factors};
    for (size_t i = 0; i < COUNT(c->rate_factors); i++)
        options.rate_factor_count += c->rate_factors[i].name != NULL;
    rig_start(&r, t, options);
    for (size_t p = 0; p < COUNT(parameters); start += parameters[p++].count)
        ASSERT_OK(
            keel_store_set(r.store, parameters[p].name, start, parameters[p].count, &last_error));
    return r;
}

/* Slot -1 is the weight itself. */
static void check_tensor(const update_case *c, const rig *r, size_t p, int slot,
                         const cell *cells) {
    char name[64], what[160];
    (void)snprintf(name, sizeof(name), "%s%s%s", parameters[p].name, slot < 0 ? "" : "/",
                   slot < 0 ? "" : slot_names[c->o.method][slot]);
    (void)snprintf(what, sizeof(what), "%s: %s", c->name, name);
    const float *got = rig_state(r, name);
    for (size_t i = 0; i < parameters[p].count; i++) {
        estimate wanted = real_value(slot < 0 ? cells[i].weight : cells[i].slots[slot]);
        check_near(what, i, got[i], wanted.value, wanted.error);
    }
}

static void check_state(const update_case *c, const rig *r, const cell *cells) {
    int slots = c->o.centered ? SLOTS : SLOTS - 1;
    for (size_t p = 0; p < COUNT(parameters); cells += parameters[p++].count) {
        check_tensor(c, r, p, -1, cells);
        for (int slot = 0; slot < slots && slot_names[c->o.method][slot] && c->lost[p] < 1; slot++)
            check_tensor(c, r, p, slot, cells);
    }
}

static void test_formulas(void **state) {
    (void)state;
    static history h;
    for (const update_case *c = cases; c < cases + COUNT(cases); c++) {
        work_out(c, &h);
        uint64_t on_ref = 0;
        EACH_TARGET(t) {
            rig r = start_engine(c, t, h.start);
            for (int step = 0; step < STEPS; step++) {
                ASSERT_OK(rig_train(&r, 1, h.gradients[step], rate_at(step), NULL));
                if (!on_ref) check_state(c, &r, h.after[step]);
            }
            if (!on_ref) on_ref = rig_fingerprint(&r);
            if (rig_fingerprint(&r) != on_ref)
                FAIL_TEST("%s: %s differs from ref", c->name, t->name);
            rig_free(&r);
        }
    }
}

static void test_defaults_are_fluids(void **state) {
    (void)state;
    for (keel_method method = KEEL_SGD; method <= KEEL_RMSPROP; method++) {
        keel_optimizer o = keel_optimizer_defaults(method);
        assert_int_equal(o.method, method);
        assert_true(o.clip_value == 0 && o.clip_norm == 0 && !o.centered);
        assert_true(o.weight_decay == 0 || method == KEEL_ADAMW);
        if (method == KEEL_RMSPROP)
            assert_true(o.momentum == 0 && o.beta2 == 0.95 && o.epsilon == 1e-6);
        if (method >= KEEL_ADAM && method <= KEEL_ADAMAX)
            assert_true(o.momentum == 0.9 && o.beta2 == 0.999 && o.epsilon == 1e-8);
    }
}

/* Left alone, a decaying slot would spend many slow steps among the subnormals. */
static void test_slots_decay_to_zero(void **state) {
    (void)state;
    for (keel_method method = KEEL_MOMENTUM; method <= KEEL_RMSPROP; method++) {
        rig r = gradient_rig(1);
        rig_start(&r, &usual_target, (keel_run_options){.optimizer = {method, UNUSUAL}});
        char name[32];
        (void)snprintf(name, sizeof(name), "w/%s", slot_names[method][0]);
        for (int step = 0; step < 200; step++) {
            ASSERT_OK(rig_train(&r, 1, &(float){step == 0}, 0.1, NULL));
            assert_int_not_equal(fpclassify(*rig_state(&r, name)), FP_SUBNORMAL);
        }
        assert_true(*rig_state(&r, name) == 0);
        rig_free(&r);
    }
}

static void test_a_frozen_norm_uses_and_keeps_its_statistics(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
    keel_tensor *w = keel_parameter(r.g, "w", KEEL_SHAPE(1), (keel_init){KEEL_CONSTANT, 1});
    keel_norm_options norm = {.epsilon = 1};
    r.y = r.loss = keel_batch_norm(r.g, "norm", keel_multiply(r.g, r.x, w), norm);
    keel_run_options options = training_by(KEEL_SGD, 0);
    options.rate_factors = &(keel_rate_factor){"norm", 0};
    options.rate_factor_count = 1;
    rig_start(&r, &usual_target, options);
    rig_fill(&r, "norm.running_mean", 2);
    rig_fill(&r, "norm.running_var", 15);

    float y[2];
    ASSERT_OK(rig_train(&r, 2, (float[]){6, 18}, 1, y));
    check_same_bits("(x - 2) / 4", &usual_target, y, (float[]){1, 4}, 2);
    /* The gradient passes through to what comes before: it is the mean of x / 4. */
    assert_true(*rig_state(&r, "w") == 1 - 3);
    assert_true(*rig_state(&r, "norm.weight") == 1);
    assert_true(*rig_state(&r, "norm.bias") == 0);
    assert_true(*rig_state(&r, "norm.running_mean") == 2);
    assert_true(*rig_state(&r, "norm.running_var") == 15);
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formulas),
        cmocka_unit_test(test_defaults_are_fluids),
        cmocka_unit_test(test_slots_decay_to_zero),
        cmocka_unit_test(test_a_frozen_norm_uses_and_keeps_its_statistics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
