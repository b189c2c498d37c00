/* Reading the attributes that several families share. */
#ifndef KEEL_FLUID_OPS_SETTINGS_H
#define KEEL_FLUID_OPS_SETTINGS_H

#include "fluid/builder.h"

/* Makes a negative axis count from the end. After a failure it gives 0. */
int checked_axis(builder *b, int64_t axis, int rank);
/* The same for an attribute that names an axis of `x`. */
int axis_attribute(builder *b, const char *name, int otherwise, const fluid_value *x);

typedef struct integers {
    int count;
    int64_t items[2 * KEEL_MAX_RANK]; /* within 32 bits; one from a variable may be BATCH_SIZE */
} integers;

integers integers_attribute(builder *b, const char *name);
/* Paddle lets variables override such an attribute: those of one slot, or else of another. Their
 * values must follow from shapes alone. Either slot may be NULL. */
integers overridable_integers(builder *b, const char *name, const char *slot,
                              const char *other_slot);
double overridable_number(builder *b, const char *name, double otherwise, const char *slot);
/* With KEEL_BATCH for BATCH_SIZE. */
keel_shape shape_from(builder *b, integers sizes);

/* 1 or the last, as the attribute says "NCHW" or "NHWC". */
int channel_axis(builder *b, const char *name, const fluid_value *x);
/* Fails unless it has four axes. */
fluid_value *image_input(builder *b, const char *slot);
/* One number or two, for height and width. */
void pair_attribute(builder *b, const char *name, int otherwise, int pair[2]);
/* Sets the padding from "paddings" and "padding_algorithm", once the rest of the window is set.
 * `image` is NHWC. */
void read_padding(builder *b, keel_shape image, keel_window *window);

/* The engine checks this too, but would show the shape of `x` as NHWC. */
void expect_window_fits(builder *b, const fluid_value *x, keel_shape image, keel_window window);

#endif
