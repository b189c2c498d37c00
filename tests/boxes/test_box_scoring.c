/* NMS and average precision at their edges, on values worked out from the definitions. Whole data
 * sets are held to torchvision and MMEval in tests/e2e/test_boxes_follow_pytorch.py. */
#include <string.h>

#include "boxes/nms.h"
#include "boxes/precision.h"
#include "support/targets.h"
#include "support/testing.h"

/* Strips of full height, in sixteenths of the width. */
#define STRIP(from, to)                                                                            \
    { (from) / 16.0f, 0, (to) / 16.0f, 1 }

/* ---- NMS ---- */

/* Box 0 overlaps 1 by 3/4 and 2 by 1/2; box 1 overlaps 2 by 2/3. */
static const box strips[] = {STRIP(0, 8), STRIP(0, 6), STRIP(0, 4), STRIP(10, 12)};

typedef struct nms_case {
    const char *name;
    nms_options options;
    float scores[COUNT(strips)][2];
    const char *found; /* for each detection, its class as a letter and its box as a digit */
} nms_case;

static const nms_case nms_cases[] = {
    {"a dropped box drops no other", {0, 0.5f, 9, 9, 0, false}, {{0.9f}, {0.8f}, {0.7f}}, "a0a2"},
    {"below the overlap", {0, 0.49f, 9, 9, 0, false}, {{0.9f}, {0.8f}, {0.7f}}, "a0"},
    {"classes are apart", {0, 0.5f, 9, 9, 0, false}, {{0.6f, 0}, {0.5f, 0.8f}}, "b1a0"},
    {"ties", {0, 0.5f, 9, 9, 0, false}, {{0.5f, 0.5f}, {0.5f}, {0}, {0.5f, 0.5f}}, "a0a3b0b3"},
    {"at the threshold", {0.5f, 0.5f, 9, 9, 0, false}, {{0.5f}, {0}, {0}, {0.6f}}, "a3"},
    {"top_k comes first", {0, 0.5f, 2, 9, 0, false}, {{0.9f}, {0.8f}, {0}, {0.7f}}, "a0"},
    {"keep comes last", {0, 0.5f, 9, 2, 0, false}, {{0.9f}, {0.8f}, {0.2f, 0.3f}, {0.1f}}, "a0b2"},
    {"a tie for last", {0, 0.5f, 9, 1, 0, false}, {{0, 0.5f}, {0}, {0}, {0.5f}}, "a3"},
    {"no limits", {0, 1, SIZE_MAX, SIZE_MAX, 0, false}, {{0.7f}, {0.8f}, {0.9f}}, "a2a1a0"},
    {"eta", {0, 0.8f, 9, 9, 0.9f, false}, {{0.9f}, {0.8f}, {0.7f}}, "a0a2"},
    {"nothing", {0.5f, 0.5f, 9, 9, 0, false}, {{0.1f}}, ""},
};

static void suppression(void **state) {
    (void)state;
    for (const nms_case *c = nms_cases; c < nms_cases + COUNT(nms_cases); c++) {
        arena memory = {0};
        suppressor *s = suppressor_create(&memory, c->options, COUNT(strips), 2);
        size_t count;
        const detection *found = suppress(s, strips, (const float *)c->scores, &count);
        char shown[4 * COUNT(strips) + 1] = "";
        for (size_t i = 0; i < count; i++) {
            size_t b = 0;
            while (strips[b].xmax != found[i].box.xmax) b++;
            assert_true(found[i].score == c->scores[b][found[i].label]);
            shown[2 * i] = (char)('a' + found[i].label);
            shown[2 * i + 1] = (char)('0' + b);
        }
        if (strcmp(shown, c->found) != 0) FAIL_TEST("%s: %s, not %s", c->name, shown, c->found);
        arena_free(&memory);
    }
}

/* ---- Average precision ---- */

static int create_arena(void **state) {
    static arena memory;
    *state = &memory;
    return 0;
}

static int free_arena(void **state) {
    arena_free(*state);
    return 0;
}

static void check_scores(average_precision got, average_precision wanted) {
    assert_int_equal(got.truths, wanted.truths);
    assert_int_equal(got.detections, wanted.detections);
    assert_int_equal(got.hits, wanted.hits);
    check_near("integral", 0, got.integral, wanted.integral, 1e-15);
    check_near("11-point", 0, got.eleven_point, wanted.eleven_point, 1e-15);
    check_near("raw integral", 0, got.raw_integral, wanted.raw_integral, 1e-15);
}

/* A picture with one truth for each letter. By falling score, it is hit (h), taken for something
 * elsewhere (m) or not found at all (-). The tally has to grow. */
static average_precision score_pictures(arena *a, const char *outcomes) {
    precision_tally *p = precision_create(a, 1, 0, 0);
    for (size_t i = strlen(outcomes); i-- > 0;) {
        truth_box truth = {.box = strips[0]};
        detection found = {.box = strips[outcomes[i] == 'h' ? 0 : 3], .score = 1 / (float)(i + 1)};
        assert_true(precision_add(p, &found, outcomes[i] != '-', &truth, 1));
    }
    return precision_of_class(p, 0, 0.5f);
}

static void the_three_averages(void **state) {
    /* Precisions of 1, 1/2 and 3/5, at recalls of 1/6, 2/6 and 3/6. */
    check_scores(score_pictures(*state, "hmmhh-"),
                 (average_precision){6, 5, 3, 2.2 / 6, (2 + 4 * 0.6) / 11, 2.1 / 6});
    /* A recall of exactly 0.3 reaches that point. */
    check_scores(score_pictures(*state, "hhh-------"),
                 (average_precision){10, 3, 3, 0.3, 4.0 / 11, 0.3});
    check_scores(score_pictures(*state, "hh"), (average_precision){2, 2, 2, 1, 1, 1});
    check_scores(score_pictures(*state, "m-"), (average_precision){2, 1, 0, 0, 0, 0});
}

static void a_truth_goes_to_the_first_that_overlaps_enough(void **state) {
    precision_tally *p = precision_create(*state, 1, 9, 9);
    /* The second truth would do for the second detection, but is not its best. */
    const truth_box truths[] = {{.box = STRIP(0, 8)}, {.box = STRIP(0, 12)}};
    const detection found[] = {{STRIP(0, 4), 0, 0.9f}, {STRIP(0, 8), 0, 0.8f}};
    assert_true(precision_add(p, found, 2, truths, 2));
    check_scores(precision_mean(p, 0.5f), (average_precision){2, 2, 1, 0.5, 6.0 / 11, 0.5});
    check_scores(precision_mean(p, 0.55f), (average_precision){2, 2, 1, 0.25, 3.0 / 11, 0.25});
}

static void difficult_truths_change_nothing(void **state) {
    precision_tally *p = precision_create(*state, 1, 9, 9);
    const truth_box truths[] = {
        {STRIP(0, 4), 0, true}, {STRIP(4, 8), 0, true}, {STRIP(8, 12), 0, false}};
    const detection found[] = {{STRIP(0, 4), 0, 0.9f},
                               {STRIP(0, 3), 0, 0.8f},
                               {STRIP(0, 1), 0, 0.7f}, /* too far off to be excused */
                               {STRIP(8, 12), 0, 0.6f}};
    assert_true(precision_add(p, found, 4, truths, 3));
    check_scores(precision_mean(p, 0.5f), (average_precision){1, 2, 1, 0.5, 0.5, 0.5});
}

static void the_mean_is_over_classes_with_truths(void **state) {
    precision_tally *p = precision_create(*state, 4, 9, 9);
    check_scores(precision_mean(p, 0.5f), (average_precision){0});
    /* Class 0 is found, 1 is not, 2 is imagined and 3 is only difficult. */
    const truth_box truths[] = {
        {STRIP(0, 4), 0, false}, {STRIP(4, 8), 1, false}, {STRIP(8, 12), 3, true}};
    const detection found[] = {{STRIP(4, 8), 2, 0.9f}, {STRIP(0, 4), 0, 0.8f}};
    assert_true(precision_add(p, found, 2, truths, 3));
    check_scores(precision_mean(p, 0.5f), (average_precision){2, 2, 1, 0.5, 0.5, 0.5});

    /* An equal score in a later picture ranks after, and a higher one before. */
    assert_true(precision_add(p, &found[1], 1, NULL, 0));
    check_scores(precision_of_class(p, 0, 0.5f), (average_precision){1, 2, 1, 1, 1, 1});
    assert_true(precision_add(p, &(detection){STRIP(0, 4), 0, 0.9f}, 1, NULL, 0));
    check_scores(precision_of_class(p, 0, 0.5f), (average_precision){1, 3, 1, 0.5, 0.5, 0.5});
}

#define IN_ARENA(test) cmocka_unit_test_setup_teardown(test, create_arena, free_arena)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(suppression),
        IN_ARENA(the_three_averages),
        IN_ARENA(a_truth_goes_to_the_first_that_overlaps_enough),
        IN_ARENA(difficult_truths_change_nothing),
        IN_ARENA(the_mean_is_over_classes_with_truths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
