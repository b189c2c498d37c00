/* The image side of a contraction, as a matrix of pixels by (tap, channel) that is never built.
 *
 * Once the source is padded, an element's address is a pixel's offset plus a tap's. So a task
 * copies the lines that it needs into a padded slab, or reads in place if none are padded, and
 * hands the micro-kernel two tables. A strided data gradient is split by phase: the pixels that
 * share a remainder share their taps, and nothing is multiplied by stuffed zeros. */
#ifndef KEEL_DEVICE_CPU_PATCHES_H
#define KEEL_DEVICE_CPU_PATCHES_H

#include "device/cpu/isa.h"

/* Target position t has phase (t + shift) % phases. Its taps lie from its anchor,
 * (t * step + shift) / phases, to `reach` beyond, in the padded source. */
typedef struct patch_axis {
    int source, target, taps, dilation;
    int step, phases, shift, reach;
    int before;    /* padding ahead of the source; negative if its start is never read */
    int extent;    /* of what is read from: the padded source, or the source itself */
    bool mirrored; /* taps run backwards, as in a data gradient */
} patch_axis;

typedef struct patches {
    patch_axis y, x;
    int source_channels, channels; /* of the image, and of one group */
    int pixel_pitch;               /* in what is read from */
    bool in_place;
} patches;

/* Lines count through the samples: sample * height + row. */
patches patches_of(const contract_arguments *a);
int64_t slab_floats(const patches *p, int lines);
/* Returns what the offsets below count from, for these target lines and one group's channels. */
const float *prepare_slab(const patches *p, const cpu_isa *isa, float *source, range lines,
                          float *slab);

typedef struct phase {
    int y, x;
} phase;

/* Lists the pixels of one phase: each one's offset in the slab, and its number among `lines`
 * times `out_pitch`. Returns how many. */
int list_pixels(const patches *p, range lines, phase ph, int *offsets, int *out_offsets,
                int out_pitch);
/* Lists the offsets of one phase's (tap, channel) pairs, and the taps' numbers. Returns how many
 * pairs. */
int list_taps(const patches *p, phase ph, int *offsets, int *taps);

#endif
