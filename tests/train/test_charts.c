#include "support/testing.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "train/report/axis.h"
#include "train/report/curve.h"

static bool has_point(const curve_point *points, size_t count, curve_point wanted) {
    for (size_t i = 0; i < count; i++)
        if (points[i].x == wanted.x && points[i].y == wanted.y) return true;
    return false;
}

static void a_curve_of_any_length_keeps_its_ends_and_its_spikes(void **state) {
    (void)state;
    static const int lengths[] = {3, 160, 161, 320, 321, 1000, 100003};
    for (size_t k = 0; k < COUNT(lengths); k++) {
        int length = lengths[k], high = length / 3 + 1, low = 2 * length / 3 + 1;
        curve c = {0};
        for (int x = 1; x <= length; x++) {
            double y = x == high ? 9 : x % 5;
            curve_add(&c, (curve_point){x, x == low ? -9 : y});
            curve_add(&c, (curve_point){x + 0.5, NAN});
        }
        curve_point points[MOST_CURVE_POINTS];
        size_t count = curve_points(&c, points);
        if (length <= CURVE_STRETCHES) assert_int_equal(count, length);
        assert_true(points[0].x == 1 && points[count - 1].x == length);
        assert_true(has_point(points, count, (curve_point){high, 9}));
        assert_true(has_point(points, count, (curve_point){low, -9}));
        for (size_t i = 1; i < count; i++) {
            double gap = points[i].x - points[i - 1].x;
            assert_true(gap > 0 && gap <= 1 + 4.0 * length / CURVE_STRETCHES);
        }
    }
}

/* Each label must read as the value that lies at its tick. */
static void check_axis(chart_axis a, double low, double high) {
    if (a.tick_count < 2 || !(a.low < a.high) || a.ticks[a.tick_count - 1] > a.high)
        FAIL_TEST("%zu ticks from %g to %g, for %g to %g", a.tick_count, a.low, a.high, low, high);
    assert_true(axis_place(&a, low) <= axis_place(&a, high));
    for (size_t i = 0; i < a.tick_count; i++) {
        short_text label = axis_label(&a, i);
        double place = (a.ticks[i] - a.low) / (a.high - a.low);
        if (!(fabs(axis_place(&a, strtod(label.text, NULL)) - place) < 1e-3))
            FAIL_TEST("%s is at %g of the axis for %g to %g", label.text, place, low, high);
    }
}

static void check_cover(chart_axis a, double low, double high) {
    check_axis(a, low, high);
    double from = strtod(axis_label(&a, 0).text, NULL);
    double to = strtod(axis_label(&a, a.tick_count - 1).text, NULL);
    double slack = 1e-5 * (a.is_logarithmic ? low : to - from);
    if (from > low + slack || to < high - slack - 1e-5 * fabs(to) * a.is_logarithmic)
        FAIL_TEST("%.17g to %.17g does not cover %.17g to %.17g", from, to, low, high);
}

static void axes_cover_their_values_with_true_labels(void **state) {
    (void)state;
    for (int power = -30; power <= 30; power += 3)
        for (int start = -13; start <= 13; start++)
            for (int span = -24; span <= 24; span++) {
                double low = start * pow(10, power), high = low + pow(10, power + span * 0.45);
                check_cover(axis_linear(low, high), low, high);
                check_cover(axis_for_positives(low, high), low, high);
                check_cover(axis_linear(low, low), low, low);
            }
    for (int epochs = 1; epochs < 3000; epochs++) check_axis(axis_of_epochs(epochs), 0, epochs);
}

static void axes_survive_the_ends_of_the_number_line(void **state) {
    (void)state;
    static const double ends[] = {-DBL_MAX, -1, 0, 5e-324, DBL_MIN, 1e-300, 1, 1e299, DBL_MAX};
    for (size_t low = 0; low < COUNT(ends); low++)
        for (size_t high = low; high < COUNT(ends); high++)
            check_axis(axis_for_positives(ends[low], ends[high]), ends[low], ends[high]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_curve_of_any_length_keeps_its_ends_and_its_spikes),
        cmocka_unit_test(axes_cover_their_values_with_true_labels),
        cmocka_unit_test(axes_survive_the_ends_of_the_number_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
