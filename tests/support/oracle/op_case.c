#include "support/oracle/op_case.h"

#include <math.h>
#include <string.h>

#include "graph/shape.h"
#include "support/targets.h"
#include "support/testing.h"

/* The optimizer writes zero for anything smaller. */
#define SMALLEST_GRADIENT 1e-30

/* A tensor that the engine gives, and what it should hold. */
typedef struct expectation {
    const char *name;
    size_t count;
    estimate *wanted;
    float *got, *got_on_ref;
} expectation;

/* The expectations after these three are named for tensors in the store. */
enum { EVALUATED, TRAINED, LOSS, FIRST_STORED };

typedef struct trial {
    const op_case *row;
    twin_graph twins;
    twin result, loss;
    real mean_loss;
    expectation expected[FIRST_STORED + MAX_VARIABLES];
    size_t expected_count;
} trial;

const char *shape_text(arena *a, keel_shape shape, const char *range) {
    const char *text = shape.rank ? "" : "scalar";
    for (int i = 0; i < shape.rank; i++) {
        long long size = shape.dim[i];
        const char *before = i ? "x" : "";
        text = size == KEEL_BATCH ? arena_format(a, "%s%sN", text, before)
                                  : arena_format(a, size < 0 ? "%s%s%lldN" : "%s%s%lld", text,
                                                 before, size < 0 ? -size : size);
    }
    return arena_format(a, "%s%s%s", text, *range ? " " : "", range);
}

/* ---- The oracle's side ---- */

/* Weighs each element of the result differently, so that no mix-up of gradients can cancel. */
static void add_loss(trial *c) {
    twin_graph *t = &c->twins;
    t->operands[1] =
        twin_operand(t, "probe", shape_text(&t->passing, keel_shape_of(c->result.tensor), ""));
    c->loss = twin_multiply(t, &(op_step){0}, c->result);
    ASSERT_OK(keel_graph_check(t->g, &last_error));
    c->mean_loss = real_mean(c->loss.at, c->loss.count);
}

static void build(trial *c, bool training) {
    twin_graph *t = &c->twins;
    twin_graph_begin_pass(t, training);
    for (size_t i = 0; i < CASE_OPERANDS && c->row->operands[i]; i++) {
        t->operands[i] = twin_operand(t, arena_format(&t->passing, "x%zu", i), c->row->operands[i]);
        t->operand_count++;
    }
    c->result = t->operands[0];
    for (size_t i = 0; i < MAX_STEPS && c->row->steps[i].op && c->result.tensor; i++) {
        t->layer = arena_format(&t->passing, "layer%zu", i);
        c->result = c->row->steps[i].op(t, &c->row->steps[i], c->result);
    }
    if (training) add_loss(c);
}

static void check_refusal(const trial *c) {
    keel_status status = keel_graph_check(c->twins.g, &last_error);
    if (c->result.tensor || status != KEEL_EINPUT || !strstr(last_error.message, c->row->error))
        FAIL_TEST("%s: wanted a refusal with \"%s\", got status %d: %s", c->row->name,
                  c->row->error, status, status == KEEL_OK ? "" : last_error.message);
}

static void check_shape(trial *c) {
    if (keel_graph_check(c->twins.g, &last_error) != KEEL_OK)
        FAIL_TEST("%s: %s", c->row->name, last_error.message);
    arena *a = &c->twins.passing;
    keel_shape shape = keel_shape_of(c->result.tensor);
    const char *got = shape_text(a, shape, ""), *oracle = shape_text(a, c->result.shape, "");
    if (c->row->out && strcmp(got, c->row->out) != 0)
        FAIL_TEST("%s: the shape is %s, not %s", c->row->name, got, c->row->out);
    if (strcmp(shape_text(a, with_samples(shape, c->twins.samples), ""), oracle) != 0)
        FAIL_TEST("%s: the shape is %s, and the oracle's %s", c->row->name, got, oracle);
}

static void expect(trial *c, const char *name, const real *at, size_t count,
                   estimate (*read)(real)) {
    arena *a = &c->twins.lasting;
    expectation e = {name, count, ARENA_NEW(a, estimate, count), ARENA_NEW(a, float, count),
                     ARENA_NEW(a, float, count)};
    if (a->failed) FAIL_TEST("no memory for the oracle");
    for (size_t i = 0; i < count; i++) e.wanted[i] = read(at[i]);
    c->expected[c->expected_count++] = e;
}

static estimate stored_gradient(real x) {
    estimate gradient = real_gradient(x);
    if (gradient.value != 0) gradient.error += SMALLEST_GRADIENT;
    return gradient;
}

/* The slope of the loss as the variable moves along a random direction, found both ways. Steps
 * are relative, which keeps the operand of a root or a logarithm positive. */
static void check_finite_differences(trial *c, variable *v, const estimate *gradient) {
    const double step = 1e-7;
    size_t count = v->leaves.count;
    double *start = v->values, *moved = ARENA_NEW(&c->twins.lasting, double, count);
    float *direction = ARENA_NEW(&c->twins.lasting, float, count);
    roll_floats(&c->twins.dice, direction, count, -1, 1);

    double analytic = 0, magnitudes = 0, numeric = 0;
    for (size_t i = 0; i < count; i++) {
        analytic += gradient[i].value * start[i] * direction[i];
        magnitudes += fabs(gradient[i].value * start[i] * direction[i]);
    }
    v->values = moved;
    for (int side = -1; side <= 1; side += 2) {
        for (size_t i = 0; i < count; i++) moved[i] = start[i] * (1 + side * step * direction[i]);
        build(c, true);
        numeric += side * real_value(c->mean_loss).value / (2 * step);
    }
    v->values = start;
    /* A double's rounding noise is 2^-29 of a float's. */
    double noise = real_value(c->mean_loss).error * 0x1p-29 / step;
    if (!(fabs(numeric - analytic) <= 1e-6 * magnitudes + noise))
        FAIL_TEST("%s: along %s the oracle's slope is %.12g, but finite differences give %.12g",
                  c->row->name, v->name, analytic, numeric);
}

static void expect_a_step(trial *c) {
    twin_graph *t = &c->twins;
    build(c, true);
    /* The engine differentiates a sum, in which a result with no batch axis counts for each sample.
     */
    bool has_batch = shape_batch_axis(keel_shape_of(c->loss.tensor)) >= 0;
    tape_differentiate(c->mean_loss, (double)c->loss.count * (double)(has_batch ? 1 : t->samples));
    expect(c, "the result in training", c->result.at, c->result.count, real_value);
    expect(c, "the loss", &c->mean_loss, 1, real_value);

    const estimate *gradients[MAX_VARIABLES] = {0};
    for (size_t i = 0; i < t->variable_count; i++) {
        const variable *v = &t->variables[i];
        if (v->kind == VARIABLE_STATISTIC)
            expect(c, v->name, v->after_step, v->leaves.count, real_value);
        if (v->kind != VARIABLE_PARAMETER) continue;
        /* After one step of momentum, the velocity is the gradient. */
        expect(c, arena_format(&t->lasting, "%s/velocity", v->name), v->leaves.at, v->leaves.count,
               stored_gradient);
        gradients[i] = c->expected[c->expected_count - 1].wanted;
    }
    for (size_t i = 0; i < t->variable_count && !c->row->at_kinks && !t->bf16; i++)
        if (gradients[i]) check_finite_differences(c, &t->variables[i], gradients[i]);
}

/* ---- The engine's side ---- */

static void check_call(const trial *c, const target *on, keel_status status) {
    if (status != KEEL_OK) FAIL_TEST("%s, on %s: %s", c->row->name, on->name, last_error.message);
}

static keel_feed encode(arena *a, const variable *v) {
    size_t count = v->leaves.count, size = v->type == KEEL_U8 ? 1 : 4;
    void *data = arena_array(a, count, size);
    for (size_t i = 0; i < count; i++) {
        if (v->type == KEEL_F32) ((float *)data)[i] = (float)v->values[i];
        if (v->type == KEEL_I32) ((int32_t *)data)[i] = (int32_t)v->values[i];
        if (v->type == KEEL_U8) ((uint8_t *)data)[i] = (uint8_t)v->values[i];
    }
    return (keel_feed){v->leaves.tensor, data, count * size};
}

/* Puts state in the store and inputs in `feeds`, and returns how many of those there are. */
static size_t give_variables(trial *c, const target *on, keel_store *store, keel_feed *feeds) {
    size_t fed = 0;
    for (size_t i = 0; i < c->twins.variable_count; i++) {
        const variable *v = &c->twins.variables[i];
        keel_feed feed = encode(&c->twins.passing, v);
        if (v->kind == VARIABLE_INPUT) feeds[fed++] = feed;
        if (v->kind == VARIABLE_PARAMETER || v->kind == VARIABLE_STATISTIC)
            check_call(c, on,
                       keel_store_set(store, v->name, feed.data, v->leaves.count, &last_error));
    }
    return fed;
}

static void run_engine(trial *c, const target *on) {
    keel_store *store = target_store(on, 0);
    keel_run_options options = {.loss = c->loss.tensor,
                                .optimizer = keel_optimizer_defaults(KEEL_MOMENTUM),
                                .group = c->twins.samples};
    keel_run *run = target_run_in(c->row->bf16 ? PRECISION_BF16 : PRECISION_FP32, on, store,
                                  c->twins.g, options);
    keel_feed feeds[MAX_VARIABLES];
    expectation *e = c->expected;
    keel_fetch fetch = {c->result.tensor, e[EVALUATED].got, c->result.count * sizeof(float)};
    keel_batch batch = {c->twins.samples, feeds, give_variables(c, on, store, feeds), &fetch, 1};

    check_call(c, on, keel_run_evaluate(run, batch, &last_error));
    fetch.data = e[TRAINED].got;
    if (options.loss) check_call(c, on, keel_run_train(run, batch, 0, e[LOSS].got, &last_error));
    for (size_t i = FIRST_STORED; i < c->expected_count; i++)
        check_call(c, on, keel_store_get(store, e[i].name, e[i].got, e[i].count, &last_error));
    keel_run_destroy(run);
    keel_store_destroy(store);
}

/* The error as a share of what is allowed. */
static double excess(float got, estimate wanted) {
    if (got == wanted.value || (isnan(got) && isnan(wanted.value))) return 0;
    double share = fabs(got - wanted.value) / wanted.error;
    return isnan(share) ? INFINITY : share;
}

static void check_values(const char *what, const target *on, const expectation *e) {
    size_t worst = 0, wrong = 0;
    for (size_t i = 0; i < e->count; i++) {
        double share = excess(e->got[i], e->wanted[i]);
        if (share > 1 && (wrong++ == 0 || share > excess(e->got[worst], e->wanted[worst])))
            worst = i;
    }
    if (wrong)
        FAIL_TEST("%s, on %s: %zu of %zu are wrong; the worst, element %zu, is %.9g and should be "
                  "%.9g within %.3g",
                  what, on->name, wrong, e->count, worst, (double)e->got[worst],
                  e->wanted[worst].value, e->wanted[worst].error);
}

static void check_target(trial *c, const target *on) {
    run_engine(c, on);
    for (expectation *e = c->expected; e < c->expected + c->expected_count; e++) {
        const char *what = arena_format(&c->twins.passing, "%s: %s", c->row->name, e->name);
        check_values(what, on, e);
        check_like_ref(what, on, e->got, e->got_on_ref, e->count);
        memset(e->got, 0x7f, e->count * sizeof(float)); /* the next target must write its own */
    }
}

void check_case(const op_case *row) {
    trial c = {
        .row = row, .twins.samples = row->samples ? row->samples : 1, .twins.bf16 = row->bf16};
    for (const char *letter = row->name; *letter; letter++)
        c.twins.dice.state = c.twins.dice.state * 131 + (unsigned char)*letter;
    build(&c, false);
    if (row->error) {
        check_refusal(&c);
    } else {
        check_shape(&c);
        expect(&c, "the result in evaluation", c.result.at, c.result.count, real_value);
        if (!row->forward_only) expect_a_step(&c);
        EACH_TARGET(on) check_target(&c, on);
        if (row->bf16) check_target(&c, &emulated_pairs_target);
    }
    twin_graph_free(&c.twins);
}

void check_cases(const op_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) check_case(&cases[i]);
}
