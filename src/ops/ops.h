/* Builders that gradients, expansions and the executor use, beside the public ones. Like those,
 * they return NULL once the graph has failed. */
#ifndef KEEL_OPS_OPS_H
#define KEEL_OPS_OPS_H

#include "graph/lowering.h"
#include "graph/outliner.h"

/* ---- sources.c ---- */

bool is_input(const keel_tensor *x);
/* An f32 input of any shape; one with no batch axis is fed whole to each group. The name is not
 * copied. */
keel_tensor *op_input(keel_graph *g, const char *name, keel_shape shape);
/* The node for a tensor in the store; a name has only one. The spec's name is not copied. */
keel_tensor *op_state(keel_graph *g, state_spec spec);
/* The same, named after the layer that is being built: `suffix` is like "weight". */
keel_tensor *op_layer_state(keel_graph *g, const char *suffix, state_spec spec);
/* A dimension or a span as a number, once the size of the group is known. */
keel_tensor *op_count(keel_graph *g, int64_t count);
/* 0, 1, 2... in the order of the elements. */
keel_tensor *op_positions(keel_graph *g, keel_shape shape);
keel_tensor *op_placed(keel_graph *g, place at, keel_shape shape);

/* ---- elementwise.c ---- */

/* `x` itself if it is f32. */
keel_tensor *op_to_float(keel_graph *g, keel_tensor *x);
/* What `y` is the ReLU of, or NULL. */
keel_tensor *relu_input(const keel_tensor *y);
keel_tensor *op_negate(keel_graph *g, keel_tensor *x);
keel_tensor *op_if_equal(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *yes,
                         keel_tensor *no);
/* These pass no gradient. */
keel_tensor *op_if_less(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *yes,
                        keel_tensor *no);
keel_tensor *op_fma(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *c);
/* Lowers `code` on as many tensors as it takes, for an op that is one instruction. */
void lower_opcode(lowering *l, const keel_tensor *y, opcode code, keel_tensor *const *inputs);

/* ---- shaping.c ---- */

keel_tensor *op_reshape(keel_graph *g, keel_tensor *x, keel_shape shape);
keel_tensor *op_stop_gradient(keel_graph *g, keel_tensor *x);
/* Positions [first, end) of an axis that is not the batch's. */
keel_tensor *op_slice(keel_graph *g, keel_tensor *x, int axis, int64_t first, int64_t end);
/* These pass no gradient. */
keel_tensor *op_broadcast(keel_graph *g, keel_tensor *x, keel_shape shape);
/* Row `index` of a matrix, as a vector. */
keel_tensor *op_row(keel_graph *g, keel_tensor *x, int index);
/* Makes a negative axis count from the end; false if there is no such axis. */
bool normalize_axis(int *axis, int rank);

/* ---- reduce.c ---- */

/* A sum or a maximum over axes [first, end), which stay, with size 1. */
keel_tensor *op_reduce(keel_graph *g, keel_tensor *x, reduce_kind kind, int first, int end);
/* Adds up what broadcasting to the shape of `x` would have repeated. */
keel_tensor *op_sum_to(keel_graph *g, keel_tensor *x, keel_shape shape);
/* The position of the first maximum, over the same axes as op_reduce(). */
keel_tensor *op_argmax(keel_graph *g, keel_tensor *x, int first, int end);
/* [2, channels], over all axes but the last: the mean and the sum of squared distances from it;
 * the sum of `a` and the sum of a * b. These pass no gradient. */
keel_tensor *op_channel_moments(keel_graph *g, keel_tensor *x);
keel_tensor *op_channel_sums(keel_graph *g, keel_tensor *a, keel_tensor *b);

/* ---- contract.c ---- */

/* keel_conv(), with the standard deviation of its first weights; 0 for the usual one. */
keel_tensor *op_conv(keel_graph *g, const char *name, keel_tensor *x, keel_conv_options options,
                     float deviation);

/* [planes, ..., in] by [in, planes * out]: each plane has its own columns. */
keel_tensor *op_products(keel_graph *g, keel_tensor *x, keel_tensor *matrices);

/* ---- winograd.c ---- */

/* Whether op_winograd() can stand in for this convolution, and would be faster. */
bool winograd_pays(keel_shape x, keel_shape filter, keel_window window, bool training);
keel_tensor *op_winograd(keel_graph *g, keel_tensor *x, keel_tensor *filter);

/* These take their weights as f32 tensors, in the devices' layouts, which must fit. */
keel_tensor *op_product(keel_graph *g, keel_tensor *x, keel_tensor *matrix);
keel_tensor *op_convolve(keel_graph *g, keel_tensor *x, keel_tensor *filter, keel_window window,
                         int groups);
/* The window must slide over `result` to the shape of `x`. */
keel_tensor *op_convolve_transposed(keel_graph *g, keel_tensor *x, keel_tensor *filter,
                                    keel_window window, int groups, keel_shape result);

/* ---- norm.c ---- */

/* `in` is the input, weight, bias, running mean and running variance. Zero in the options means
 * zero. A frozen norm uses the running statistics in training too; they may then be any tensors. */
keel_tensor *op_batch_norm(keel_graph *g, keel_tensor *const *in, keel_norm_options options,
                           bool is_frozen);

/* ---- dropout.c ---- */

/* 0 for a share `rate` of the elements, and `kept` for the rest. The name is not copied. */
keel_tensor *op_dropout_mask(keel_graph *g, const char *name, float rate, float kept,
                             keel_shape shape);

/* ---- resize.c ---- */

/* What corresponds along an axis: pixels' centres, their near edges, or the end pixels' centres. */
typedef enum pixel_alignment { ALIGN_CENTRES, ALIGN_ORIGINS, ALIGN_CORNERS } pixel_alignment;

/* Pairs are {height, width}. */
keel_tensor *op_resize(keel_graph *g, keel_tensor *x, const int size[2],
                       keel_interpolation interpolation, const pixel_alignment alignment[2]);

/* ---- gather.c ---- */

/* [elements of `numbers`, columns]: those rows of a matrix, or zeros where it has none. */
keel_tensor *op_gather(keel_graph *g, keel_tensor *table, keel_tensor *numbers);

/* ---- loss.c ---- */

/* The cross-entropy of softmax(logits) against a target that spreads a share `smoothing` evenly
 * over all classes, as PyTorch's label_smoothing does. At 0 it has keel_cross_entropy()'s bits. */
keel_tensor *op_smoothed_cross_entropy(keel_graph *g, keel_tensor *logits, keel_tensor *labels,
                                       float smoothing);
/* From [..., classes] to [..., 1], for labels of any type that the caller has checked. */
keel_tensor *op_entropy_of_logits(keel_graph *g, keel_tensor *logits, keel_tensor *labels);

/* ---- select.c ---- */

/* For [N, M] and [N, 1]: 1 at so many of each row's largest scores, and 0 elsewhere. Counts are
 * rounded down, ties go to the lowest index, a NaN is the largest, and no gradient passes. */
keel_tensor *op_keep_largest(keel_graph *g, keel_tensor *scores, keel_tensor *counts);

/* ---- window.c ---- */

/* Fills in a window's defaults. */
keel_window complete_window(keel_window window);
keel_status check_image(const node *n, keel_shape image);
/* Checks a window against an image, and gives the shape that results, with the same channels. */
keel_status slide_window(const node *n, keel_shape image, keel_window window, keel_shape *result);
/* The reverse: gives the smallest shape over which the window slides to that of `image`. */
keel_status spread_window(const node *n, keel_shape image, keel_window window, keel_shape *result);
window_geometry lower_window(lowering *l, keel_shape image, keel_shape result, keel_window window);

/* ---- update.c ---- */

/* Gives the step_control, once `x` has been checked for NaNs and infinities. */
keel_tensor *op_guard(keel_graph *g, keel_tensor *x);
/* Updates inputs[UPDATE_WEIGHT] and its slots in place; `inputs` are in the kernel's order. */
keel_tensor *op_update(keel_graph *g, update_arguments arguments, keel_tensor *const *inputs);

#endif
