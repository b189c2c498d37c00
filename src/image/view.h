/* Which part of a photo the network sees. A view is geometry alone, so that whatever is marked on
 * the photo can follow the pixels. */
#ifndef KEEL_IMAGE_VIEW_H
#define KEEL_IMAGE_VIEW_H

#include "image/chance.h"
#include "image/settings.h"

typedef struct image_view {
    image_region region; /* of the upright photo at full size */
    bool flipped;        /* left to right, after the crop */
} image_view;

/* The middle, as torchvision's Resize and CenterCrop take it. */
image_view view_centre(image_size photo, const image_preparation *preparation);
/* As torchvision's RandomResizedCrop and RandomHorizontalFlip draw it. */
image_view view_draw(image_size photo, const image_preparation *preparation,
                     const image_augmentation *augmentation, sample_key key);
/* No region that view_draw() gives is narrower or lower than this one. */
image_region view_least_region(image_size photo, const image_preparation *preparation,
                               const image_augmentation *augmentation);

#endif
