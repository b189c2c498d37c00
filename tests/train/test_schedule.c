/* Schedules against their formulas, computed with the C library. */
#include <math.h>

#include "support/testing.h"
#include "train/recipe/schedule.h"

enum { STEPS = 10 }; /* in an epoch */

static void check_rate(const schedule *s, int64_t step, double wanted) {
    double got = schedule_rate(s, step, STEPS);
    if (!(fabs(got - wanted) <= 1e-12))
        FAIL_TEST("step %lld: the rate is %.17g, not %.17g", (long long)step, got, wanted);
}

static double cosine(double epoch, double epochs) {
    return (1 + cos(M_PI * epoch / epochs)) / 2;
}

static void piecewise_changes_on_the_milestone(void **state) {
    (void)state;
    schedule s = {.kind = SCHEDULE_PIECEWISE,
                  .rate = 2,
                  .epochs = 5,
                  .milestones = {(double[]){0.3, 2}, 2},
                  .decay = 0.1};
    check_rate(&s, 2, 2);
    check_rate(&s, 3, 0.2);
    check_rate(&s, 19, 0.2);
    check_rate(&s, 20, 0.02);
    s.factors = (real_list){(double[]){0.5, 0.125}, 2};
    check_rate(&s, 2, 2);
    check_rate(&s, 3, 1);
    check_rate(&s, 49, 0.25);
}

static void smooth_and_stepped_decays_follow_their_formulas(void **state) {
    (void)state;
    schedule s = {.rate = 0.5, .epochs = 7, .decay = 0.3, .decay_every = 1.5};
    for (int64_t step = 0; step < s.epochs * STEPS; step++) {
        double at = (double)step;
        s.staircase = false;
        s.kind = SCHEDULE_CONSTANT;
        check_rate(&s, step, 0.5);
        s.kind = SCHEDULE_EXPONENTIAL;
        check_rate(&s, step, 0.5 * pow(0.3, at / 15));
        s.kind = SCHEDULE_COSINE;
        check_rate(&s, step, 0.5 * cosine(at / STEPS, 7));
        s.staircase = true;
        check_rate(&s, step, 0.5 * cosine(floor(at / STEPS), 7));
        s.kind = SCHEDULE_EXPONENTIAL;
        check_rate(&s, step, 0.5 * pow(0.3, floor(at / 15)));
    }
}

static void a_stair_falls_on_its_step_when_its_length_is_a_fraction(void **state) {
    (void)state;
    schedule s = {.kind = SCHEDULE_EXPONENTIAL,
                  .rate = 1,
                  .epochs = 5,
                  .decay = 0.5,
                  .decay_every = 0.1,
                  .staircase = true};
    for (int step = 0; step < 30; step++) check_rate(&s, step, pow(0.5, step));
}

static void warmup_rises_evenly_and_does_not_shift_the_rest(void **state) {
    (void)state;
    schedule s = {.kind = SCHEDULE_COSINE, .rate = 1, .epochs = 4, .warmup = 0.4};
    for (int step = 0; step < 4; step++) check_rate(&s, step, 0.2 * (step + 1));
    check_rate(&s, 4, cosine(0.4, 4));
}

static void an_extended_run_keeps_the_rates_that_it_has_used(void **state) {
    (void)state;
    schedule s = {.kind = SCHEDULE_COSINE,
                  .rate = 1,
                  .epochs = 9,
                  .extensions = {(extension[]){{13, 2}, {40, 4}}, 2}};
    check_rate(&s, 12, cosine(1.2, 2));
    check_rate(&s, 13, cosine(1.3, 4));
    check_rate(&s, 39, cosine(3.9, 4));
    check_rate(&s, 40, cosine(4, 9));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(piecewise_changes_on_the_milestone),
        cmocka_unit_test(smooth_and_stepped_decays_follow_their_formulas),
        cmocka_unit_test(a_stair_falls_on_its_step_when_its_length_is_a_fraction),
        cmocka_unit_test(warmup_rises_evenly_and_does_not_shift_the_rest),
        cmocka_unit_test(an_extended_run_keeps_the_rates_that_it_has_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
