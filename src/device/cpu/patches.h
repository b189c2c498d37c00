/* The image side of a contraction, as a matrix of pixels by (tap, channel) that is never built.
 *
 * Once the source is padded, an element's address is a pixel's offset plus a tap's. So a task
 * copies the lines that it needs into a padded slab, through the prologue, or reads in place if
 * there is neither, and hands the micro-kernel two tables. A strided data gradient is split by
 * phase: the pixels that share a remainder share their taps, and nothing is multiplied by stuffed
 * zeros. In bf16 the slab holds rounded values, and a zero after an odd number of channels. */
#ifndef KEEL_DEVICE_CPU_PATCHES_H
#define KEEL_DEVICE_CPU_PATCHES_H

#include "device/cpu/driver.h"

/* Target position t has phase (t + shift) % phases. Its taps lie from its anchor,
 * (t * step + shift) / phases, to `reach` beyond. Position i there is i * gap - before in the
 * source. */
typedef struct patch_axis {
    int source, target, taps, dilation;
    int step, phases, shift, reach;
    int gap, before;
    int extent;    /* of what is read from: the slab, or the source itself */
    bool mirrored; /* taps run backwards, as in a data gradient */
} patch_axis;

typedef struct patches {
    patch_axis y, x;
    int source_pitch; /* from pixel to pixel */
    range channels;   /* those that are read */
    int tap_depth;    /* the terms that one output takes at a tap */
    int pixel_pitch;  /* in what is read from */
    view_kind kind;   /* likewise */
    term_form form;
    bool swaps_channels; /* its table lists them in the order of a chain of pairs */
    bool in_place;
} patches;

term_form term_form_of(const contract_arguments *a, const cpu_isa *isa);
patches patches_of(const contract_arguments *a, const cpu_isa *isa, range channels);
/* The room for any range of so many target pixels, or of fewer, or with fewer channels. */
int64_t slab_floats(const patches *p, int pixels);
/* Returns what the offsets below count from, for these target pixels. */
void *prepare_slab(const patches *p, const cpu_task *task, range pixels, float *slab);

/* What prepare_slab() reads for those pixels, or the micro-kernel in its place. */
errand source_errand(const patches *p, const cpu_task *task, range pixels);

/* The image in a slot, which has so many channels in all, from one of them on. */
typed_matrix image_from(const cpu_task *task, int slot, int channels, int channel);

typedef struct phase {
    int y, x;
} phase;

/* A rectangle of each sample's target positions. */
typedef struct patch_area {
    range y, x;
} patch_area;

static inline patch_area whole_area(const patches *p) {
    return (patch_area){{0, p->y.target}, {0, p->x.target}};
}

/* For each pixel: its offset in the slab, and its number in the task times `out_pitch`. */
typedef struct pixel_lists {
    int *offsets, *out_offsets;
    int out_pitch;
} pixel_lists;

/* Lists those of the pixels that are in one phase and one area. Returns how many. */
int list_pixels(const patches *p, range pixels, phase ph, patch_area area, pixel_lists to);
/* For a tap that the phase uses. */
bool reads_padding(const patch_axis *a, int in_phase, int target, int tap);
/* Lists the offsets of one phase's (tap, channel) pairs, and the taps' numbers. Returns how many
 * pairs. */
int list_taps(const patches *p, phase ph, int *offsets, int *taps);

#endif
