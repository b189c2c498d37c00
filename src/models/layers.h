/* One layer of a sequential network, as recipes and weights files describe it. */
#ifndef KEEL_MODELS_LAYERS_H
#define KEEL_MODELS_LAYERS_H

#include "base/common.h"

typedef struct layer_kind layer_kind;

/* Each kind reads only its own settings. */
typedef struct layer {
    const layer_kind *kind;
    const char *name;
    const char *origin; /* where it was written, like "net.yaml:12", or NULL */
    int64_t units;      /* of a dense layer or a convolution; 0 in the head */
    int64_t size[2], stride[2], dilation[2], padding[4], groups;
    bool bias;
    double rate, slope, alpha, momentum, epsilon;
} layer;

typedef struct layer_list {
    layer *items;
    size_t count;
} layer_list;

/* Whether the layer owns tensors named NAME.weight and the like. */
bool layer_has_weights(const layer *l);

#endif
