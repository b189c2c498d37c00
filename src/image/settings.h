/* How a photo becomes a network's input. Whoever fills these in checks the ranges. */
#ifndef KEEL_IMAGE_SETTINGS_H
#define KEEL_IMAGE_SETTINGS_H

#include "image/image.h"

typedef enum image_filter { FILTER_BILINEAR, FILTER_BICUBIC } image_filter;
typedef enum channel_order { CHANNELS_RGB, CHANNELS_BGR } channel_order;

/* What a set of weights expects, in training and after it. */
typedef struct image_preparation {
    image_size size;
    /* Above 0, up to 1. A photo is resized to cover size / crop_share, and its middle is kept. */
    double crop_share;
    image_filter filter;
    channel_order order;
    /* The network gets (byte / 255 - mean) / deviation. Both are in the network's order. */
    float mean[IMAGE_CHANNELS], deviation[IMAGE_CHANNELS];
} image_preparation;

/* What varies at random in training. {0} varies nothing. */
typedef struct image_augmentation {
    /* A random crop takes the place of the middle one, unless area[1] is 0. These are the least and
     * the most of its share of the photo's area (up to 1), and of its width over its height,
     * relative to that of the network's input (above 0). */
    double area[2], aspect[2];
    double flip; /* the chance of swapping left and right */
    /* Each is multiplied by a factor between 1 - amount and 1 + amount; amounts are 0 to 1. */
    double brightness, contrast, saturation;
    double hue; /* turned by up to this share of the colour wheel either way: 0 to 0.5 */
} image_augmentation;

#endif
