/* A Paddle model's parameters as layers, each kind in the order in which the network was built.
 * That order is what another description of the same network has in common with it. */
#ifndef KEEL_FORMATS_PADDLE_LAYERS_H
#define KEEL_FORMATS_PADDLE_LAYERS_H

#include "formats/paddle/model.h"

typedef enum paddle_layer_kind {
    PADDLE_CONV,
    PADDLE_DEPTHWISE, /* only where names count these apart from the other convolutions */
    PADDLE_CONV_TRANSPOSE,
    PADDLE_DENSE,
    PADDLE_NORM,
    PADDLE_LAYER_KINDS,
} paddle_layer_kind;

typedef enum paddle_part {
    PART_WEIGHT,
    PART_BIAS,
    PART_MEAN,
    PART_VARIANCE,
    PADDLE_PARTS
} paddle_part;

typedef struct paddle_layer {
    const paddle_tensor *parts[PADDLE_PARTS]; /* any may be NULL */
    bool inputs_first;                        /* a dense weight that is [in, out] */
} paddle_layer;

/* Start from {0}. It points to the tensors. */
typedef struct paddle_layers {
    LIST(paddle_layer) of[PADDLE_LAYER_KINDS];
} paddle_layers;

/* Both are false when memory runs out. This goes by the ops, whatever the parameters' names. */
bool paddle_layers_of_model(arena *a, const paddle_model *m, paddle_layers *layers);
/* This goes by the names that Fluid gives when a script gives none, such as conv2d_7.w_0. A layer
 * whose files are missing keeps its place. */
bool paddle_layers_of_names(arena *a, const paddle_tensors *tensors, paddle_layers *layers);

#endif
