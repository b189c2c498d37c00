/* What decode.c asks of each format. Sizes here are as stored, and messages leave out the path. */
#ifndef KEEL_IMAGE_CODEC_H
#define KEEL_IMAGE_CODEC_H

#include "image/canvas.h"
#include "image/decode.h"

typedef struct image_codec {
    /* `facts` start as those of an upright, lossy picture that cannot be reduced. */
    keel_status (*probe)(const image_file *file, image_facts *facts, keel_error *error);
    /* For a file that has passed the probe. */
    keel_status (*decode)(const image_file *file, int reduction, const canvas *target,
                          keel_error *error);
} image_codec;

extern const image_codec codec_jpeg, codec_png, codec_webp, codec_bmp;

/* Takes the size that a header states, if it is within the limits. */
keel_status accept_size(int64_t width, int64_t height, image_size *size, keel_error *error);

#define fail_truncated(error, format) fail(error, KEEL_EINPUT, "the %s is truncated", format)
#define fail_damaged(error, format, cause)                                                         \
    fail(error, KEEL_EINPUT, "the %s is damaged (%s)", format, cause)
#define fail_unsupported(error, format, kind)                                                      \
    fail(error, KEEL_EINPUT, "Keel does not read this kind of %s (%s)", format, kind)

#endif
