/* Writing a picture. */
#ifndef KEEL_IMAGE_PNG_SAVE_H
#define KEEL_IMAGE_PNG_SAVE_H

#include "image/image.h"

/* Replaces the file all at once or not at all. */
keel_status png_save(const image *picture, const char *path, keel_error *error);

#endif
