/* Charts, as inline SVG. */
#ifndef KEEL_TRAIN_REPORT_CHART_H
#define KEEL_TRAIN_REPORT_CHART_H

#include "tasks/findings.h"
#include "train/report/curve.h"

enum { MOST_CHART_LINES = 2 };

typedef struct chart_line {
    const char *style; /* a class of the style sheet */
    short_text name;
    const curve *curve;
} chart_line;

typedef struct line_chart {
    const char *title;
    chart_line lines[MOST_CHART_LINES]; /* those with no points are left out */
    double epochs;
    bool is_linear; /* or else logarithmic, where that shows more */
    bool starts_at_zero;
    curve_point best; /* gets a ring, unless its x is 0 */
} line_chart;

/* Appends a card with the title, a legend and the lines. */
void chart_lines(strbuf *html, const line_chart *chart);
/* Appends a plot of answers against truths. There is at least one pair. */
void chart_pairs(strbuf *html, const value_pair *pairs, size_t count);

#endif
