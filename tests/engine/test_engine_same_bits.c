/* Seed, data and settings decide the weights, and nothing else does. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "support/rig.h"
#include "support/testing.h"

/* Three steps of three uneven groups. */
enum { STEPS = 3, SAMPLES = 11, GROUP = 4 };

static net started(const target *t, uint64_t seed, int64_t group) {
    net n = net_build(true);
    n.rig.store = target_store(t, seed);
    rig_start(&n.rig, t, training_by(KEEL_ADAM, group));
    return n;
}

static uint64_t finished(net *n) {
    uint64_t fingerprint = rig_fingerprint(&n->rig);
    rig_free(&n->rig);
    return fingerprint;
}

static uint64_t trained(const target *t, uint64_t seed, int64_t group) {
    net n = started(t, seed, group);
    ASSERT_OK(net_train(&n, SAMPLES, 0, STEPS, &last_error));
    return finished(&n);
}

static uint64_t usual(void) {
    return trained(&usual_target, 1, GROUP);
}

static void test_every_target_trains_alike(void **state) {
    (void)state;
    uint64_t wanted = usual();
    EACH_TARGET(t) {
        if (trained(t, 1, GROUP) != wanted) FAIL_TEST("%s trains differently", t->name);
    }
}

static void test_seed_and_group_matter(void **state) {
    (void)state;
    assert_int_not_equal(trained(&usual_target, 2, GROUP), usual());
    assert_int_not_equal(trained(&usual_target, 1 + (1ULL << 32U), GROUP), usual());
    assert_int_not_equal(trained(&usual_target, 1, GROUP + 2), usual());
}

static void test_the_fingerprint_covers_all_state(void **state) {
    (void)state;
    static const char *const names[] = {"fc2.bias", "norm.running_var", "conv.weight/moment2"};
    net n = started(&usual_target, 1, GROUP);
    for (size_t i = 0; i < COUNT(names); i++) {
        uint64_t before = rig_fingerprint(&n.rig);
        rig_fill(&n.rig, names[i], 0.5f);
        assert_int_not_equal(rig_fingerprint(&n.rig), before);
    }
    rig_free(&n.rig);
}

static void test_training_learns(void **state) {
    (void)state;
    net n = started(&usual_target, 1, 8);
    ASSERT_OK(net_train(&n, NET_MAX_SAMPLES, 0, 80, &last_error));
    net_data unseen;
    float losses[NET_MAX_SAMPLES], sum = 0;
    net_load(&n, &unseen, NET_MAX_SAMPLES, 1000);
    unseen.batch.fetches = &(keel_fetch){n.rig.loss, losses, sizeof(losses)};
    unseen.batch.fetch_count = 1;
    ASSERT_OK(keel_run_evaluate(n.rig.run, unseen.batch, &last_error));
    for (size_t i = 0; i < NET_MAX_SAMPLES; i++) sum += losses[i];
    assert_true(sum / NET_MAX_SAMPLES < 0.1 * log(NET_CLASSES));
    rig_free(&n.rig);
}

static size_t fetch_bytes(const keel_tensor *x) {
    keel_shape shape = keel_shape_of(x);
    size_t bytes = SAMPLES * sizeof(float);
    for (int axis = 1; axis < shape.rank; axis++) bytes *= (size_t)shape.dim[axis];
    return bytes;
}

enum { WIDEST = SAMPLES * 6 * 6 * 5 };

/* Trains while fetching inner tensors [first, end), and leaves the last step's in `values`. */
static uint64_t trained_fetching(const target *t, size_t first, size_t end,
                                 float values[][WIDEST]) {
    net n = started(t, 1, GROUP);
    keel_fetch fetches[NET_MAX_TENSORS];
    for (size_t i = first; i < end; i++)
        fetches[i] = (keel_fetch){n.inner[i], values[i], fetch_bytes(n.inner[i])};
    net_data data;
    for (uint64_t step = 0; step < STEPS; step++) {
        net_load(&n, &data, SAMPLES, step);
        data.batch.fetches = fetches + first;
        data.batch.fetch_count = end - first;
        ASSERT_OK(keel_run_train(n.rig.run, data.batch, 0.01, NULL, &last_error));
    }
    return finished(&n);
}

static void test_fetching_changes_no_bit(void **state) {
    (void)state;
    static float together[NET_MAX_TENSORS][WIDEST], alone[NET_MAX_TENSORS][WIDEST];
    net sizes = net_build(true);
    size_t count = sizes.inner_count;
    rig_free(&sizes.rig);
    uint64_t wanted = usual();
    assert_int_equal(trained_fetching(next_target(NULL), 0, count, together), wanted);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(trained_fetching(&usual_target, i, i + 1, alone), wanted);
        check_same_bits("a tensor fetched alone", &usual_target, alone[i], together[i], WIDEST);
    }
}

static void test_two_graphs_share_weights_at_two_batch_sizes(void **state) {
    (void)state;
    net trainer = started(&usual_target, 1, GROUP), reader = net_build(true);
    reader.rig.store = trainer.rig.store;
    reader.rig.loss = NULL;
    ASSERT_OK(net_train(&trainer, SAMPLES, 0, 1, &last_error));
    /* A late run must not initialise again, and its larger groups must not upset the first. */
    rig_start(&reader.rig, &usual_target, (keel_run_options){0});

    net_data data;
    float few[5 * NET_CLASSES], many[NET_MAX_SAMPLES * NET_CLASSES], before = 0;
    net_load(&trainer, &data, NET_MAX_SAMPLES, 99);
    for (uint64_t step = 1; step < STEPS; step++) {
        ASSERT_OK(net_train(&trainer, SAMPLES, step, step + 1, &last_error));
        rig_evaluate(&reader.rig, NET_MAX_SAMPLES, data.images, many);
        rig_evaluate(&trainer.rig, 5, data.images, few);
        check_same_bits("the logits", &usual_target, many, few, COUNT(few));
        assert_true(many[0] != before);
        before = many[0];
    }
    reader.rig.store = NULL;
    rig_free(&reader.rig);
    assert_int_equal(finished(&trainer), usual());
}

static void test_two_graphs_take_turns_to_train(void **state) {
    (void)state;
    net alone = started(&usual_target, 1, GROUP);
    net turns[] = {started(&usual_target, 1, GROUP), net_build(true)};
    turns[1].rig.store = turns[0].rig.store;
    rig_start(&turns[1].rig, &usual_target, training_by(KEEL_ADAM, GROUP));
    for (uint64_t step = 0; step < 4; step++) {
        int64_t samples = step % 2 ? 3 : 17;
        ASSERT_OK(net_train(&alone, samples, step, step + 1, &last_error));
        ASSERT_OK(net_train(&turns[step % 2], samples, step, step + 1, &last_error));
    }
    turns[1].rig.store = NULL;
    rig_free(&turns[1].rig);
    assert_int_equal(finished(&turns[0]), finished(&alone));
}

static void test_a_parameter_used_twice_gets_both_gradients(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
    keel_dense_options one = {.units = 1};
    r.loss = keel_dense(r.g, "tied", keel_dense(r.g, "tied", r.x, one), one);
    rig_start(&r, &usual_target, training_by(KEEL_MOMENTUM, 0));
    rig_fill(&r, "tied.weight", 3);
    rig_fill(&r, "tied.bias", 7);
    ASSERT_OK(rig_train(&r, 1, &(float){5}, 0, NULL));
    /* The loss is w (w x + b) + b. */
    assert_true(*rig_state(&r, "tied.weight/velocity") == 2 * 3 * 5 + 7);
    assert_true(*rig_state(&r, "tied.bias/velocity") == 3 + 1);
    rig_free(&r);
}

static void test_saving_and_loading_changes_no_bit(void **state) {
    (void)state;
    const char *path = scratch_path("state.safetensors");
    net first = started(&usual_target, 1, GROUP), second = started(next_target(NULL), 1, GROUP);
    ASSERT_OK(net_train(&first, SAMPLES, 0, 1, &last_error));
    ASSERT_OK(keel_store_save(first.rig.store, path, &last_error));
    ASSERT_OK(keel_store_load(second.rig.store, path, &last_error));
    ASSERT_OK(net_train(&second, SAMPLES, 1, STEPS, &last_error));
    assert_int_equal(finished(&second), usual());
    rig_free(&first.rig);
}

/* ---- Initial values ---- */

enum { DRAWS = 40000 };

static void draw_parameter(const char *name, keel_init init, bool crowded, float *values) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH));
    if (crowded) keel_parameter(r.g, "another", KEEL_SHAPE(9), init);
    keel_parameter(r.g, name, KEEL_SHAPE(DRAWS), init);
    rig_start(&r, &usual_target, (keel_run_options){0});
    memcpy(values, rig_state(&r, name), DRAWS * sizeof(float));
    rig_free(&r);
}

static double mean_product(const float *a, const float *b) {
    double sum = 0;
    for (size_t i = 0; i < DRAWS; i++) sum += (double)a[i] * b[i];
    return sum / DRAWS;
}

static void test_initial_values_follow_distribution_and_name(void **state) {
    (void)state;
    static const struct {
        keel_init init;
        double variance, share_below_1;
    } kinds[] = {{{KEEL_UNIFORM, 2}, 4 / 3.0, 0.75}, {{KEEL_NORMAL, 2}, 4, 0.691462}};
    static float values[DRAWS], other[DRAWS];
    const double noise = 1 / sqrt(DRAWS);
    for (size_t k = 0; k < COUNT(kinds); k++) {
        double variance = kinds[k].variance, below = 0;
        draw_parameter("w", kinds[k].init, false, values);
        for (size_t i = 0; i < DRAWS; i++) below += values[i] < 1;
        check_near("the share below 1", k, below / DRAWS, kinds[k].share_below_1, 2.5 * noise);
        check_near("the variance", k, mean_product(values, values), variance, 7 * noise * variance);
        draw_parameter("w", kinds[k].init, true, other);
        check_same_bits("beside another parameter", &usual_target, other, values, DRAWS);
        draw_parameter("v", kinds[k].init, false, other);
        check_near("two names' covariance", k, mean_product(values, other), 0,
                   5 * noise * variance);
    }
}

/* ---- The caller's thread ---- */

/* The processor's floating-point control register, and its bits that flush subnormals. */
#ifdef __x86_64__
enum { FLUSHING = 0x8040, STATUS_FLAGS = 0x3f };

static uint64_t control_bits(void) {
    return _mm_getcsr() & ~(unsigned)STATUS_FLAGS;
}

static void set_control_bits(uint64_t bits) {
    _mm_setcsr((unsigned)bits);
}
#elif defined(__aarch64__)
enum { FLUSHING = 1 << 24 };

static uint64_t control_bits(void) {
    uint64_t bits = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}

static void set_control_bits(uint64_t bits) {
    __asm__ volatile("msr fpcr, %0" : : "r"(bits));
}
#else
enum { FLUSHING = 0 };

static uint64_t control_bits(void) {
    return (uint64_t)fegetround();
}

static void set_control_bits(uint64_t bits) {
    (void)bits;
}
#endif

static int restore_arithmetic(void **state) {
    (void)state;
    return fesetenv(FE_DFL_ENV);
}

static void test_the_callers_rounding_is_neither_used_nor_changed(void **state) {
    (void)state;
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    uint64_t wanted = usual();
    for (size_t i = 0; i < COUNT(modes); i++) {
        assert_int_equal(fesetround(modes[i]), 0);
        uint64_t bits = control_bits();
        EACH_TARGET(t) {
            if (trained(t, 1, GROUP) != wanted) FAIL_TEST("%s took the caller's rounding", t->name);
            assert_int_equal(fegetround(), modes[i]);
            assert_int_equal(control_bits(), bits);
        }
    }
}

static void test_the_callers_flushing_is_neither_used_nor_changed(void **state) {
    (void)state;
    enum { WIDTH = 1 << 16 }; /* enough for the other threads to take a share */
    static float x[WIDTH], y[WIDTH], wanted[WIDTH];
    for (size_t i = 0; i < WIDTH; i++) {
        x[i] = 0x1p-140f;
        wanted[i] = 0x1p-139f;
    }
    uint64_t bits = control_bits() | FLUSHING;
    set_control_bits(bits);
    EACH_TARGET(t) {
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, WIDTH));
        r.y = keel_add(r.g, r.x, r.x);
        rig_start(&r, t, (keel_run_options){0});
        rig_evaluate(&r, 1, x, y);
        rig_free(&r);
        assert_int_equal(control_bits(), bits);
        /* As bytes, since a comparison of floats would flush them too. */
        assert_memory_equal(y, wanted, sizeof(y));
    }
}

enum { LONG_RUN = 40 };

typedef struct job {
    net net;
    keel_status status;
} job;

static void *train_long(void *argument) {
    job *j = argument;
    j->status = net_train(&j->net, SAMPLES, 0, LONG_RUN, NULL);
    return NULL;
}

static void test_two_stores_train_at_once(void **state) {
    (void)state;
    const target threaded = {"cpu", "cpu", .threads = 2};
    job jobs[2];
    pthread_t threads[COUNT(jobs)];
    for (size_t i = 0; i < COUNT(jobs); i++) jobs[i] = (job){.net = started(&threaded, i, GROUP)};
    for (size_t i = 0; i < COUNT(jobs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, train_long, &jobs[i]), 0);
    for (size_t i = 0; i < COUNT(jobs); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (size_t i = 0; i < COUNT(jobs); i++) {
        net alone = started(&usual_target, i, GROUP);
        ASSERT_OK(net_train(&alone, SAMPLES, 0, LONG_RUN, &last_error));
        assert_int_equal(jobs[i].status, KEEL_OK);
        assert_int_equal(finished(&jobs[i].net), finished(&alone));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_target_trains_alike),
        cmocka_unit_test(test_seed_and_group_matter),
        cmocka_unit_test(test_the_fingerprint_covers_all_state),
        cmocka_unit_test(test_training_learns),
        cmocka_unit_test(test_fetching_changes_no_bit),
        cmocka_unit_test(test_two_graphs_share_weights_at_two_batch_sizes),
        cmocka_unit_test(test_two_graphs_take_turns_to_train),
        cmocka_unit_test(test_a_parameter_used_twice_gets_both_gradients),
        cmocka_unit_test(test_saving_and_loading_changes_no_bit),
        cmocka_unit_test(test_initial_values_follow_distribution_and_name),
        cmocka_unit_test_teardown(test_the_callers_rounding_is_neither_used_nor_changed,
                                  restore_arithmetic),
        cmocka_unit_test_teardown(test_the_callers_flushing_is_neither_used_nor_changed,
                                  restore_arithmetic),
        cmocka_unit_test(test_two_stores_train_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
