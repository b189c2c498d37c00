/* Priors, coding and matching, against worked values and against the definitions written plainly.
 */
#include <math.h>

#include "boxes/coding.h"
#include "boxes/matching.h"
#include "support/dice.h"
#include "support/targets.h"
#include "support/testing.h"

static void check_box(box got, box wanted, double tolerance) {
    check_near("xmin", 0, got.xmin, wanted.xmin, tolerance);
    check_near("ymin", 0, got.ymin, wanted.ymin, tolerance);
    check_near("xmax", 0, got.xmax, wanted.xmax, tolerance);
    check_near("ymax", 0, got.ymax, wanted.ymax, tolerance);
}

static void overlaps(void **state) {
    (void)state;
    static const struct {
        box a, b;
        float overlap;
    } rows[] = {
        {{0, 0, 1, 1}, {0, 0, 1, 1}, 1},
        {{0, 0, 1, 1}, {0.25f, 0.25f, 0.75f, 0.75f}, 0.25f},
        {{0, 0, 0.5f, 1}, {0.25f, 0, 1, 1}, 0.25f},
        {{0, 0, 0.5f, 1}, {0.5f, 0, 1, 1}, 0},               /* touching */
        {{0, 0, 0.25f, 0.25f}, {0.5f, 0.5f, 1, 1}, 0},       /* apart on both axes */
        {{0.5f, 0.5f, 0.5f, 0.5f}, {0, 0, 1, 1}, 0},         /* a point */
        {{0.75f, 0.75f, 0.25f, 0.25f}, {0, 0, 1, 1}, 0},     /* inverted */
        {{0, 0, 1e-30f, 1e-30f}, {0, 0, 1e-30f, 1e-30f}, 0}, /* its area rounds to 0 */
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        check_near("overlap", i, box_overlap(rows[i].a, rows[i].b), rows[i].overlap, 0);
        check_near("reversed", i, box_overlap(rows[i].b, rows[i].a), rows[i].overlap, 0);
    }
}

/* ---- Priors ---- */

static prior_set mobilenet_priors(arena *a) {
    static const int sides[] = {19, 10, 5, 3, 2, 1};
    static const float sizes[] = {60, 105, 150, 195, 240, 285, 300};
    prior_map maps[COUNT(sides)];
    for (size_t m = 0; m < COUNT(maps); m++)
        maps[m] = (prior_map){.rows = sides[m],
                              .columns = sides[m],
                              .size_count = 1,
                              .min_sizes = {sizes[m]},
                              .max_sizes = {m == 0 ? 0 : sizes[m + 1]},
                              .ratio_count = m == 0 ? 1 : 2,
                              .ratios = {2, 3}};
    prior_set priors;
    assert_true(priors_lay_out(a, maps, COUNT(maps), 300, 300, &priors));
    return priors;
}

/* Prior `index` of one map over an input of 200 by 100, as its centre and size in pixels. */
static void check_prior(prior_map map, size_t index, float x, float y, float width, float height) {
    arena memory = {0};
    prior_set priors;
    assert_true(priors_lay_out(&memory, &map, 1, 200, 100, &priors));
    box wanted = {(x - width / 2) / 200, (y - height / 2) / 100, (x + width / 2) / 200,
                  (y + height / 2) / 100};
    check_box(priors.boxes[index], wanted, 1e-7);
    arena_free(&memory);
}

static void priors_come_in_fluids_order(void **state) {
    (void)state;
    const prior_map usual = {.rows = 2,
                             .columns = 5,
                             .size_count = 2,
                             .min_sizes = {20, 60},
                             .max_sizes = {45},
                             .ratio_count = 3,
                             .ratios = {1, 4, 0.25f}};
    assert_int_equal(priors_per_cell(&usual), 7);
    check_prior(usual, 0, 20, 25, 20, 20);
    check_prior(usual, 1, 20, 25, 40, 10);
    check_prior(usual, 2, 20, 25, 10, 40);
    check_prior(usual, 3, 20, 25, 30, 30);
    check_prior(usual, 4, 20, 25, 60, 60);
    check_prior(usual, 7, 60, 25, 20, 20);
    check_prior(usual, 35, 20, 75, 20, 20);

    prior_map map = usual;
    map.squares_first = true;
    check_prior(map, 1, 20, 25, 30, 30);
    check_prior(map, 2, 20, 25, 40, 10);
    map = usual;
    map.no_flip = true;
    map.ratio_count = 2;
    check_prior(map, 2, 20, 25, 30, 30);
    map = usual;
    map.clipped = true;
    check_prior(map, 4, 25, 27.5f, 50, 55);
    map = usual;
    map.step_x = 16, map.step_y = 8, map.shift = 0.25f;
    check_prior(map, 42, 28, 14, 20, 20);
}

static void decoding_undoes_encoding(void **state) {
    (void)state;
    arena memory = {0};
    prior_set priors = mobilenet_priors(&memory);
    assert_int_equal(priors.count, 1917);
    dice d = {1};
    for (size_t p = 0; p < priors.count; p++) {
        float x = roll_float(&d, 0, 0.5), y = roll_float(&d, 0, 0.5), offsets[BOX_OFFSETS];
        box b = {x, y, x + roll_float(&d, 1e-4, 0.5), y + roll_float(&d, 1e-4, 0.5)};
        box_encode(priors.boxes[p], priors.variances, b, offsets);
        check_box(box_decode(priors.boxes[p], priors.variances, offsets), b, 3e-7);
    }
    box wild = box_decode(priors.boxes[0], priors.variances, (float[]){0, 0, 1e30f, 1e30f});
    check_box(box_clipped(wild), (box){0, 0, 1, 1}, 0);
    arena_free(&memory);
}

static void the_best_prior_is_in_a_nearest_cell(void **state) {
    (void)state;
    static const prior_map maps[] = {
        {7, 11, 2, 1, .min_sizes = {20, 35}, .max_sizes = {30}, .ratios = {3}},
        {3, 4, 1, 0, .min_sizes = {70}, .step_x = 32, .step_y = 24, .shift = 0.4f},
    };
    arena memory = {0};
    prior_set priors;
    assert_true(priors_lay_out(&memory, maps, COUNT(maps), 170, 100, &priors));
    dice d = {3};
    for (size_t trial = 0; trial < 2000; trial++) {
        float x = roll_float(&d, 0, 0.95), y = roll_float(&d, 0, 0.95), best = 0;
        box b = {x, y, roll_float(&d, x, 1), roll_float(&d, y, 1)};
        for (size_t p = 0; p < priors.count; p++)
            best = fmaxf(best, box_overlap(priors.boxes[p], b));
        check_near("overlap", trial, best_prior_overlap(&priors, b), best, 1e-6);
    }
    arena_free(&memory);
}

/* ---- Matching ---- */

/* The truth of each prior, or -1, by searching all pairs for each one that is made. */
static void match_plainly(const prior_set *priors, const truth_box *truths, int count, float least,
                          int *matches) {
    bool taken[64] = {0};
    for (size_t p = 0; p < priors->count; p++) matches[p] = -1;
    for (int round = 0; round < count; round++) {
        float most = nextafterf(1e-6f, 0);
        size_t best_prior = 0;
        int best_truth = -1;
        for (size_t p = 0; p < priors->count; p++) {
            for (int t = 0; t < count && matches[p] < 0; t++) {
                float overlap = box_overlap(priors->boxes[p], truths[t].box);
                if (!taken[t] && overlap > most) most = overlap, best_prior = p, best_truth = t;
            }
        }
        if (best_truth >= 0) matches[best_prior] = best_truth, taken[best_truth] = true;
    }
    for (size_t p = 0; p < priors->count; p++) {
        if (matches[p] >= 0) continue;
        float most = nextafterf(least, 0);
        for (int t = 0; t < count; t++) {
            float overlap = box_overlap(priors->boxes[p], truths[t].box);
            if (overlap > most) most = overlap, matches[p] = t;
        }
    }
}

/* On a coarse grid, so that many overlaps tie, many are exactly a half, and some boxes are empty.
 */
static box roll_box(dice *d, int grid) {
    int x = roll_int(d, 0, grid - 1), y = roll_int(d, 0, grid - 1);
    int width = roll_int(d, 0, grid - x), height = roll_int(d, 1, grid - y);
    float unit = 1 / (float)grid;
    return (box){(float)x * unit, (float)y * unit, (float)(x + width) * unit,
                 (float)(y + height) * unit};
}

static void matching_follows_its_definition(void **state) {
    (void)state;
    enum { MOST = 40 };
    dice d = {2};
    for (int trial = 0; trial < 1000; trial++) {
        int grid = ROLL_ONE_OF(&d, ((int[]){2, 4, 8, 1024})), count = roll_int(&d, 0, MOST);
        float least = ROLL_ONE_OF(&d, ((float[]){0.5f, 0.25f, 2}));
        box boxes[MOST];
        truth_box truths[MOST];
        for (int i = 0; i < MOST; i++) {
            boxes[i] = roll_box(&d, grid);
            truths[i] = (truth_box){.box = roll_box(&d, grid), .label = i};
        }
        prior_set priors = {.boxes = boxes,
                            .count = (size_t)roll_int(&d, 1, MOST),
                            .variances = {0.1f, 0.1f, 0.2f, 0.2f}};
        int32_t classes[MOST];
        float offsets[MOST][BOX_OFFSETS];
        int wanted[MOST];
        ASSERT_OK(match_priors(&priors, count ? truths : NULL, (size_t)count, least,
                               (prior_targets){classes, &offsets[0][0]}, &last_error));
        match_plainly(&priors, truths, count, least, wanted);
        for (size_t p = 0; p < priors.count; p++) {
            assert_int_equal(classes[p], wanted[p] + 1);
            if (wanted[p] < 0)
                assert_memory_equal(offsets[p], (float[BOX_OFFSETS]){0}, sizeof offsets[p]);
            else
                check_box(box_decode(priors.boxes[p], priors.variances, offsets[p]),
                          truths[wanted[p]].box, 1e-6);
        }
    }
}

/* Searching all pairs for each one made would take some 10^9 overlaps here. */
static void equal_truths_take_the_priors_from_the_best_down(void **state) {
    (void)state;
    enum { TRUTHS = 2000 };
    arena memory = {0};
    prior_set priors = mobilenet_priors(&memory);
    truth_box *truths = ARENA_NEW(&memory, truth_box, TRUTHS);
    prior_targets targets = {ARENA_NEW(&memory, int32_t, priors.count),
                             ARENA_NEW(&memory, float, priors.count *BOX_OFFSETS)};
    float *overlaps = ARENA_NEW(&memory, float, priors.count);
    box whole = {0, 0, 1, 1};
    for (int t = 0; t < TRUTHS; t++) truths[t] = (truth_box){.box = whole, .label = t};
    ASSERT_OK(match_priors(&priors, truths, TRUTHS, USUAL_MATCH_OVERLAP, targets, &last_error));
    for (size_t p = 0; p < priors.count; p++) {
        assert_in_range(targets.classes[p], 1, priors.count);
        overlaps[targets.classes[p] - 1] = box_overlap(priors.boxes[p], whole);
    }
    assert_true(overlaps[0] == best_prior_overlap(&priors, whole));
    for (size_t t = 1; t < priors.count; t++)
        assert_true(overlaps[t] > 0 && overlaps[t] <= overlaps[t - 1]);
    arena_free(&memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlaps),
        cmocka_unit_test(priors_come_in_fluids_order),
        cmocka_unit_test(decoding_undoes_encoding),
        cmocka_unit_test(the_best_prior_is_in_a_nearest_cell),
        cmocka_unit_test(matching_follows_its_definition),
        cmocka_unit_test(equal_truths_take_the_priors_from_the_best_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
