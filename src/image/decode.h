/* From a file's bytes to upright pixels. Transparency is laid over white, 16 bits become their
 * upper 8, and colour profiles and gamma are ignored.
 *
 * Any thread may call these. A bad file is KEEL_EINPUT, with a message like
 * "cat.jpg: the JPEG is truncated". */
#ifndef KEEL_IMAGE_DECODE_H
#define KEEL_IMAGE_DECODE_H

#include "image/file.h"
#include "image/image.h"

enum { IMAGE_MAX_SIDE = 65500, IMAGE_MAX_PIXELS = 250 * 1000 * 1000 };

/* What a file's pixels are to a mask. */
typedef enum pixel_kind {
    PIXELS_LOSSY, /* of no use: compression has changed them */
    PIXELS_COLOURS,
    PIXELS_NUMBERS, /* grey levels, or indices into a palette */
} pixel_kind;

typedef struct image_facts {
    image_format format;
    pixel_kind pixels;
    image_size size;      /* upright */
    int orientation;      /* EXIF's, 1 to 8 */
    int max_reduction;    /* it can be decoded at 1/1, 1/2, 1/4... down to 1 over this */
    size_t decoder_bytes; /* the most that decoding holds, beside the file and the pixels */
    size_t kept_bytes;    /* of those, what malloc() may keep for the thread ever after */
} image_facts;

/* Reads the headers only, and refuses a picture beyond the limits. */
keel_status image_probe(const image_file *file, image_facts *facts, keel_error *error);

/* The size at 1 / `reduction`, rounded up. */
image_size image_reduced_size(const image_facts *facts, int reduction);
/* Where a region of the full picture lies in the reduced one. */
image_region image_reduced_region(const image_facts *facts, int reduction, image_region region);
/* `reduction` is a power of two up to max_reduction, and a file that decodes at one does at all.
 * On failure there is nothing to destroy. */
keel_status image_decode(const image_file *file, const image_facts *facts, int reduction,
                         image *picture, keel_error *error);
/* The same at full size, onto a verbatim canvas: see canvas.h, and mask.h for its use. */
keel_status image_decode_verbatim(const image_file *file, const image_facts *facts, image *picture,
                                  image_palette *palette, keel_error *error);

/* Reads a file and decodes it at full size. On failure there is nothing to destroy. */
keel_status image_load(const char *path, image *picture, keel_error *error);

#endif
