/* Scopes and runs, through the public API. The ops themselves are tested from Python. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "programs.h"
#include "support/targets.h"

enum { SAMPLES = 6, WIDTH = 3 };

/* clang-format off */
#define ADAM_VARS(p, shape)                                                                        \
    STORED(p, shape) "," STORED(p "_m", shape) "," STORED(p "_v", shape) ","                       \
    STORED(p "_b1", "[1]") "," STORED(p "_b2", "[1]")
#define ADAM_START(p, shape)                                                                       \
    OP("uniform_random", "", SLOT("Out", p), "'shape': " shape) ","                                \
    FILL(p "_m", shape, "0") "," FILL(p "_v", shape, "0") ","                                      \
    FILL(p "_b1", "[1]", "0.9") "," FILL(p "_b2", "[1]", "0.999")
#define ADAM(p)                                                                                    \
    OP("adam", SLOT("Param", p) "," SLOT("Loss", "loss") "," SLOT("LearningRate", "rate") ","      \
       SLOT("Moment1", p "_m") "," SLOT("Moment2", p "_v") ","                                     \
       SLOT("Beta1Pow", p "_b1") "," SLOT("Beta2Pow", p "_b2"), "", "")

/* An embedding, a matrix and a mean square. The rate is 0.01 times the number of the step. */
static const char variables[] =
    "{'name': 'ids', 'dtype': 'int64', 'shape': [-1, 1]}, {'name': 'x', 'shape': [-1, 3]},"
    STORED("count", "[1]") "," ADAM_VARS("table", "[4, 3]") "," ADAM_VARS("w", "[3, 2]");
static const char startup[] =
    FILL("count", "[1]", "0") "," ADAM_START("table", "[4, 3]") "," ADAM_START("w", "[3, 2]");
#define FORWARD                                                                                    \
    OP("lookup_table", SLOT("W", "table") "," SLOT("Ids", "ids"), SLOT("Out", "rows"), "") ","     \
    BINARY("elementwise_add", "rows", "x", "sum") ","                                              \
    OP("mul", SLOT("X", "sum") "," SLOT("Y", "w"), SLOT("Out", "fc_0.tmp_0"),                      \
       "'origin': 'net.py:7'") ","                                                                 \
    UNARY("square", "fc_0.tmp_0", "squares", "") "," UNARY("mean", "squares", "loss", "")
#define RATE UNARY("increment", "count", "count", "") "," UNARY("scale", "count", "rate", "'scale': 0.01")
static const char training[] = FORWARD "," RATE "," ADAM("table") "," ADAM("w");
static const char training_w[] = FORWARD "," RATE "," ADAM("w");
static const char *const state[] = {
    "count", "table", "table_b1", "table_b2", "table_m", "table_v", "w", "w_b1", "w_b2", "w_m", "w_v"};
/* clang-format on */

typedef struct bench {
    keel_scope *scope;
    keel_scope_options options;
    int64_t samples, ids[SAMPLES];
    float x[SAMPLES * WIDTH];
    keel_array fetched;
} bench;

static keel_status run(bench *b, const char *ops, const char *fetch) {
    keel_program *p = program_of(variables, ops);
    keel_array feeds[] = {{"ids", KEEL_INT64, KEEL_SHAPE(b->samples, 1), .data = b->ids},
                          {"x", KEEL_FLOAT32, KEEL_SHAPE(b->samples, WIDTH), .data = b->x}};
    b->fetched = (keel_array){.name = fetch};
    keel_status status = keel_scope_run(b->scope, p, b->options, feeds, COUNT(feeds), &b->fetched,
                                        fetch != NULL, &last_error);
    keel_program_destroy(p);
    return status;
}

static bench started(void) {
    bench b = {.options.store.device = "cpu", .samples = SAMPLES, .ids = {3, 0, 3, 1, 3, 0}};
    for (size_t i = 0; i < COUNT(b.x); i++) b.x[i] = (float)(i * 7 % 11) / 8 - 0.5F;
    ASSERT_OK(keel_scope_create(&b.scope, &last_error));
    ASSERT_OK(run(&b, startup, NULL));
    return b;
}

typedef struct snapshot {
    float values[COUNT(state)][12];
} snapshot;

static snapshot snapshot_of(const bench *b) {
    snapshot s = {0};
    for (size_t i = 0; i < COUNT(state); i++) {
        keel_array a;
        ASSERT_OK(keel_scope_get(b->scope, state[i], &a, &last_error));
        size_t count = (size_t)(a.shape.dim[0] * (a.shape.rank > 1 ? a.shape.dim[1] : 1));
        memcpy(s.values[i], a.data, count * sizeof(float));
    }
    return s;
}

static void check_holds(const bench *b, const snapshot *wanted) {
    snapshot found = snapshot_of(b);
    assert_memory_equal(&found, wanted, sizeof found);
}

static void train(bench *b, int steps) {
    for (int step = 0; step < steps; step++) ASSERT_OK(run(b, training, "loss"));
}

/* ---- What must change no bit ---- */

static void test_devices_and_places_change_no_weight(void **unused) {
    (void)unused;
    bench first = started();
    first.options.group = 2;
    train(&first, 3);
    snapshot wanted = snapshot_of(&first);
    keel_scope_destroy(first.scope);

    /* The variables follow the options from step to step. */
    const char *tested = getenv("KEEL_TEST_DEVICE");
    const keel_store_options steps[] = {
        {.device = "ref"}, {.device = tested ? tested : "cpu", .threads = 3}, {.device = "ref"}};
    bench b = started();
    for (size_t i = 0; i < COUNT(steps); i++) {
        b.options = (keel_scope_options){steps[i], .group = 2, .places = 4};
        train(&b, 1);
    }
    assert_int_equal(b.fetched.shape.dim[0], 4);
    check_holds(&b, &wanted);
    ASSERT_OK(run(&b, FORWARD, "squares"));
    assert_int_equal(b.fetched.shape.dim[0], SAMPLES);
    keel_scope_destroy(b.scope);
}

static void test_a_saved_scope_resumes(void **unused) {
    (void)unused;
    bench b = started(), other = started();
    const char *path = scratch_path("checkpoint");
    train(&b, 2);
    ASSERT_OK(keel_scope_save(b.scope, state, COUNT(state), path, &last_error));
    train(&b, 2);
    snapshot wanted = snapshot_of(&b);

    train(&other, 1);
    snapshot before = snapshot_of(&other);
    ASSERT_FAILS(keel_scope_load(other.scope, NULL, state, 2, path, &last_error), KEEL_EINPUT,
                 "holds more than the 2 variables");
    keel_program *wider = program_of(STORED("w", "[3, 5]"), "");
    ASSERT_FAILS(keel_scope_load(other.scope, wider, state, COUNT(state), path, &last_error),
                 KEEL_EINPUT, "w is [3,2] there, and the program declares [3,5]");
    keel_program_destroy(wider);
    check_holds(&other, &before);

    ASSERT_OK(keel_scope_load(other.scope, NULL, state, COUNT(state), path, &last_error));
    train(&other, 2);
    check_holds(&other, &wanted);
    keel_scope_destroy(b.scope);
    keel_scope_destroy(other.scope);
}

/* ---- Updates ---- */

/* Whatever the gradient, Adam's first step moves a weight by the rate. */
static void test_each_parameter_has_its_own_age(void **unused) {
    (void)unused;
    bench b = started();
    for (int step = 0; step < 4; step++) ASSERT_OK(run(&b, training_w, NULL));
    snapshot before = snapshot_of(&b);
    ASSERT_OK(run(&b, training, "w@GRAD"));
    double gradient = *(const float *)b.fetched.data;
    snapshot after = snapshot_of(&b);
    enum { TABLE = 1, W = 6, W_M = 9, W_V };
    check_near("the new", 0, fabsf(after.values[TABLE][0] - before.values[TABLE][0]), 0.05, 1e-6);
    double m = 0.9 * before.values[W_M][0] + 0.1 * gradient;
    double v = 0.999 * before.values[W_V][0] + 0.001 * gradient * gradient;
    double move = 0.05 * sqrt(1 - pow(0.999, 5)) / (1 - pow(0.9, 5)) * m / sqrt(v);
    check_near("the old", 0, before.values[W][0] - after.values[W][0], move, 2e-6);
    keel_scope_destroy(b.scope);
}

static void test_a_failed_step_is_named_and_changes_nothing(void **unused) {
    (void)unused;
    bench b = started();
    train(&b, 1);
    float large[] = {3e38F, 3e38F, 3e38F, 3e38F, 3e38F, 3e38F};
    ASSERT_OK(keel_scope_set(
        b.scope, (keel_array){"w", KEEL_FLOAT32, KEEL_SHAPE(3, 2), .data = large}, &last_error));
    snapshot before = snapshot_of(&b);
    b.x[0] = 100;
    ASSERT_FAILS(run(&b, training, NULL), KEEL_ENONFINITE, "step 2: layer fc_0 at net.py:7 (mul)");
    b.x[4] = NAN;
    ASSERT_FAILS(run(&b, training, NULL), KEEL_ENONFINITE, "\"x\" holds a NaN, for sample 1");
    b.ids[2] = 4;
    ASSERT_FAILS(run(&b, training, NULL), KEEL_EINPUT, "ids holds 4 in row 2, and 0 to 3");
    b.ids[2] = 0;
    b.options.store.memory = 1000;
    ASSERT_FAILS(run(&b, training, NULL), KEEL_EMEMORY, "this needs at least");
    check_holds(&b, &before);
    keel_scope_destroy(b.scope);
}

/* ---- Batches ---- */

static void test_a_literal_batch_size_needs_one_group(void **unused) {
    (void)unused;
    static const char literal[] = UNARY("reshape2", "x", "y", "'shape': [2, 9]");
    bench b = started();
    ASSERT_OK(run(&b, literal, "y"));
    assert_int_equal(b.fetched.shape.dim[1], 9);
    assert_memory_equal(b.fetched.data, b.x, sizeof b.x);
    b.options.group = 2;
    ASSERT_FAILS(run(&b, literal, "y"), KEEL_EINPUT,
                 "groups of 2, so the group must hold it all: y (reshape2)");
    b.samples = 2;
    ASSERT_FAILS(run(&b, literal, "y"), KEEL_EINPUT, "[2,3] cannot be reshaped to [2,9]");
    keel_scope_destroy(b.scope);
}

#define SHAPE_OF_X OP("shape", SLOT("Input", "x"), SLOT("Out", "size"), "")

static void test_shapes_follow_the_batch(void **unused) {
    (void)unused;
    static const char ones[] = SHAPE_OF_X
        "," OP("fill_constant", SLOT("ShapeTensor", "size"), SLOT("Out", "y"), "'value': 1");
    bench b = started();
    for (b.samples = 1; b.samples <= SAMPLES; b.samples++) {
        b.options.group = 0;
        ASSERT_OK(run(&b, SHAPE_OF_X "," UNARY("scale", "size", "y", "'scale': 2"), "y"));
        assert_int_equal(*(const int32_t *)b.fetched.data, 2 * b.samples);
        b.options.group = 2;
        ASSERT_OK(run(&b, ones, "y"));
        assert_int_equal(b.fetched.shape.dim[0], b.samples);
    }
    keel_scope_destroy(b.scope);
}

static void test_a_variable_may_change_its_shape(void **unused) {
    (void)unused;
    bench b = started();
    train(&b, 1);
    snapshot before = snapshot_of(&b);
    keel_array other = {"w", KEEL_FLOAT32, KEEL_SHAPE(2), .data = b.x};
    ASSERT_OK(keel_scope_set(b.scope, other, &last_error));
    ASSERT_FAILS(run(&b, training, NULL), KEEL_EINPUT,
                 "w is float32 [2] in the scope, and the program needs float32 [3,2]");
    other = (keel_array){"w", KEEL_FLOAT32, KEEL_SHAPE(3, 2), .data = before.values[6]};
    ASSERT_OK(keel_scope_set(b.scope, other, &last_error));
    ASSERT_OK(run(&b, FORWARD, "loss"));
    check_holds(&b, &before);
    keel_scope_destroy(b.scope);
}

/* ---- Mistakes ---- */

static void test_mistakes_are_named(void **unused) {
    (void)unused;
    static const struct {
        const char *ops, *fetch, *words;
    } cases[] = {
        {UNARY("lstm", "x", "y", ""), "y", "the op lstm is not supported"},
        {UNARY("relu", "x", "y", "'fuse_more': true"), "y",
         "the attribute fuse_more is not supported"},
        {BINARY("relu", "x", "x", "y"), "y", "the input Y is not supported"},
        {UNARY("mul", "x", "y", ""), "y", "the input Y is missing"},
        {BINARY("mul", "x", "table", "y"), "y",
         "the columns of [6,3] do not fit the rows of [4,3]"},
        {OP("reshape2", SLOT("X", "x"), SLOT("XShape", "y"), "'shape': [-1]"), "y",
         "the output XShape of reshape2"},
        {FORWARD "," OP("lamb", SLOT("Loss", "loss"), "", ""), NULL,
         "the op lamb is not supported"},
        {FORWARD, "lost", "the program has no variable \"lost\""},
        {training_w, "table@GRAD", "only a parameter that the program trains"},
        {FORWARD "," RATE "," ADAM("w") "," ADAM("w"), NULL, "reads w after its update"},
        {FORWARD "," RATE "," ADAM("w") "," UNARY("relu", "w", "y", ""), "y",
         "reads w after its update"},
        {FORWARD "," UNARY("assign", "loss", "rate", "") "," ADAM("w"), NULL,
         "does not depend on the network"},
        {UNARY("assign", "x", "loss", "") "," RATE "," ADAM("w"), NULL, "must be one number"},
    };
    bench b = started();
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(run(&b, cases[i].ops, cases[i].fetch), KEEL_EINPUT, cases[i].words);
    keel_scope_destroy(b.scope);

    ASSERT_OK(keel_scope_create(&b.scope, &last_error));
    ASSERT_FAILS(run(&b, FORWARD, "loss"), KEEL_EINPUT, "no variable \"table\": run the startup");
    keel_array ragged = {"r", KEEL_FLOAT32, KEEL_SHAPE(3), b.x, (int64_t[]){0, 4}, 2};
    ASSERT_FAILS(keel_scope_set(b.scope, ragged, &last_error), KEEL_EINPUT, "from 0 to its 3 rows");
    ASSERT_FAILS(keel_scope_run(b.scope, NULL, b.options, NULL, 0, NULL, 0, &last_error),
                 KEEL_EINPUT, "keel_scope_run was given NULL");
    keel_program *p;
    ASSERT_FAILS(keel_program_create("{", &p, &last_error), KEEL_EINPUT, "not JSON");
    keel_scope_destroy(b.scope);
}

static void check_inferred(const char *shape, const char *op, const char *words) {
    char vars[TEXT], *json;
    (void)snprintf(vars, sizeof vars, "{'name': 'x', 'shape': %s}, {'name': 'z', 'shape': [32, 3]}",
                   shape);
    keel_program *p = program_of(vars, op);
    keel_status status = keel_program_infer(p, &json, &last_error);
    const char *found = status == KEEL_OK ? json : last_error.message;
    if (!strstr(found, words)) FAIL_TEST("%s lacks %s", found, words);
    keel_free(json);
    keel_program_destroy(p);
}

static void test_open_sizes_are_inferred(void **unused) {
    (void)unused;
    check_inferred("[-1, 3, -1, 9]", UNARY("pool2d", "x", "y", "'ksize': [2, 2]"),
                   "[-1, 3, -1, 8]");
    check_inferred("[-1, 3, 4, 5]", UNARY("pool2d", "x", "y", "'ksize': [7, 7]"),
                   "the input [N,3,4,5]");
    check_inferred("[-1, 3]", BINARY("elementwise_add", "x", "z", "y"), "[32, 3]");
    check_inferred("[-1, 4]", BINARY("elementwise_add", "x", "z", "y"), "[N,4] does not broadcast");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_devices_and_places_change_no_weight),
        cmocka_unit_test(test_a_saved_scope_resumes),
        cmocka_unit_test(test_each_parameter_has_its_own_age),
        cmocka_unit_test(test_a_failed_step_is_named_and_changes_nothing),
        cmocka_unit_test(test_a_literal_batch_size_needs_one_group),
        cmocka_unit_test(test_shapes_follow_the_batch),
        cmocka_unit_test(test_a_variable_may_change_its_shape),
        cmocka_unit_test(test_mistakes_are_named),
        cmocka_unit_test(test_open_sizes_are_inferred),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
