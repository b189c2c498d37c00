/* How a batch is cut into groups, and how their results are put together. */
#include <math.h>
#include <string.h>

#include "run/executor.h"
#include "support/dice.h"
#include "support/oracle/real.h"
#include "support/rig.h"
#include "support/testing.h"

static void test_sizes_are_nearly_equal_with_larger_ones_first(void **state) {
    (void)state;
    static const struct {
        int samples, group, sizes[8];
    } cuts[] = {
        {1, 16, {1}},       {16, 16, {16}},    {17, 16, {9, 8}},
        {32, 16, {16, 16}}, {3, 1, {1, 1, 1}}, {100, 16, {15, 15, 14, 14, 14, 14, 14}},
        {11, 4, {4, 4, 3}}, {128, 0, {128}},   {129, 0, {65, 64}},
    };
    float ones[129], seen[129];
    for (size_t i = 0; i < COUNT(ones); i++) ones[i] = 1;
    for (size_t k = 0; k < COUNT(cuts); k++) {
        /* Each sample reports the size of the group that it is in. */
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH));
        r.y = keel_multiply(r.g, r.x, keel_reduce(r.g, r.x, KEEL_SUM, NULL, 0));
        rig_start(&r, &usual_target, (keel_run_options){.group = cuts[k].group});
        rig_evaluate(&r, cuts[k].samples, ones, seen);
        const int *size = cuts[k].sizes;
        for (size_t sample = 0; *size; size++)
            for (int i = 0; i < *size; i++, sample++)
                check_near("the size of a sample's group", sample, seen[sample], *size, 0);
        if (cuts[k].group)
            assert_int_equal(smallest_group(cuts[k].samples, cuts[k].group), size[-1]);
        rig_free(&r);
    }
}

/* Adding neighbours level by level gives the tree that splits at the largest power of two below
 * the count. */
static float tree_sum(const float *values, size_t count, size_t stride) {
    float level[64] = {0};
    for (size_t i = 0; i < count; i++) level[i] = values[i * stride];
    for (size_t gap = 1; gap < count; gap *= 2)
        for (size_t i = 0; i + gap < count; i += 2 * gap) level[i] += level[i + gap];
    return level[0];
}

static void test_the_order_of_the_gradient_tree(void **state) {
    (void)state;
    enum { WIDTH = 70, MOST = 35 };
    static float x[MOST * WIDTH];
    roll_floats(&(dice){1}, x, COUNT(x), -1, 1);
    EACH_TARGET(t) {
        rig r = gradient_rig(WIDTH);
        rig_start(&r, t, (keel_run_options){.optimizer.method = KEEL_MOMENTUM, .group = 1});
        for (size_t groups = 1; groups <= MOST; groups++) {
            float wanted[WIDTH];
            size_t order_shows = 0;
            for (size_t i = 0; i < WIDTH; i++) {
                float in_a_row = 0;
                for (size_t group = 0; group < groups; group++) in_a_row += x[group * WIDTH + i];
                wanted[i] = tree_sum(x + i, groups, WIDTH) / (float)groups;
                order_shows += wanted[i] != in_a_row / (float)groups;
            }
            assert_true(groups < 4 || order_shows > 0);
            ASSERT_OK(rig_train(&r, (int64_t)groups, x, 0, NULL));
            check_same_bits("the mean gradient", t, rig_state(&r, "w/velocity"), wanted, WIDTH);
        }
        rig_free(&r);
    }
}

static keel_status load_floats(void *context, int64_t first, int64_t count, void *const *data,
                               keel_error *error) {
    (void)error;
    memcpy(data[0], (const float *)context + first, (size_t)count * sizeof(float));
    return KEEL_OK;
}

static void test_losses_and_tallies_go_through_the_tree(void **state) {
    (void)state;
    float x[23], squares[COUNT(x)];
    roll_floats(&(dice){2}, x, COUNT(x), -1, 1);
    for (size_t i = 0; i < COUNT(x); i++) squares[i] = x[i] * x[i];
    rig r = gradient_rig(1);
    r.store = target_store(&usual_target, 1);
    executor_options options = {.run = {.loss = r.loss, .group = 1},
                                .tallies = {keel_multiply(r.g, r.x, r.x), r.loss},
                                .tally_count = 2};
    ASSERT_OK(executor_create(r.store, r.g, &options, &r.run, &last_error));
    rig_fill(&r, "w", 1);
    for (size_t samples = 1; samples <= COUNT(x); samples++) {
        batch_source source = {(int64_t)samples, &r.x, 1, load_floats, .context = x};
        step_result result;
        ASSERT_OK(executor_train(r.run, &source, 0, &result, &last_error));
        check_near("the loss", samples, result.loss_sum, tree_sum(x, samples, 1), 0);
        check_near("the divisor", samples, result.loss_divisor, (double)samples, 0);
        check_near("a tally", samples, result.tallies[0], tree_sum(squares, samples, 1), 0);
        check_near("the loss as a tally", samples, result.tallies[1], result.loss_sum, 0);
    }
    rig_free(&r);
}

static net after_one_step(int64_t samples, int64_t group, float *loss) {
    net n = net_build(false);
    net_data data;
    rig_start(&n.rig, &usual_target, training_by(KEEL_MOMENTUM, group));
    net_load(&n, &data, samples, 1);
    ASSERT_OK(keel_run_train(n.rig.run, data.batch, 0, loss, &last_error));
    return n;
}

static void test_uneven_groups_give_the_gradient_of_the_whole_batch(void **state) {
    (void)state;
    static const int groups[] = {1, 2, 5, 7, 22};
    static const struct {
        const char *name;
        size_t count;
    } slots[] = {{"conv.weight/velocity", 90},
                 {"conv.bias/velocity", 5},
                 {"fc1.weight/velocity", 900},
                 {"fc2.bias/velocity", 3}};
    float whole_loss = 0, loss = 0, wanted[900];
    net whole = after_one_step(23, 23, &whole_loss);
    for (size_t k = 0; k < COUNT(groups); k++) {
        net cut = after_one_step(23, groups[k], &loss);
        check_near("the loss", 0, loss, whole_loss, 8 * ROUNDING * whole_loss);
        for (size_t s = 0; s < COUNT(slots); s++) {
            memcpy(wanted, rig_state(&whole.rig, slots[s].name), slots[s].count * sizeof(float));
            const float *got = rig_state(&cut.rig, slots[s].name);
            /* The terms are the same, and their magnitudes have a mean of about 1. */
            for (size_t i = 0; i < slots[s].count; i++)
                check_near(slots[s].name, i, got[i], wanted[i], 4 * ROUNDING);
        }
        rig_free(&cut.rig);
    }
    rig_free(&whole.rig);
}

/* In groups of at most 3, these are {1, 2, 6}, {10, 20} and {-4, 0}. */
static const float seven[] = {1, 2, 6, 10, 20, -4, 0};

static void test_a_norm_sees_one_group(void **state) {
    (void)state;
    static const double means[] = {3, 3, 3, 15, 15, -2, -2};
    static const double variances[] = {14 / 3.0, 14 / 3.0, 14 / 3.0, 25, 25, 4, 4};
    EACH_TARGET(t) {
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1));
        r.y = r.loss = keel_batch_norm(r.g, "norm", r.x, (keel_norm_options){0.75f, 1});
        rig_start(&r, t, training_by(KEEL_SGD, 3));
        double mean = 0, variance = 1;
        for (int step = 0; step < 3; step++) {
            float y[COUNT(seven)];
            ASSERT_OK(rig_train(&r, COUNT(seven), seven, 0, y));
            for (size_t i = 0; i < COUNT(seven); i++)
                check_near("the result", i, y[i], (seven[i] - means[i]) / sqrt(variances[i] + 1),
                           16 * ROUNDING);
            /* Once a step, towards the groups' statistics weighted by their samples. */
            mean = 0.75 * mean + 0.25 * (3 * 3 + 2 * 15 + 2 * -2) / 7;
            variance = 0.75 * variance + 0.25 * (14 + 2 * 25 + 2 * 4) / 7;
            check_near("the running mean", 0, *rig_state(&r, "norm.running_mean"), mean,
                       8 * ROUNDING * mean);
            check_near("the running variance", 0, *rig_state(&r, "norm.running_var"), variance,
                       8 * ROUNDING * variance);
        }
        rig_free(&r);
    }
}

static void test_what_has_no_batch_axis_is_weighted_by_samples(void **state) {
    (void)state;
    const double wanted = (3 * 6 + 2 * 20 + 2 * 0) / 7.0, tolerance = 4 * ROUNDING * wanted;
    rig r = gradient_rig(1);
    r.y = r.loss = keel_reduce(r.g, r.loss, KEEL_MAX, NULL, 0);
    rig_start(&r, &usual_target, training_by(KEEL_MOMENTUM, 3));
    rig_fill(&r, "w", 1);

    float evaluated = 0, fetched = 0, loss = 0;
    rig_evaluate(&r, COUNT(seven), seven, &evaluated);
    keel_batch batch = {COUNT(seven), &(keel_feed){r.x, seven, sizeof(seven)}, 1,
                        &(keel_fetch){r.y, &fetched, sizeof(fetched)}, 1};
    ASSERT_OK(keel_run_train(r.run, batch, 0, &loss, &last_error));
    check_near("an evaluated maximum", 0, evaluated, wanted, tolerance);
    check_near("a fetched maximum", 0, fetched, wanted, tolerance);
    check_near("the loss", 0, loss, wanted, tolerance);
    check_near("the gradient", 0, *rig_state(&r, "w/velocity"), wanted, tolerance);
    rig_free(&r);
}

static void test_clipping_acts_on_the_mean_gradient(void **state) {
    (void)state;
    static const struct {
        double by_value, by_norm;
        float wanted;
    } clips[] = {{5.5, 0, 5}, {0, 5.5, 5}, {2.5, 0, 2.5f}, {0, 2.5, 2.5f}};
    for (size_t k = 0; k < COUNT(clips); k++) {
        rig r = gradient_rig(1);
        keel_run_options options = training_by(KEEL_MOMENTUM, 3);
        options.optimizer.clip_value = clips[k].by_value;
        options.optimizer.clip_norm = clips[k].by_norm;
        rig_start(&r, &usual_target, options);
        ASSERT_OK(rig_train(&r, COUNT(seven), seven, 0, NULL));
        check_near("clipped", k, *rig_state(&r, "w/velocity"), clips[k].wanted, 10 * ROUNDING);
        rig_free(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_are_nearly_equal_with_larger_ones_first),
        cmocka_unit_test(test_the_order_of_the_gradient_tree),
        cmocka_unit_test(test_losses_and_tallies_go_through_the_tree),
        cmocka_unit_test(test_uneven_groups_give_the_gradient_of_the_whole_batch),
        cmocka_unit_test(test_a_norm_sees_one_group),
        cmocka_unit_test(test_what_has_no_batch_axis_is_weighted_by_samples),
        cmocka_unit_test(test_clipping_acts_on_the_mean_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
