/* Where a decoder puts its rows. They come in the file's orientation and land upright, so turning
 * a picture takes no second copy of it. */
#ifndef KEEL_IMAGE_CANVAS_H
#define KEEL_IMAGE_CANVAS_H

#include "image/image.h"

typedef struct canvas {
    uint8_t *origin;        /* of the file's top left pixel */
    ptrdiff_t across, down; /* bytes to the file's next pixel, and to its next row */
    /* For a mask: alpha is dropped, and a grey level or a palette's index lands as it is stored, as
     * a number of three bytes with the highest first. */
    bool verbatim;
    image_palette *palette; /* where a verbatim canvas takes the file's */
} canvas;

/* `count` pixels of row `y`, at x, x + step, x + 2 * step... */
typedef struct pixel_run {
    int x, y, step, count;
} pixel_run;

/* The upright size of a stored one, and the other way round. */
image_size size_turned(image_size size, int orientation);
/* Of margins after the file's last column and row, those that end up on the left and on top. */
image_size leading_margins(image_size margins, int orientation);
canvas canvas_over(const image *upright, int orientation);

/* `channels` is 3 for RGB, or 4 for RGB and alpha, which is laid over white. */
void canvas_put(const canvas *c, pixel_run run, const uint8_t *pixels, int channels);

/* For a verbatim canvas. Each pixel takes `stride` bytes, and starts with a number of `bytes`. */
void canvas_put_numbers(const canvas *c, pixel_run run, const uint8_t *pixels, size_t bytes,
                        size_t stride);

static inline pixel_run whole_row(int y, int width) {
    return (pixel_run){.y = y, .step = 1, .count = width};
}

/* The product of two bytes that stand for 0 to 1, rounded. */
static inline uint8_t byte_product(unsigned a, unsigned b) {
    return (uint8_t)((a * b + 127) / 255);
}

#endif
