/* All that a data set holds of a photo. */
#ifndef KEEL_DATA_PHOTO_PHOTO_H
#define KEEL_DATA_PHOTO_PHOTO_H

#include "boxes/box.h"
#include "image/decode.h"

typedef struct photo {
    const char *path;
    size_t file_bytes;
    uint64_t file_hash;
    uint64_t likeness; /* a hash of what it shows, whatever its format and its metadata */
    image_facts facts;
    const truth_box *truths; /* detection: within the upright photo, and none empty */
    size_t truth_count;
    struct photo_mask *mask; /* in segmentation */
} photo;

#endif
