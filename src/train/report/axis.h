/* The range and the ticks of a chart's axis. */
#ifndef KEEL_TRAIN_REPORT_AXIS_H
#define KEEL_TRAIN_REPORT_AXIS_H

#include "base/strbuf.h"

enum { MOST_TICKS = 8 };

typedef struct chart_axis {
    double low, high; /* of the logarithms, if it is logarithmic */
    bool is_logarithmic;
    double ticks[MOST_TICKS];
    size_t tick_count;
} chart_axis;

/* Each covers the finite values from `low` to `high`, and ends on ticks. The second is logarithmic
 * if that shows them better. */
chart_axis axis_linear(double low, double high);
chart_axis axis_for_positives(double low, double high);
/* From 0 to at least 1, with ticks at whole numbers. */
chart_axis axis_of_epochs(double epochs);

/* From 0 at the low end to 1 at the high one. */
double axis_place(const chart_axis *a, double value);
short_text axis_label(const chart_axis *a, size_t tick);

#endif
