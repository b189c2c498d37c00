/* The one thing that Keel wants of EXIF metadata. */
#ifndef KEEL_IMAGE_EXIF_H
#define KEEL_IMAGE_EXIF_H

#include "base/common.h"

enum { ORIENTATION_UPRIGHT = 1 };

/* Whether a block starts with the label that JPEG gives to EXIF. */
bool exif_is_labelled(const uint8_t *block, size_t bytes);
/* 1 to 8, from a block with or without that label. A block that is broken or does not say counts
 * as upright, as it does for a viewer. */
int exif_orientation(const uint8_t *block, size_t bytes);

#endif
