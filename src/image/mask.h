/* A mask: a picture whose pixels name classes. Here they are the file's own values; which class a
 * value stands for is the data set's business. Any thread may call these. */
#ifndef KEEL_IMAGE_MASK_H
#define KEEL_IMAGE_MASK_H

#include "image/decode.h"
#include "image/view.h"

/* A grey level or a palette's index as it is stored, so 0 or 1 at one bit and up to 65535 at
 * sixteen; or else MASK_COLOUR + 0xRRGGBB. A grey colour counts as its level, so that it does not
 * matter how a mask of greys was saved. Alpha does not count. */
typedef int32_t mask_value;
enum { MASK_COLOUR = 1 << 24, MASK_OUTSIDE = -1 };

typedef struct image_mask {
    image stored; /* upright; release it with image_destroy() */
    bool coloured;
    image_palette palette;
} image_mask;

/* Refuses JPEG and lossy WebP. On failure there is nothing to release. */
keel_status mask_decode(const image_file *file, const image_facts *facts, image_mask *mask,
                        keel_error *error);
/* The most that it holds beside the file, the mask included. */
size_t mask_decode_bytes(const image_facts *facts);

static inline mask_value mask_at(const image_mask *mask, int x, int y) {
    const uint8_t *pixel = image_at(&mask->stored, x, y);
    mask_value number = pixel[0] << 16 | pixel[1] << 8 | pixel[2];
    if (!mask->coloured) return number;
    return pixel[0] == pixel[1] && pixel[1] == pixel[2] ? pixel[0] : MASK_COLOUR + number;
}

/* For a colour, or a level below 256. */
static inline rgb colour_of_value(mask_value v) {
    if (v < MASK_COLOUR) return (rgb){{(uint8_t)v, (uint8_t)v, (uint8_t)v}};
    return (rgb){{(uint8_t)(v >> 16), (uint8_t)(v >> 8), (uint8_t)v}};
}

/* Gives each pixel of an input of that size the value under its centre, or MASK_OUTSIDE where
 * image_render() shows the backdrop. */
void mask_sample(const image_mask *mask, image_view view, image_size input, mask_value *values);

#endif
