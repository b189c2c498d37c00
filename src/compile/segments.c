#include "compile/segments.h"

#include <string.h>

#define UNREACHED INT64_MAX

typedef struct cut_point {
    int node, value; /* the first of each after it */
    int64_t stored;  /* the bytes before it that the backward pass reads */
    int64_t width;   /* the bytes that cross it; as many of gradients come back */
    /* With the best cuts up to one here: */
    int64_t kept;
    int previous;
} cut_point;

static const flow_value *value_after(const cutter *c, int point) {
    return &c->flow->values[c->points[point].value];
}

static bool crosses(const flow_value *v, const cut_point *at) {
    return v->last_forward_use >= at->node;
}

cutter cutter_create(arena *a, const flow *f) {
    cutter c = {.flow = f, .points = ARENA_NEW(a, cut_point, (size_t)f->value_count + 1)};
    if (!c.points) return c;
    for (int id = 0; id < f->value_count; id++)
        if (f->values[id].keeping == KEEP_IF_ROOM)
            c.points[c.point_count++] = (cut_point){f->values[id].first_writer, .value = id};
    c.points[c.point_count++].node = f->turn;
    for (int i = 0; i + 1 < c.point_count; i++) {
        const flow_value *v = value_after(&c, i);
        c.points[i + 1].stored = c.points[i].stored + (v->read_backward ? v->bytes : 0);
        for (int later = i + 1; later < c.point_count && crosses(v, &c.points[later]); later++)
            c.points[later].width += v->bytes;
    }
    return c;
}

/* Tries each start for the segment that ends here. */
static void reach(cutter *c, int end, int64_t limit) {
    cut_point *to = &c->points[end];
    to->kept = UNREACHED;
    int64_t highest = to->stored + to->width, crossing = 0;
    for (int start = end - 1; start >= 0; start--) {
        const cut_point *from = &c->points[start];
        const flow_value *v = value_after(c, start);
        if (highest - from->stored > limit) break;
        if (crosses(v, to)) crossing += v->bytes;
        if (from->kept <= limit - (highest - from->stored) && from->kept + crossing < to->kept) {
            to->kept = from->kept + crossing;
            to->previous = start;
        }
        highest = max_i64(highest, from->stored + from->width);
    }
}

static bool can_meet(cutter *c, int64_t limit) {
    for (int end = 1; end < c->point_count; end++) reach(c, end, limit);
    return c->points[c->point_count - 1].kept != UNREACHED;
}

int64_t cutter_least_demand(cutter *c) {
    int64_t low = 0, high = 0;
    for (int i = 0; i < c->point_count; i++)
        high = max_i64(high, c->points[i].stored + c->points[i].width);
    while (high - low > 1 + high / 128) {
        int64_t middle = low + (high - low) / 2;
        *(can_meet(c, middle) ? &high : &low) = middle;
    }
    return high;
}

void cutter_cut(cutter *c, int64_t limit, bool *inside) {
    memset(inside, 0, (size_t)c->flow->value_count * sizeof *inside);
    if (!can_meet(c, limit)) return;
    for (int end = c->points[c->point_count - 1].previous; end > 0; end = c->points[end].previous)
        for (int i = c->points[end].previous; i < end; i++)
            inside[c->points[i].value] = !crosses(value_after(c, i), &c->points[end]);
}
