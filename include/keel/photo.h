/* Keel's decoders, for a program that makes its own batches. */
#ifndef KEEL_PHOTO_H
#define KEEL_PHOTO_H

#include <stdint.h>

#include "keel/status.h"

/* Reads a JPEG, PNG, WebP or BMP file, turns it upright, and stretches it to this size with a
 * Lanczos filter. `pixels` receives [height, width, 3] bytes of RGB. Any thread may call it. */
KEEL_API keel_status keel_photo_read(const char *path, int width, int height, uint8_t *pixels,
                                     keel_error *error);

#endif
