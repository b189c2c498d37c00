/* One layer of a sequential network, as recipes and weights files describe it. What branches, like
 * a residual block, does so inside a layer: see stages.h and heads.h. */
#ifndef KEEL_MODELS_LAYERS_H
#define KEEL_MODELS_LAYERS_H

#include "base/field.h"
#include "data/schema.h"
#include "keel/graph.h"
#include "models/prior_list.h"

typedef struct layer_kind layer_kind;
typedef struct head_site head_site;

typedef enum upsampling { UPSAMPLE_BILINEAR, UPSAMPLE_NEAREST, UPSAMPLE_TRANSPOSED } upsampling;

/* Each kind reads only its own settings. */
typedef struct layer {
    const layer_kind *kind;
    const char *name;
    const char *origin; /* where it was written, like "net.yaml:12", or NULL */
    int64_t units;      /* or filters; 0 in the head */
    int64_t blocks;     /* of a stage, or of each step of a decoder */
    int64_t size[2], stride[2], dilation[2], padding[4], groups;
    bool bias;
    double rate, slope, alpha, momentum, epsilon;
    integer_list widths; /* of a decoder's steps, or of a detector's extra blocks */
    int64_t pyramid;     /* its width, or 0 for none */
    prior_list priors;
    upsampling upsample;
    bool project; /* a decoder's finer maps pass a 1x1 convolution first */
} layer;

typedef struct layer_list {
    layer *items;
    size_t count;
} layer_list;

struct layer_kind {
    const char *name;
    const char *prefix;  /* of the names that its layers get */
    const field *fields; /* a bare value, as in `dense: 128`, sets the first */
    bool has_weights, needs_images;
    bool has_parts; /* its weights belong to inner layers, named like NAME.0.conv1 */
    data_task task; /* of a head that serves one task alone */
    /* Unless NULL, fills in the settings that depend on others, and returns what is missing. */
    const char *(*complete)(layer *l);
    /* One of the three builds it. */
    keel_tensor *(*build)(keel_graph *g, const layer *l, keel_tensor *x);
    keel_tensor *(*apply)(keel_graph *g, keel_tensor *x);
    keel_tensor *(*build_head)(keel_graph *g, const layer *l, head_site *site);
};

enum { MAX_LAYERS = 1000, MAX_BLOCKS = 200, MAX_UNITS = 1 << 24 };

/* Ends with {0}. */
extern const layer_kind layer_kinds[];

/* A layer_list. Reading it adds a dense head, unless the last layer is a head, and names every
 * layer. */
extern const field_type field_layers;

bool layer_is_dense(const layer *l);
/* Whether `name` is `prefix`, or starts with it and a dot: "body" covers "body.0.weight". */
bool name_covers(const char *prefix, const char *name);

#endif
