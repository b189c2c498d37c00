#include "device/cpu/zones.h"

enum { SIDE_ZONES = 3, SHORTEST_RUN = 16, LONGEST_SIDE = 64 };

/* On a large image, the edges are too small a share to repay their short runs. */
static bool repays_zones(const patches *p) {
    return !p->in_place && p->tap_depth >= SHORTEST_RUN && p->y.taps <= MOST_RUNS &&
           p->x.taps <= MOST_RUNS && min_int(p->y.target, p->x.target) > 1 &&
           max_int(p->y.target, p->x.target) <= LONGEST_SIDE;
}

/* The first position, those between, or the last. */
static range positions_of(const patch_axis *a, int index) {
    const int starts[] = {0, 1, a->target - 1, a->target};
    return (range){starts[index], starts[index + 1]};
}

static bool skips(const patch_axis *a, int in_phase, range positions, int tap) {
    return positions.end == positions.first + 1 && reads_padding(a, in_phase, positions.first, tap);
}

static void find_runs(const patches *p, phase ph, patch_area area, const int *taps, int depth,
                      zone *z) {
    for (int first = 0; first < depth; first += p->tap_depth, taps++) {
        if (skips(&p->y, ph.y, area.y, *taps / p->x.taps) ||
            skips(&p->x, ph.x, area.x, *taps % p->x.taps))
            continue;
        if (z->run_count == 0 || z->runs[z->run_count - 1].end < first)
            z->runs[z->run_count++].first = first;
        z->runs[z->run_count - 1].end = first + p->tap_depth;
    }
    /* Pixels that see nothing but padding still need their zeros. */
    if (z->run_count == 0) z->runs[z->run_count++] = (range){0, depth};
}

zoning list_zones(const patches *p, range pixels, phase ph, const int *taps, int depth,
                  pixel_lists to) {
    if (!repays_zones(p)) return one_zone(list_pixels(p, pixels, ph, whole_area(p), to), depth);
    zoning zones = {.count = MOST_ZONES};
    for (int i = 0, listed = 0; i < MOST_ZONES; i++) {
        patch_area area = {positions_of(&p->y, i / SIDE_ZONES),
                           positions_of(&p->x, i % SIDE_ZONES)};
        pixel_lists rest = {to.offsets + listed, to.out_offsets + listed, to.out_pitch};
        zone *z = &zones.at[i];
        z->rows = (range){listed, listed + list_pixels(p, pixels, ph, area, rest)};
        if (z->rows.end > listed) find_runs(p, ph, area, taps, depth, z);
        listed = z->rows.end;
    }
    return zones;
}
