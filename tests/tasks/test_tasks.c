#include "support/testing.h"

#include <math.h>

#include "tasks/classify.h"
#include "tasks/task.h"

#define ASSERT_NEAR(got, wanted)                                                                   \
    if (!(fabs((got) - (wanted)) <= 1e-12 * fabs(wanted)))                                         \
    FAIL_TEST("%.17g, wanted %.17g", (double)(got), (double)(wanted))

static const char *names[] = {"ant", "bee", "cat"};
static const data_schema animals = {.task = DATA_TASK_CLASSIFY, .classes = names, .class_count = 3};
static const data_schema prices = {.task = DATA_TASK_REGRESS, .target = {.mean = 1e9, .scale = 10}};

static void classes_are_scored_by_cross_entropy_and_accuracy(void **state) {
    (void)state;
    /* Right; a tie, which goes to the first; and wrong by more than exp() could hold. */
    const float logits[] = {1, 2, 3, 5, 5, 0, 0x1p100f, 0, -0x1p100f};
    const int32_t labels[] = {2, 1, 2};
    totals sums = {0};
    task_classify.score(&animals, logits, labels, 2, &sums);
    ASSERT_NEAR(sums.loss, log(exp(1) + exp(2) + exp(3)) - 3 + log(2 * exp(5) + 1) - 5);
    ASSERT_NEAR(task_classify.metric(&animals, sums), 0.5);
    task_classify.score(&animals, logits + 6, labels + 2, 1, &sums);
    ASSERT_NEAR(mean_loss(sums), 0x1p101 / 3);
    ASSERT_NEAR(task_classify.metric(&animals, sums), 1.0 / 3);
}

static void predictions_rank_classes_with_ties_to_the_first(void **state) {
    (void)state;
    const float logits[] = {0, 2, 2};
    const char *const ranked[] = {"bee", "cat", "ant"};
    prediction_field fields[6];
    assert_int_equal(task_classify.field_count(&animals, 1), 2);
    assert_int_equal(task_classify.field_count(&animals, 10), COUNT(fields));
    task_classify.predict(&animals, logits, fields, COUNT(fields));
    for (size_t i = 0; i < COUNT(ranked); i++) {
        assert_string_equal(fields[2 * i].text, ranked[i]);
        ASSERT_NEAR(fields[2 * i + 1].number, (i < 2 ? exp(2) : 1) / (2 * exp(2) + 1));
    }
    assert_string_equal(task_classify.field_name(0).text, "prediction");
    assert_string_equal(task_classify.field_name(5).text, "probability_3");
}

static void regression_answers_in_the_users_units(void **state) {
    (void)state;
    const float outputs[] = {0.5f, -1}, targets[] = {3.5f, 3};
    totals sums = {0};
    task_regress.score(&prices, outputs, targets, 2, &sums);
    ASSERT_NEAR(mean_loss(sums), 12.5);
    ASSERT_NEAR(task_regress.metric(&prices, sums), sqrt((30 * 30 + 40 * 40) / 2.0));
    prediction_field value;
    task_regress.predict(&prices, outputs, &value, 1);
    ASSERT_NEAR(value.number, 1000000005.0);
    assert_true(value.digits >= 15);
}

static void better_means_the_metric_then_the_loss(void **state) {
    (void)state;
    const totals sure = {.loss = 9, .tally = 8, .count = 10},
                 calm = {.loss = 1, .tally = 7, .count = 10};
    const totals calmer = {.loss = 0.5, .tally = 7, .count = 10};
    assert_true(task_prefers(&animals, sure, calm));
    assert_false(task_prefers(&animals, calm, sure));
    assert_true(task_prefers(&animals, calmer, calm));
    assert_false(task_prefers(&animals, calm, calm));
    assert_true(task_prefers(&prices, calm, sure));
    assert_false(task_prefers(&prices, sure, calm));
}

static void rarity_gives_each_present_class_an_equal_share(void **state) {
    (void)state;
    const int64_t counts[] = {2, 0, 8};
    const float wanted[] = {2.5f, 0, 0.625f};
    float weights[3];
    rarity_weights(counts, COUNT(counts), weights);
    assert_memory_equal(weights, wanted, sizeof wanted);
    assert_int_equal(majority_class(counts, COUNT(counts)), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_are_scored_by_cross_entropy_and_accuracy),
        cmocka_unit_test(predictions_rank_classes_with_ties_to_the_first),
        cmocka_unit_test(regression_answers_in_the_users_units),
        cmocka_unit_test(better_means_the_metric_then_the_loss),
        cmocka_unit_test(rarity_gives_each_present_class_an_equal_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
