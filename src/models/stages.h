/* A stage is a row of like blocks at one resolution; the first block has the stride.
 *
 * Inner layers are named STAGE.BLOCK.PART, as in torchvision and timm. */
#ifndef KEEL_MODELS_STAGES_H
#define KEEL_MODELS_STAGES_H

#include "models/layers.h"

/* U-Net and VGG: a 3x3 convolution. */
keel_tensor *build_plain_stage(keel_graph *g, const layer *l, keel_tensor *x);
/* ResNet-18 and 34: two 3x3 convolutions beside a shortcut. */
keel_tensor *build_residual_stage(keel_graph *g, const layer *l, keel_tensor *x);
/* ResNet-50 and deeper: 1x1, 3x3 with the stride, and 1x1 to four times the filters. */
keel_tensor *build_bottleneck_stage(keel_graph *g, const layer *l, keel_tensor *x);
/* MobileNet: a depthwise 3x3 convolution, then a 1x1. */
keel_tensor *build_separable_stage(keel_graph *g, const layer *l, keel_tensor *x);

#endif
