/* The guard against NaNs and infinities: what it names, and what it spares. */
#include <math.h>

#include "base/files.h"
#include "run/executor.h"
#include "support/rig.h"
#include "support/testing.h"

enum { SAMPLES = 11, GROUP = 4 };

static void assert_said(const char *words) {
    ASSERT_FAILS(last_error.status, KEEL_ENONFINITE, words);
}

static void test_a_bad_sample_costs_nothing_but_its_step(void **state) {
    (void)state;
    EACH_TARGET(t) {
        net n = net_build(true), clean = net_build(true);
        rig_start(&n.rig, t, training_by(KEEL_ADAM, GROUP));
        rig_start(&clean.rig, t, training_by(KEEL_ADAM, GROUP));
        ASSERT_OK(net_train(&n, SAMPLES, 0, 2, &last_error));
        uint64_t before = rig_fingerprint(&n.rig);
        for (size_t sample = 0; sample < SAMPLES; sample += 5) {
            net_data data;
            net_load(&n, &data, SAMPLES, 2);
            data.images[sample * NET_PIXELS + 9] = sample ? NAN : INFINITY;
            ASSERT_FAILS(keel_run_train(n.rig.run, data.batch, 0.01, NULL, &last_error),
                         KEEL_ENONFINITE, "step 3");
            assert_int_equal(rig_fingerprint(&n.rig), before);
        }
        ASSERT_OK(net_train(&n, SAMPLES, 2, 4, &last_error));
        ASSERT_OK(net_train(&clean, SAMPLES, 0, 4, &last_error));
        assert_int_equal(rig_fingerprint(&n.rig), rig_fingerprint(&clean.rig));
        rig_free(&n.rig);
        rig_free(&clean.rig);
    }
}

/* Three layers in a row, whose weights are all equal. */
static rig chain_rig(const float weights[3], const target *t, keel_run_options options) {
    static const char *const layers[] = {"first", "second", "third"};
    static const char *const names[] = {"first.weight", "second.weight", "third.weight"};
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
    r.y = r.x;
    for (size_t i = 0; i < COUNT(layers); i++)
        r.y = keel_relu(r.g, keel_dense(r.g, layers[i], r.y, (keel_dense_options){.units = 19}));
    r.loss = r.y;
    rig_start(&r, t, options);
    for (size_t i = 0; i < COUNT(names); i++) rig_fill(&r, names[i], weights[i]);
    return r;
}

static void test_the_layer_and_the_pass_are_named(void **state) {
    (void)state;
    static const struct {
        float x, weights[3];
        const char *layer, *pass;
    } faults[] = {
        {1e20f, {1e20f, 1, 1}, "layer first (dense)", "an infinity in the forward pass"},
        {1, {1e20f, 1e20f, 1}, "layer second (dense)", "an infinity in the forward pass"},
        {1, {1, 1e20f, 1e20f}, "layer third (dense)", "an infinity in the forward pass"},
        /* Small on the way in, so that only the way back overflows. */
        {1e-20f, {1e-10f, 1e25f, 1e25f}, "layer second (dense)", "backward pass"},
        {1e25f, {1e-30f, 1e10f, 1e10f}, "layer first (dense)", "backward pass"},
    };
    EACH_TARGET(t) {
        for (size_t k = 0; k < COUNT(faults); k++) {
            keel_run_options options = training_by(KEEL_MOMENTUM, 0);
            options.optimizer.clip_value = (double)(k % 2); /* clipping must not hide it */
            rig r = chain_rig(faults[k].weights, t, options);
            uint64_t before = rig_fingerprint(&r);
            ASSERT_FAILS(rig_train(&r, 1, &faults[k].x, 0.1, NULL), KEEL_ENONFINITE, "step 1:");
            assert_said(faults[k].layer);
            assert_said(faults[k].pass);
            assert_int_equal(rig_fingerprint(&r), before);
            rig_free(&r);
        }
    }
}

static void test_one_bad_element_is_enough(void **state) {
    (void)state;
    enum { WIDTH = 1043 };
    static const size_t places[] = {0, 15, 16, 511, 512, 1039, 1040, WIDTH - 1};
    EACH_TARGET(t) {
        /* The root's slope is infinite at 0, where its value is fine. */
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, WIDTH));
        keel_tensor *w = keel_parameter(r.g, "w", KEEL_SHAPE(WIDTH), (keel_init){0});
        r.loss = keel_sqrt(r.g, keel_add(r.g, r.x, w));
        rig_start(&r, t, training_by(KEEL_SGD, 0));
        uint64_t before = rig_fingerprint(&r);
        for (size_t k = 0; k < COUNT(places); k++) {
            float x[WIDTH];
            for (size_t i = 0; i < WIDTH; i++) x[i] = (float)(i != places[k]);
            ASSERT_FAILS(rig_train(&r, 1, x, 0.1, NULL), KEEL_ENONFINITE, "backward pass");
            assert_int_equal(rig_fingerprint(&r), before);
        }
        rig_free(&r);
    }
}

static void test_sums_of_finite_groups_are_checked(void **state) {
    (void)state;
    static const struct {
        float x, w;
    } overflows[] = {{3e38f, 0}, {1, 3e38f}}; /* of the gradient, then of the loss alone */
    for (size_t k = 0; k < COUNT(overflows); k++) {
        rig r = gradient_rig(1);
        rig_start(&r, &usual_target, training_by(KEEL_MOMENTUM, 1));
        rig_fill(&r, "w", overflows[k].w);
        uint64_t before = rig_fingerprint(&r);
        const float x[] = {overflows[k].x, overflows[k].x};
        ASSERT_FAILS(rig_train(&r, 2, x, 0.1, NULL), KEEL_ENONFINITE, "step 1");
        assert_int_equal(rig_fingerprint(&r), before);
        rig_free(&r);
    }
}

/* An infinite variance gives a scale of 0, so the loss and the gradients do not show it. */
static void test_running_statistics_are_checked(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
    r.loss = keel_batch_norm(r.g, "norm", r.x, (keel_norm_options){0});
    rig_start(&r, &usual_target, training_by(KEEL_SGD, 0));
    uint64_t before = rig_fingerprint(&r);
    ASSERT_FAILS(rig_train(&r, 2, (float[]){1e25f, -1e25f}, 0.1, NULL), KEEL_ENONFINITE, "norm");
    assert_int_equal(rig_fingerprint(&r), before);
    rig_free(&r);
}

static void check_overflowing_update(const target *t, keel_method method, double rate) {
    const char *good = scratch_path("good.safetensors"), *bad = scratch_path("bad.safetensors");
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
    r.loss = keel_dense(r.g, "fc", r.x, (keel_dense_options){.units = 1, .no_bias = true});
    rig_start(&r, t, training_by(method, 0));
    ASSERT_OK(rig_train(&r, 1, &(float){1}, 0.1, NULL));
    ASSERT_OK(keel_store_save(r.store, good, &last_error));
    uint64_t saved = rig_fingerprint(&r);

    ASSERT_FAILS(rig_train(&r, 1, &(float){1e30f}, rate, NULL), KEEL_ENONFINITE, "step 2");
    assert_said("fc.weight");
    assert_said("update");
    ASSERT_FAILS(rig_train(&r, 1, &(float){1}, 0.1, NULL), KEEL_ENONFINITE, "");
    ASSERT_FAILS(keel_store_save(r.store, bad, &last_error), KEEL_ENONFINITE, "");
    assert_int_equal(path_kind_of(bad), PATH_MISSING);

    ASSERT_OK(keel_store_load(r.store, good, &last_error));
    assert_int_equal(rig_fingerprint(&r), saved);
    ASSERT_OK(rig_train(&r, 1, &(float){1}, 0.1, NULL));
    rig_free(&r);
}

static void test_an_overflowing_update_locks_the_store_until_a_load(void **state) {
    (void)state;
    EACH_TARGET(t) check_overflowing_update(t, KEEL_SGD, 1e30);
    /* Here only the slot of squared gradients overflows. */
    check_overflowing_update(&usual_target, KEEL_ADAM, 0.1);
    check_overflowing_update(&usual_target, KEEL_RMSPROP, 0.1);
}

static keel_status load_with_a_large_ninth(void *context, int64_t first, int64_t count,
                                           void *const *data, keel_error *error) {
    (void)context, (void)error;
    for (int64_t i = 0; i < count; i++) ((float *)data[0])[i] = first + i == 8 ? 1e30f : 1;
    return KEEL_OK;
}

static void assert_traced_to_the_ninth(const step_result *result) {
    assert_said("layer second (dense)");
    assert_in_range(result->fault_count, 1, GROUP);
    assert_in_range(8, result->fault_first, result->fault_first + result->fault_count - 1);
}

static void test_a_fault_is_traced_to_its_samples(void **state) {
    (void)state;
    rig r = chain_rig((float[]){1, 1e10f, 1}, &usual_target, training_by(KEEL_SGD, GROUP));
    float y[SAMPLES][19];
    keel_fetch fetch = {r.y, y, sizeof(y)};
    batch_source source = {SAMPLES, &r.x, 1, load_with_a_large_ninth, NULL, &fetch, 1};
    step_result trained = {0}, evaluated = {0};
    ASSERT_FAILS(executor_train(r.run, &source, 0.1, &trained, &last_error), KEEL_ENONFINITE, "");
    assert_traced_to_the_ninth(&trained);

    ASSERT_OK(executor_evaluate(r.run, &source, &last_error));
    for (size_t i = 0; i < SAMPLES; i++) assert_int_equal(!isfinite(y[i][0]), i == 8);
    ASSERT_FAILS(executor_find_fault(r.run, &source, &evaluated, &last_error), KEEL_ENONFINITE, "");
    assert_traced_to_the_ninth(&evaluated);

    source.samples = 8;
    fetch.bytes = 8 * sizeof(y[0]);
    ASSERT_OK(executor_find_fault(r.run, &source, &evaluated, &last_error));
    rig_free(&r);
}

static keel_status load_all_but_the_last_group(void *context, int64_t first, int64_t count,
                                               void *const *data, keel_error *error) {
    if (first + count < SAMPLES) return load_with_a_large_ninth(context, first, count, data, error);
    error_set(error, KEEL_ESYSTEM, "the disk is gone");
    return KEEL_ESYSTEM;
}

static void test_a_failing_loader_leaves_no_trace(void **state) {
    (void)state;
    rig r = gradient_rig(1);
    rig_start(&r, &usual_target, training_by(KEEL_SGD, GROUP));
    batch_source source = {SAMPLES, &r.x, 1, .load = load_all_but_the_last_group};
    step_result result;
    ASSERT_FAILS(executor_train(r.run, &source, 1, &result, &last_error), KEEL_ESYSTEM, "disk");
    assert_true(*rig_state(&r, "w") == 0);
    ASSERT_OK(rig_train(&r, 1, &(float){3}, 1, NULL));
    assert_true(*rig_state(&r, "w") == -3);
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bad_sample_costs_nothing_but_its_step),
        cmocka_unit_test(test_the_layer_and_the_pass_are_named),
        cmocka_unit_test(test_one_bad_element_is_enough),
        cmocka_unit_test(test_sums_of_finite_groups_are_checked),
        cmocka_unit_test(test_running_statistics_are_checked),
        cmocka_unit_test(test_an_overflowing_update_locks_the_store_until_a_load),
        cmocka_unit_test(test_a_fault_is_traced_to_its_samples),
        cmocka_unit_test(test_a_failing_loader_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
