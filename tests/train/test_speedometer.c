/* Time is made to pass by leaving out a negative amount. The margins are far beyond any delay. */
#include <string.h>

#include "support/testing.h"
#include "train/loop/speedometer.h"

enum { STEP_SECONDS = 10000, STEP_SAMPLES = 50000, STEPS = 3 };

static bool count_blame(void *context, const keel_event *event) {
    *(int *)context += strstr(event->text, "loading is the bottleneck") != NULL;
    return true;
}

/* The first step waits longest, as the queue is still empty. */
static int blames_after(speedometer *s, double share_waited) {
    int blames = 0;
    reporter report = {.listener = count_blame, .context = &blames};
    for (int step = 0; step < STEPS; step++) {
        speedometer_leave_out(s, -STEP_SECONDS);
        speedometer_count(s, STEP_SAMPLES, STEP_SECONDS * (1 + step * share_waited), &report);
    }
    return blames;
}

static void a_slow_first_step_counts_for_nothing(void **state) {
    (void)state;
    speedometer s = {0};
    assert_int_equal(blames_after(&s, 0.1), 0);
    assert_float_equal(speedometer_rate(&s), 5, 0.1);
}

static void slow_loading_is_blamed_once(void **state) {
    (void)state;
    assert_int_equal(blames_after(&(speedometer){0}, 0.5), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_first_step_counts_for_nothing),
        cmocka_unit_test(slow_loading_is_blamed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
