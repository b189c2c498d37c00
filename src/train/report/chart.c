#include "train/report/chart.h"

#include <math.h>
#include <string.h>

#include "train/report/axis.h"
#include "train/report/html.h"

/* A unit is about half a pixel, so whole numbers do, and they are quick to write. */
enum {
    WIDTH = 680,
    LINES_HEIGHT = 440,
    PAIRS_HEIGHT = 620,
    LETTER = 13,
    GAP = 14,
    LINE_OF_TEXT = 30,
    MOST_DOTTED_POINTS = 30,
};

typedef struct plot {
    strbuf *html;
    chart_axis across, up;
    int left, right, top, bottom;
} plot;

static int x_of(const plot *p, double place) {
    return p->left + (int)(place * (p->right - p->left) + 0.5);
}

static int y_of(const plot *p, double place) {
    return p->bottom - (int)(place * (p->bottom - p->top) + 0.5);
}

/* `form` is a piece of a path or an element, with a %d for each of x and y. */
#define PUT_POINT(p, form, x, y)                                                                   \
    strbuf_format((p)->html, form, x_of(p, axis_place(&(p)->across, x)),                           \
                  y_of(p, axis_place(&(p)->up, y)))

/* ---- The frame ---- */

static int widest_label(const chart_axis *a) {
    int64_t letters = 0;
    for (size_t i = 0; i < a->tick_count; i++)
        letters = max_i64(letters, (int64_t)strlen(axis_label(a, i).text));
    return (int)letters * LETTER;
}

static double tick_place(const chart_axis *a, size_t tick) {
    return (a->ticks[tick] - a->low) / (a->high - a->low);
}

static void draw_ticks(const plot *p) {
    for (size_t i = 0; i < p->up.tick_count; i++) {
        int y = y_of(p, tick_place(&p->up, i));
        strbuf_format(p->html,
                      "<path class=grid d=\"M%d %dH%d\"/><text class=y x=%d y=%d>%s</text>",
                      p->left, y, p->right, p->left - GAP, y, axis_label(&p->up, i).text);
    }
    int room = (p->right - p->left) / (int)p->across.tick_count;
    size_t every = (size_t)ceil_div(widest_label(&p->across), max_i64(room, 1));
    for (size_t i = 0; i < p->across.tick_count; i += every)
        strbuf_format(p->html, "<text x=%d y=%d>%s</text>", x_of(p, tick_place(&p->across, i)),
                      p->bottom + LINE_OF_TEXT, axis_label(&p->across, i).text);
}

/* `up_name` may be NULL. */
static void begin_plot(plot *p, const char *title, int height, const char *across_name,
                       const char *up_name) {
    p->left = widest_label(&p->up) + GAP + (up_name ? LINE_OF_TEXT + GAP : 0);
    p->right = WIDTH - GAP - widest_label(&p->across) / 2;
    p->top = GAP;
    p->bottom = height - 2 * LINE_OF_TEXT - GAP;
    strbuf_format(p->html, "<svg class=chart viewBox=\"0 0 %d %d\" role=img aria-label=\"%s\">\n",
                  WIDTH, height, title);
    draw_ticks(p);
    strbuf_format(p->html, "<text x=%d y=%d>%s</text>\n", x_of(p, 0.5), height - GAP, across_name);
    if (up_name)
        strbuf_format(p->html, "<text transform=\"rotate(-90)\" x=%d y=%d>%s</text>\n",
                      -y_of(p, 0.5), GAP, up_name);
}

/* ---- Lines ---- */

static bool has_points(const chart_line *line) {
    return line->curve && line->curve->added > 0;
}

static chart_axis axis_around(const line_chart *chart) {
    double low = INFINITY, high = -INFINITY;
    FOR_EACH (const chart_line, line, chart->lines, MOST_CHART_LINES) {
        curve_point points[MOST_CURVE_POINTS];
        size_t count = has_points(line) ? curve_points(line->curve, points) : 0;
        for (size_t i = 0; i < count; i++) {
            low = fmin(low, points[i].y);
            high = fmax(high, points[i].y);
        }
    }
    if (low > high) return axis_linear(0, 1);
    if (chart->starts_at_zero) low = 0;
    return chart->is_linear ? axis_linear(low, high) : axis_for_positives(low, high);
}

static void draw_line(const plot *p, const chart_line *line) {
    curve_point points[MOST_CURVE_POINTS];
    size_t count = curve_points(line->curve, points);
    strbuf_format(p->html, "<polyline class=%s points=\"", line->style);
    for (size_t i = 0; i < count; i++) PUT_POINT(p, "%d,%d ", points[i].x, points[i].y);
    html_put(p->html, "\"/>\n");
    if (count > MOST_DOTTED_POINTS) return;
    strbuf_format(p->html, "<path class=\"dots %s\" d=\"", line->style);
    for (size_t i = 0; i < count; i++) PUT_POINT(p, "M%d %dh0", points[i].x, points[i].y);
    html_put(p->html, "\"/>\n");
}

void chart_lines(strbuf *html, const line_chart *chart) {
    const chart_line *end = chart->lines + MOST_CHART_LINES;
    plot p = {.html = html, .across = axis_of_epochs(chart->epochs), .up = axis_around(chart)};
    strbuf_format(html, "<section><header><h2>%s</h2><p class=legend>", chart->title);
    for (const chart_line *line = chart->lines; line < end; line++)
        if (has_points(line) && line->name.text[0])
            strbuf_format(html, "<span class=%s>%s</span>", line->style, line->name.text);
    html_put(html, "</p></header>\n");
    begin_plot(&p, chart->title, LINES_HEIGHT, "epoch", NULL);
    for (const chart_line *line = chart->lines; line < end; line++)
        if (has_points(line)) draw_line(&p, line);
    if (chart->best.x > 0)
        PUT_POINT(&p, "<circle class=val r=12 cx=%d cy=%d><title>best</title></circle>\n",
                  chart->best.x, chart->best.y);
    html_put(html, "</svg></section>\n");
}

/* ---- Pairs ---- */

void chart_pairs(strbuf *html, const value_pair *pairs, size_t count) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, fmin(pairs[i].truth, pairs[i].answer));
        high = fmax(high, fmax(pairs[i].truth, pairs[i].answer));
    }
    chart_axis both = axis_linear(low, high);
    plot p = {.html = html, .across = both, .up = both};
    begin_plot(&p, "Predictions against the truth", PAIRS_HEIGHT, "truth", "prediction");
    strbuf_format(html, "<path class=ideal d=\"M%d %dL%d %d\"/>\n<g class=pairs>", p.left, p.bottom,
                  p.right, p.top);
    for (size_t i = 0; i < count; i++)
        PUT_POINT(&p, "<circle r=5 cx=%d cy=%d />", pairs[i].truth, pairs[i].answer);
    html_put(html, "</g></svg>\n");
}
