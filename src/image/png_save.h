/* Writing a picture or a mask. A file is replaced all at once or not at all. */
#ifndef KEEL_IMAGE_PNG_SAVE_H
#define KEEL_IMAGE_PNG_SAVE_H

#include "image/mask.h"

keel_status png_save(const image *picture, const char *path, keel_error *error);

/* Makes such a file in memory, for speed more than size. `file` has room for png_save_bytes().
 * Returns the file's size, or 0 when memory runs out. */
size_t png_encode(const image *picture, uint8_t *file);

/* Saves values so that mask_decode() gives them back: as RGB if any is a colour, or else with a
 * palette of class_colour(), so that a viewer tells them apart, or else as 16 bits of grey. */
keel_status png_save_mask(image_size size, const mask_value *values, const char *path,
                          keel_error *error);

/* The most that each of the two holds, beside what it is given. */
size_t png_save_bytes(image_size size);
size_t png_save_mask_bytes(image_size size);

#endif
