/* Colour jitter: torchvision's four adjustments, in a fixed order. */
#ifndef KEEL_IMAGE_COLOUR_H
#define KEEL_IMAGE_COLOUR_H

#include "image/chance.h"
#include "image/settings.h"

/* {0} changes nothing. */
typedef struct colour_shift {
    /* From -1 to 1: a pixel moves away from black, from the picture's mean grey and from its own
     * grey by these shares of its distance. */
    double brightness, contrast, saturation;
    double hue; /* a share of the colour wheel, from red towards green: -0.5 to 0.5 */
} colour_shift;

colour_shift colour_draw(const image_augmentation *augmentation, sample_key key);
void colour_apply(const image *picture, colour_shift shift);

#endif
