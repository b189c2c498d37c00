#include "train/report/curve.h"

#include <math.h>

static curve_stretch joined(curve_stretch a, curve_stretch b) {
    return (curve_stretch){b.lowest.y < a.lowest.y ? b.lowest : a.lowest,
                           b.highest.y > a.highest.y ? b.highest : a.highest};
}

static void halve(curve *c) {
    for (size_t i = 0; i < CURVE_STRETCHES / 2; i++)
        c->stretches[i] = joined(c->stretches[2 * i], c->stretches[2 * i + 1]);
    c->halvings++;
}

void curve_add(curve *c, curve_point p) {
    if (!isfinite(p.y)) return;
    if (c->added >> c->halvings == CURVE_STRETCHES) halve(c);
    size_t at = c->added >> c->halvings;
    bool begins_stretch = at << c->halvings == c->added;
    curve_stretch alone = {p, p};
    c->stretches[at] = begins_stretch ? alone : joined(c->stretches[at], alone);
    if (c->added++ == 0) c->first = p;
    c->last = p;
}

static size_t append_if_later(curve_point *points, size_t count, curve_point p) {
    if (p.x > points[count - 1].x) points[count++] = p;
    return count;
}

size_t curve_points(const curve *c, curve_point points[MOST_CURVE_POINTS]) {
    if (c->added == 0) return 0;
    size_t count = 1;
    points[0] = c->first;
    for (size_t i = 0; i <= (c->added - 1) >> c->halvings; i++) {
        curve_stretch s = c->stretches[i];
        bool rises = s.lowest.x < s.highest.x;
        count = append_if_later(points, count, rises ? s.lowest : s.highest);
        count = append_if_later(points, count, rises ? s.highest : s.lowest);
    }
    return append_if_later(points, count, c->last);
}
