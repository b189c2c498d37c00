/* Dropout has no oracle for its mask, so these tests read the mask from the result. */
#include <math.h>

#include "support/dice.h"
#include "support/oracle/real.h"
#include "support/rig.h"
#include "support/testing.h"

enum { SAMPLES = 37, WIDTH = 531, ELEMENTS = SAMPLES * WIDTH };

static float x[ELEMENTS];

static int fill_x(void **state) {
    (void)state;
    roll_floats(&(dice){1}, x, ELEMENTS, 1, 2);
    return 0;
}

/* y = dropout(x * w), where w starts at 1. */
static rig dropout_rig(const char *name, float rate, uint64_t seed, const target *t, int group) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, WIDTH));
    keel_tensor *w = keel_parameter(r.g, "w", KEEL_SHAPE(WIDTH), (keel_init){KEEL_CONSTANT, 1});
    r.y = r.loss = keel_dropout(r.g, name, keel_multiply(r.g, r.x, w), rate);
    r.store = target_store(t, seed);
    rig_start(&r, t, training_by(KEEL_MOMENTUM, group));
    return r;
}

/* Within five deviations of a binomial's mean. */
static void check_count(const char *what, size_t hits, size_t count, double chance) {
    double mean = (double)count * chance;
    check_near(what, 0, (double)hits, mean, 5 * sqrt(mean * (1 - chance)));
}

static void test_rate_scale_and_gradient(void **state) {
    (void)state;
    static const float rates[] = {0, 0.01f, 0.3f, 0.5f, 0.95f};
    static float y[ELEMENTS];
    for (size_t k = 0; k < COUNT(rates); k++) {
        rig r = dropout_rig("drop", rates[k], 1, &usual_target, 16);
        ASSERT_OK(rig_train(&r, SAMPLES, x, 0, y));
        size_t dropped = 0;
        double gradient[WIDTH] = {0};
        for (size_t i = 0; i < ELEMENTS; i++) {
            double kept = y[i] == 0 ? 0 : x[i] / (1.0 - rates[k]);
            check_near("a kept element", i, y[i], kept, 3 * ROUNDING * kept);
            dropped += y[i] == 0;
            gradient[i % WIDTH] += kept / ELEMENTS;
        }
        check_count("dropped", dropped, ELEMENTS, rates[k]);
        const float *got = rig_state(&r, "w/velocity");
        for (size_t i = 0; i < WIDTH; i++)
            check_near("the gradient", i, got[i], gradient[i], 12 * ROUNDING * gradient[i]);
        rig_free(&r);
    }
}

static void test_off_in_evaluation(void **state) {
    (void)state;
    static float y[ELEMENTS];
    EACH_TARGET(t) {
        rig r = dropout_rig("drop", 0.5f, 1, t, 16);
        rig_evaluate(&r, SAMPLES, x, y);
        check_same_bits("evaluation", t, y, x, ELEMENTS);
        rig_free(&r);
    }
}

static void test_one_mask_for_all_targets_and_groups(void **state) {
    (void)state;
    static const int groups[] = {SAMPLES, 1, 5, 16};
    static float y[ELEMENTS], first[ELEMENTS];
    EACH_TARGET(t) {
        for (size_t k = 0; k < COUNT(groups); k++) {
            rig r = dropout_rig("drop", 0.3f, 1, t, groups[k]);
            ASSERT_OK(rig_train(&r, SAMPLES, x, 0, y));
            if (k == 0) check_like_ref("the mask", t, y, first, ELEMENTS);
            check_same_bits("the mask in groups", t, y, first, ELEMENTS);
            rig_free(&r);
        }
    }
}

static void draw(const char *name, uint64_t seed, int steps, float *y) {
    rig r = dropout_rig(name, 0.5f, seed, &usual_target, 8);
    for (int step = 0; step < steps; step++) ASSERT_OK(rig_train(&r, SAMPLES, x, 0, y));
    rig_free(&r);
}

static void check_unrelated(const char *what, const float *a, const float *b, size_t count) {
    size_t agreeing = 0;
    for (size_t i = 0; i < count; i++) agreeing += (a[i] == 0) == (b[i] == 0);
    check_count(what, agreeing, count, 0.5);
}

static void test_every_key_matters(void **state) {
    (void)state;
    static float y[ELEMENTS], other[ELEMENTS];
    static const size_t shifts[] = {1, 2, 4, 16, 512, WIDTH, 8UL * WIDTH};
    draw("drop", 1, 1, y);
    for (size_t i = 0; i < COUNT(shifts); i++)
        check_unrelated("another element or sample", y, y + shifts[i], ELEMENTS - shifts[i]);
    draw("drop2", 1, 1, other);
    check_unrelated("another name", y, other, ELEMENTS);
    draw("drop", 2, 1, other);
    check_unrelated("another seed", y, other, ELEMENTS);
    draw("drop", 1 + (1ULL << 32U), 1, other);
    check_unrelated("another high half of the seed", y, other, ELEMENTS);
    draw("drop", 1, 2, other);
    check_unrelated("another step", y, other, ELEMENTS);
}

static void test_rates_out_of_range(void **state) {
    (void)state;
    static const float rates[] = {-0.1f, 1, 2, NAN};
    for (size_t k = 0; k < COUNT(rates); k++) {
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 3));
        assert_null(keel_dropout(r.g, "drop", r.x, rates[k]));
        ASSERT_FAILS(keel_graph_check(r.g, &last_error), KEEL_EINPUT, "rate");
        rig_free(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rate_scale_and_gradient),
        cmocka_unit_test(test_off_in_evaluation),
        cmocka_unit_test(test_one_mask_for_all_targets_and_groups),
        cmocka_unit_test(test_every_key_matters),
        cmocka_unit_test(test_rates_out_of_range),
    };
    return cmocka_run_group_tests(tests, fill_x, NULL);
}
