#include "train/report/axis.h"

#include <math.h>
#include <stdio.h>

#include "base/text_number.h"
#include "kernels/portable_math.h"

/* Rounding both ends outwards adds up to one step, and a tick ends each step. */
enum { MOST_STEPS = MOST_TICKS - 2, LEAST_LOGARITHMIC_RATIO = 100 };

/* Beyond these, a range could overflow or its step vanish. */
static const double largest = 1e300, smallest = 1e-300;

/* 1, 2 or 5 times a power of ten. */
static double round_step(double span) {
    double least = span / MOST_STEPS, power = power_of_ten_below(least);
    if (power >= least) return power;
    if (2 * power >= least) return 2 * power;
    return 5 * power >= least ? 5 * power : 10 * power;
}

/* An end that is on a tick, but for rounding, takes no further step. */
static chart_axis axis_by_steps(double low, double high, double step) {
    double first = floor(low / step + 1e-6), last = ceil(high / step - 1e-6);
    chart_axis a = {.low = first * step, .high = last * step};
    for (; a.tick_count < MOST_TICKS && first + (double)a.tick_count <= last; a.tick_count++)
        a.ticks[a.tick_count] = (first + (double)a.tick_count) * step;
    return a;
}

chart_axis axis_linear(double low, double high) {
    low = fmin(fmax(low, -largest), largest);
    high = fmin(fmax(high, -largest), largest);
    /* A constant is shown with 0, since an accuracy of 1 should not be given room above it. */
    if (high - low <= 1e-9 * fabs(high)) {
        low = fmin(low, 0);
        high = fmax(high, 0);
    }
    if (high - low < smallest) high = low + 1;
    return axis_by_steps(low, high, round_step(high - low));
}

static double decades(double value) {
    return portable_log(fmin(fmax(value, smallest), largest)) / M_LN10;
}

chart_axis axis_for_positives(double low, double high) {
    if (low < smallest || high / low < LEAST_LOGARITHMIC_RATIO || low > largest / 10)
        return axis_linear(low, high);
    low = decades(low);
    high = decades(high);
    chart_axis a = axis_by_steps(low, high, fmax(1, round_step(high - low)));
    a.is_logarithmic = true;
    return a;
}

chart_axis axis_of_epochs(double epochs) {
    epochs = fmax(1, ceil(epochs));
    chart_axis a = axis_by_steps(0, epochs, fmax(1, round_step(epochs)));
    if (a.high > epochs) a.tick_count--;
    a.high = epochs;
    return a;
}

double axis_place(const chart_axis *a, double value) {
    double place = ((a->is_logarithmic ? decades(value) : value) - a->low) / (a->high - a->low);
    return fmin(fmax(place, 0), 1);
}

short_text axis_label(const chart_axis *a, size_t tick) {
    short_text shown;
    double value = a->ticks[tick];
    if (a->is_logarithmic && fabs(value) > 4)
        (void)snprintf(shown.text, sizeof shown.text, "1e%d", (int)value);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%.11g",
                       a->is_logarithmic ? portable_pow(10, value) : value);
    return shown;
}
