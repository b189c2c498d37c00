/* From a file's bytes to a network's input:
 *
 *     image_file_read -> image_probe -> image_prepare -> image_to_floats
 *
 * The result depends on the arguments alone. Any thread may call these. */
#ifndef KEEL_IMAGE_PREPARE_H
#define KEEL_IMAGE_PREPARE_H

#include "image/colour.h"
#include "image/decode.h"
#include "image/view.h"

/* Decodes, crops, resizes, flips and shifts the colours, into the image_bytes(preparation->size)
 * bytes of `pixels`, which are RGB. Outside training, `augmentation` is {0} and `key` is unused. */
keel_status image_prepare(const image_file *file, const image_facts *facts,
                          const image_preparation *preparation,
                          const image_augmentation *augmentation, sample_key key, uint8_t *pixels,
                          keel_error *error);

/* The same in two steps, for a caller whose boxes or mask must follow the pixels: `view` is from
 * view_draw(), and `shift` from colour_draw(). */
keel_status image_render(const image_file *file, const image_facts *facts,
                         const image_preparation *preparation, image_view view, colour_shift shift,
                         uint8_t *pixels, keel_error *error);

/* The most that either holds for any key, beside the file and `pixels`. Afterwards malloc() may
 * keep facts->kept_bytes for the thread, and three blocks below TRANSIENT_MAPPED_BYTES: a small
 * file, its pixels, and those half resized. */
size_t image_prepare_bytes(const image_facts *facts, const image_preparation *preparation,
                           const image_augmentation *augmentation);

/* Applies channel order, mean and deviation, and gives [height, width, 3] floats. */
void image_to_floats(const uint8_t *pixels, const image_preparation *preparation, float *values);

#endif
