/* A picture in memory: 8-bit RGB, row after row from the top, with no padding. */
#ifndef KEEL_IMAGE_IMAGE_H
#define KEEL_IMAGE_IMAGE_H

#include "base/error.h"

enum { IMAGE_CHANNELS = 3 };

typedef struct image_size {
    int width, height;
} image_size;

/* Pixel (i, j) covers the square from (i, j) to (i + 1, j + 1). */
typedef struct image_region {
    double x, y, width, height;
} image_region;

typedef struct image_point {
    int x, y;
} image_point;

typedef struct rgb {
    uint8_t levels[IMAGE_CHANNELS];
} rgb;

enum { PALETTE_ENTRIES = 256 };

typedef struct image_palette {
    int count; /* 0 if the file has none */
    rgb colours[PALETTE_ENTRIES];
} image_palette;

typedef struct image {
    image_size size;
    uint8_t *pixels;
} image;

static inline size_t image_area(image_size size) {
    return (size_t)size.width * (size_t)size.height;
}

static inline size_t image_bytes(image_size size) {
    return image_area(size) * IMAGE_CHANNELS;
}

static inline uint8_t *image_at(const image *picture, int x, int y) {
    return picture->pixels + ((size_t)y * (size_t)picture->size.width + (size_t)x) * IMAGE_CHANNELS;
}

/* The pixels start black. */
keel_status image_create(image_size size, image *picture, keel_error *error);
/* Does nothing to {0}, which is also what it leaves. */
void image_destroy(image *picture);

#endif
