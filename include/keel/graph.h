/* Describing a network.
 *
 * A builder returns NULL when it fails, the graph keeps that first error, and every later builder
 * does nothing. So a whole network needs one check: keel_graph_check(), or the keel_run_create()
 * that uses it. Tensors belong to their graph and hold no data. Images are [N, H, W, C]. */
#ifndef KEEL_GRAPH_H
#define KEEL_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "keel/status.h"

typedef struct keel_graph keel_graph;
typedef struct keel_tensor keel_tensor;

typedef enum keel_type { KEEL_F32, KEEL_I32, KEEL_U8 } keel_type;

enum {
    KEEL_MAX_RANK = 6,
    KEEL_BATCH = -1,       /* the free dimension; -k is k times the number of samples */
    KEEL_REST = INT32_MIN, /* for keel_reshape() */
};

typedef struct keel_shape {
    int rank;
    int64_t dim[KEEL_MAX_RANK];
} keel_shape;

/* KEEL_SHAPE(KEEL_BATCH, 28, 28, 1) */
#define KEEL_SHAPE(...)                                                                            \
    ((keel_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/* Returns NULL when memory runs out; the functions below accept that and report it. */
KEEL_API keel_graph *keel_graph_create(void);
KEEL_API void keel_graph_destroy(keel_graph *g);
KEEL_API keel_status keel_graph_check(const keel_graph *g, keel_error *error);
KEEL_API keel_shape keel_shape_of(const keel_tensor *x);

/* ---- Sources ---- */

typedef enum keel_distribution {
    KEEL_CONSTANT, /* every element is `scale` */
    KEEL_UNIFORM,  /* between -scale and scale */
    KEEL_NORMAL,   /* with standard deviation `scale` */
} keel_distribution;

typedef struct keel_init {
    keel_distribution distribution;
    float scale;
} keel_init;

/* Data that each batch supplies. The first dimension must be KEEL_BATCH. */
KEEL_API keel_tensor *keel_input(keel_graph *g, const char *name, keel_type type, keel_shape shape);
/* A trained tensor. Equal names mean the same one, in this graph and in all that share a store. */
KEEL_API keel_tensor *keel_parameter(keel_graph *g, const char *name, keel_shape shape,
                                     keel_init init);
KEEL_API keel_tensor *keel_constant(keel_graph *g, float value);

/* ---- Layers. Their parameters are NAME.weight and NAME.bias, in PyTorch's layouts. ---- */

/* Pairs are {height, width}. */
typedef struct keel_window {
    int size[2];
    int stride[2];   /* default: 1 for a convolution, and the size for a pool */
    int dilation[2]; /* default 1 */
    int padding[4];  /* top, bottom, left, right */
} keel_window;

typedef struct keel_dense_options {
    int units;
    bool no_bias;
} keel_dense_options;

typedef struct keel_conv_options {
    int filters;
    keel_window window;
    int groups; /* default 1 */
    bool no_bias;
} keel_conv_options;

typedef struct keel_norm_options {
    float momentum; /* the share of the running statistics that a step keeps; default 0.9 */
    float epsilon;  /* default 1e-5 */
} keel_norm_options;

/* [..., in] to [..., units]. */
KEEL_API keel_tensor *keel_dense(keel_graph *g, const char *name, keel_tensor *x,
                                 keel_dense_options options);
KEEL_API keel_tensor *keel_conv(keel_graph *g, const char *name, keel_tensor *x,
                                keel_conv_options options);
/* What the gradient of keel_conv() does to an image: each side becomes
 * (side - 1) * stride + (size - 1) * dilation + 1, less its padding. */
KEEL_API keel_tensor *keel_conv_transpose(keel_graph *g, const char *name, keel_tensor *x,
                                          keel_conv_options options);
/* Normalises each channel of the last axis: by the group's statistics in training, else by
 * NAME.running_mean and NAME.running_var. */
KEEL_API keel_tensor *keel_batch_norm(keel_graph *g, const char *name, keel_tensor *x,
                                      keel_norm_options options);
/* In training, zeroes a share `rate` of the elements and divides the rest by 1 - rate. The name
 * keys the random numbers. */
KEEL_API keel_tensor *keel_dropout(keel_graph *g, const char *name, keel_tensor *x, float rate);

/* ---- Pooling. Padding takes no part in a maximum or an average; windows are not dilated. ---- */

KEEL_API keel_tensor *keel_max_pool(keel_graph *g, keel_tensor *x, keel_window window);
KEEL_API keel_tensor *keel_average_pool(keel_graph *g, keel_tensor *x, keel_window window);
/* The average of each channel: [N, H, W, C] to [N, C]. */
KEEL_API keel_tensor *keel_global_pool(keel_graph *g, keel_tensor *x);

/* ---- Resizing, as PyTorch's interpolate() does it by default: with no antialiasing. ---- */

typedef enum keel_interpolation { KEEL_BILINEAR, KEEL_NEAREST } keel_interpolation;

KEEL_API keel_tensor *keel_resize(keel_graph *g, keel_tensor *x, int height, int width,
                                  keel_interpolation interpolation);

/* ---- Element by element. Results are f32; two shapes broadcast as in NumPy. ---- */

KEEL_API keel_tensor *keel_relu(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_relu6(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_leaky_relu(keel_graph *g, keel_tensor *x, float slope);
KEEL_API keel_tensor *keel_elu(keel_graph *g, keel_tensor *x, float alpha);
KEEL_API keel_tensor *keel_sigmoid(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_tanh(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_exp(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_log(keel_graph *g, keel_tensor *x);
KEEL_API keel_tensor *keel_sqrt(keel_graph *g, keel_tensor *x);

KEEL_API keel_tensor *keel_add(keel_graph *g, keel_tensor *a, keel_tensor *b);
KEEL_API keel_tensor *keel_subtract(keel_graph *g, keel_tensor *a, keel_tensor *b);
KEEL_API keel_tensor *keel_multiply(keel_graph *g, keel_tensor *a, keel_tensor *b);
KEEL_API keel_tensor *keel_divide(keel_graph *g, keel_tensor *a, keel_tensor *b);
/* These two pass a NaN on. At a tie, the gradient goes to `a`. */
KEEL_API keel_tensor *keel_maximum(keel_graph *g, keel_tensor *a, keel_tensor *b);
KEEL_API keel_tensor *keel_minimum(keel_graph *g, keel_tensor *a, keel_tensor *b);

/* ---- Shapes. A negative axis counts from the end. Reshaping keeps a type; moving elements gives
 * f32. ---- */

/* One dimension may be KEEL_REST: it takes whatever the others leave, which may be the batch. */
KEEL_API keel_tensor *keel_reshape(keel_graph *g, keel_tensor *x, keel_shape shape);
/* To [N, features]. An image is flattened in (channel, row, column) order, as PyTorch does. */
KEEL_API keel_tensor *keel_flatten(keel_graph *g, keel_tensor *x);
/* Axis i of the result is axis order[i] of x; `count` is the rank of x. */
KEEL_API keel_tensor *keel_transpose(keel_graph *g, keel_tensor *x, const int *order, size_t count);
KEEL_API keel_tensor *keel_concat(keel_graph *g, keel_tensor *const *parts, size_t count, int axis);

/* ---- Reductions and losses ---- */

typedef enum keel_reduction { KEEL_SUM, KEEL_MEAN, KEEL_MAX, KEEL_MIN } keel_reduction;

/* Removes the listed axes, or all of them when `count` is 0. Over the batch axis, a reduction
 * sees one group. The gradient of an extreme goes to the first element that attains it. */
KEEL_API keel_tensor *keel_reduce(keel_graph *g, keel_tensor *x, keel_reduction reduction,
                                  const int *axes, size_t count);
/* Over the last axis. */
KEEL_API keel_tensor *keel_softmax(keel_graph *g, keel_tensor *x);
/* -log(probabilities[..., label]), for i32 labels shaped like `probabilities` less its last
 * axis. Directly after keel_softmax() it is computed from the logits, so it cannot overflow. */
KEEL_API keel_tensor *keel_cross_entropy(keel_graph *g, keel_tensor *probabilities,
                                         keel_tensor *labels);
/* (prediction - target)^2, for equal shapes. */
KEEL_API keel_tensor *keel_squared_error(keel_graph *g, keel_tensor *prediction,
                                         keel_tensor *target);

#endif
