/* Which part of a photo the network sees. A view is geometry alone, so that whatever is marked on
 * the photo can follow the pixels. */
#ifndef KEEL_IMAGE_VIEW_H
#define KEEL_IMAGE_VIEW_H

#include "boxes/box.h"
#include "image/chance.h"
#include "image/settings.h"

typedef struct image_view {
    /* In the pixels of the upright photo at full size. After an expansion it may reach past the
     * photo's edges, or even miss it. */
    image_region region;
    bool flipped; /* left to right, after the crop */
} image_view;

/* What is seen outside training: all of a photo that is stretched, or else the middle, as
 * torchvision's Resize and CenterCrop take it. */
image_view view_centre(image_size photo, const image_preparation *preparation);
/* With no truths, the crop is that of torchvision's RandomResizedCrop. With some it is SSD's, which
 * keeps at least one of them. */
image_view view_draw(image_size photo, const truth_box *truths, size_t count,
                     const image_preparation *preparation, const image_augmentation *augmentation,
                     sample_key key);
/* No region that view_draw() gives is narrower or lower than this one. */
image_region view_least_region(image_size photo, const image_preparation *preparation,
                               const image_augmentation *augmentation);

/* One dimension of a view, before the flip. Of the input's pixels, `count` from `first` on have
 * their centres on the photo. */
typedef struct view_axis {
    double start, step; /* in the photo's pixels */
    int first, count;
} view_axis;

view_axis view_across(image_view view, image_size photo, image_size input);
view_axis view_down(image_view view, image_size photo, image_size input);

/* Where the centre of one of the input's pixels lies on the photo. */
static inline double axis_centre(view_axis axis, int pixel) {
    return axis.start + (pixel + 0.5) * axis.step;
}

/* Writes to `seen` the truths whose centres are in view, as they lie in the view and clipped to it,
 * and returns how many. `seen` has room for `count`, and may be `truths`. */
size_t view_boxes(image_view view, image_size photo, const truth_box *truths, size_t count,
                  truth_box *seen);

#endif
