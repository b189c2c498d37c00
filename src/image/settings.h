/* How a photo becomes a network's input. Whoever fills these in checks the ranges. */
#ifndef KEEL_IMAGE_SETTINGS_H
#define KEEL_IMAGE_SETTINGS_H

#include "image/image.h"

enum { MOST_EXPANSION = 16 };

typedef enum image_filter { FILTER_BILINEAR, FILTER_BICUBIC, FILTER_LANCZOS } image_filter;
typedef enum channel_order { CHANNELS_RGB, CHANNELS_BGR } channel_order;

/* What a set of weights expects, in training and after it. */
typedef struct image_preparation {
    image_size size;
    /* Above 0, up to 1. A photo is resized to cover size / crop_share, and its middle is kept. */
    double crop_share;
    /* All of a photo is resized to `size`, whatever its shape, and crop_share is unused. That is
     * for tasks that mark places in it. */
    bool stretched;
    image_filter filter;
    channel_order order;
    /* The network gets (byte / 255 - mean) / deviation. Both are in the network's order. */
    float mean[IMAGE_CHANNELS], deviation[IMAGE_CHANNELS];
} image_preparation;

/* What varies at random in training: a photo is expanded, cropped and flipped, in that order, and
 * its colours shift. {0} varies nothing. */
typedef struct image_augmentation {
    /* The photo lies anywhere on a backdrop of the mean colour, whose sides are from 1 to `expand`
     * times its own: up to MOST_EXPANSION. */
    double expand;
    /* A random crop takes the place of the middle one. These are the least and the most of its
     * share of the area (up to 1), and of its width over its height (above 0), relative to that of
     * the middle crop. */
    double area[2], aspect[2];
    /* Where there are boxes: the least and the most IoU that a crop is asked to have with one. */
    double overlap[2];
    /* Each is multiplied by a factor between 1 - amount and 1 + amount; amounts are 0 to 1. */
    double brightness, contrast, saturation;
    double hue; /* turned by up to this share of the colour wheel either way: 0 to 0.5 */
    /* How often each of the above is done, and a swap of left and right: 0 to 1. */
    struct {
        double expand, crop, flip, brightness, contrast, saturation, hue;
    } chance;
} image_augmentation;

#endif
