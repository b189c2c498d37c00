/* Skipping the taps that read only padding, which are a tenth of a 3x3 convolution's at 14x14. No
 * bit changes, since a contraction stores its sum plus 0. */
#ifndef KEEL_DEVICE_CPU_ZONES_H
#define KEEL_DEVICE_CPU_ZONES_H

#include "device/cpu/patches.h"

enum { MOST_RUNS = 3, MOST_ZONES = 9 };

/* The rows of a product whose chains take the same runs of its depth: the pixels of a corner, of an
 * edge or of the inside. */
typedef struct zone {
    range rows;
    int run_count;
    range runs[MOST_RUNS];
} zone;

typedef struct zoning {
    int count;
    zone at[MOST_ZONES];
} zoning;

static inline zoning one_zone(int rows, int depth) {
    return (zoning){1, {{{0, rows}, 1, {{0, depth}}}}};
}

/* Lists one phase's pixels, zone after zone. `taps` and `depth` are from list_taps(). */
zoning list_zones(const patches *p, range pixels, phase ph, const int *taps, int depth,
                  pixel_lists to);

#endif
