/* A box as four offsets from a prior: the move of its centre in the prior's widths and heights, and
 * the logarithms of its width and height over the prior's. Each is divided by its variance. */
#ifndef KEEL_BOXES_CODING_H
#define KEEL_BOXES_CODING_H

#include "boxes/priors.h"

/* The box must not be empty. */
void box_encode(box prior, const float variances[BOX_OFFSETS], box b, float offsets[BOX_OFFSETS]);
/* Does not clip. */
box box_decode(box prior, const float variances[BOX_OFFSETS], const float offsets[BOX_OFFSETS]);

#endif
