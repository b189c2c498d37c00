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

static score score_all(const data_schema *schema, const float *outputs, const sample_truth *truths,
                       size_t count) {
    const task *t = task_for(schema);
    const task_setup setup = {.schema = schema};
    arena a = {0};
    void *scorer = t->scoring.create(&a, &setup, &(sample_set){.count = count});
    assert_non_null(scorer);
    for (size_t i = 0; i < count; i++, outputs += t->output_count(schema))
        assert_true(t->scoring.add(scorer, outputs, &truths[i]));
    score s = t->scoring.finish(scorer);
    assert_int_equal(s.samples, count);
    arena_free(&a);
    return s;
}

static const prediction_field *predict(arena *a, const data_schema *schema, const float *outputs,
                                       size_t top) {
    const task_prediction *t = &task_for(schema)->prediction;
    const task_setup setup = {.schema = schema};
    void *reader = t->create(a, &setup, top);
    assert_non_null(reader);
    prediction answer = t->read(reader, outputs, (image_size){0});
    assert_int_equal(answer.rows, 1);
    return answer.fields;
}

static void classes_are_scored_by_cross_entropy_and_accuracy(void **state) {
    (void)state;
    /* Right; a tie, which goes to the first; and wrong by more than exp() could hold. */
    const float logits[] = {1, 2, 3, 5, 5, 0, 0x1p100f, 0, -0x1p100f};
    const sample_truth truths[] = {{.label = 2}, {.label = 1}, {.label = 2}};
    score two = score_all(&animals, logits, truths, 2),
          all = score_all(&animals, logits, truths, 3);
    ASSERT_NEAR(2 * two.loss, log(exp(1) + exp(2) + exp(3)) - 3 + log(2 * exp(5) + 1) - 5);
    ASSERT_NEAR(two.metric, 0.5);
    ASSERT_NEAR(all.loss, 0x1p101 / 3);
    ASSERT_NEAR(all.metric, 1.0 / 3);
}

static void predictions_rank_classes_with_ties_to_the_first(void **state) {
    (void)state;
    const float logits[] = {0, 2, 2};
    const char *const ranked[] = {"bee", "cat", "ant"};
    arena a = {0};
    assert_int_equal(task_classify.prediction.field_count(&animals, 1), 2);
    assert_int_equal(task_classify.prediction.field_count(&animals, 10), 6);
    const prediction_field *fields = predict(&a, &animals, logits, 10);
    for (size_t i = 0; i < COUNT(ranked); i++) {
        assert_string_equal(fields[2 * i].text, ranked[i]);
        ASSERT_NEAR(fields[2 * i + 1].number, (i < 2 ? exp(2) : 1) / (2 * exp(2) + 1));
    }
    assert_string_equal(task_classify.prediction.field_name(0).text, "prediction");
    assert_string_equal(task_classify.prediction.field_name(5).text, "probability_3");
    arena_free(&a);
}

static void regression_answers_in_the_users_units(void **state) {
    (void)state;
    const float outputs[] = {0.5f, -1};
    const sample_truth truths[] = {{.value = 3.5f}, {.value = 3}};
    score s = score_all(&prices, outputs, truths, 2);
    ASSERT_NEAR(s.loss, 12.5);
    ASSERT_NEAR(s.metric, sqrt((30 * 30 + 40 * 40) / 2.0));
    arena a = {0};
    const prediction_field *value = predict(&a, &prices, outputs, 1);
    ASSERT_NEAR(value->number, 1000000005.0);
    assert_true(value->digits >= 15);
    arena_free(&a);
}

static void better_means_the_metric_then_the_loss(void **state) {
    (void)state;
    const score sure = {.loss = 0.9, .metric = 0.8}, calm = {.loss = 0.1, .metric = 0.7};
    const score calmer = {.loss = 0.05, .metric = 0.7};
    assert_true(task_prefers(&task_classify, sure, calm));
    assert_false(task_prefers(&task_classify, calm, sure));
    assert_true(task_prefers(&task_classify, calmer, calm));
    assert_false(task_prefers(&task_classify, calm, calm));
    assert_true(task_prefers(&task_regress, calm, sure));
    assert_false(task_prefers(&task_regress, sure, calm));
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
