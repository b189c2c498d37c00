/* What the drivers of contractions share. In every direction the left operand is an image's
 * patches, read through tables, and the right one is packed into panels that stay in cache:
 *
 *   direction         rows             depth            right operand
 *   forward           output pixels    tap, channel     the filter
 *   data gradient     input pixels     tap, channel     the filter, each tap transposed
 *   filter gradient   tap, channel     a chain's pixels the output's gradient
 *
 * A depthwise convolution counts as one group, in which each column reads its own channel. */
#ifndef KEEL_DEVICE_CPU_PANELS_H
#define KEEL_DEVICE_CPU_PANELS_H

#include "device/cpu/zones.h"

enum {
    /* A task's share of the second-level cache. */
    CACHED_FLOATS = 96 << 10,
    /* Fewer rows would not repay packing a panel. */
    FEWEST_ROWS = 96,
    /* Wider, a depthwise slab would hold few pixels besides its margins. */
    MOST_DEPTHWISE_COLUMNS = 256,
};

typedef struct product_sizes {
    int groups;
    int channels, columns; /* of the left operand's image and of the output, in one group */
    int panels;
    int tasks; /* that would keep the threads busy */
} product_sizes;

product_sizes product_sizes_of(const launch *l, const cpu_isa *isa, int threads);
/* The columns of one group that part `index` of `parts` takes. They are whole panels. */
range columns_of_part(const product_sizes *s, const cpu_isa *isa, int parts, int index);

/* A task's scratch memory. */
typedef struct product_room {
    float *panels; /* two: one is multiplied while the other is filled */
    float *slab, *spare;
    int *pixels, *pairs, *out_rows, *taps;
    void *rest;
} product_room;

/* For products on so many pixels at a time. Returns the bytes before `rest`; `room` is optional. */
int64_t lay_out_room(const patches *p, const cpu_isa *isa, int pixels, int64_t spare_floats,
                     char *scratch, product_room *room);

/* Its terms lie in a block for each of `taps`, or without those, in one block. */
typedef struct right_operand {
    typed_matrix block; /* the first; its pitch is from term to term */
    ptrdiff_t column_pitch, tap_pitch;
    const int *taps;
    int terms; /* of a block */
    term_form form;
    bool is_cached; /* so that it needs no errands */
} right_operand;

/* `whole` has all the depth and all the columns, and no panel. */
void multiply_panels(const cpu_isa *isa, product whole, const zoning *zones,
                     const right_operand *right, float *panels);

#endif
