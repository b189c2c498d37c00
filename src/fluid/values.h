/* Moving values between the stages, and between orders of axes.
 *
 * A tensor keeps whatever order its maker left it in: a convolution's result stays NHWC, and a
 * transpose only relabels it. So elements move only where an op exposes their order. */
#ifndef KEEL_FLUID_VALUES_H
#define KEEL_FLUID_VALUES_H

#include "fluid/builder.h"

#define PLAIN_ORDER ((axis_order){{0, 1, 2, 3, 4, 5}})
#define FILTER_ORDER ((axis_order){{2, 3, 1, 0}})

/* Paddle's order, but for one axis, which goes last. */
axis_order order_with_last(int rank, int axis);
/* Where an axis of the value is in its tensor. */
int place_in(axis_order order, int axis);

/* Gives the value a tensor, unless it has one. False once the build has failed. */
bool move_to_device(builder *b, fluid_value *v);
keel_tensor *tensor_in(builder *b, fluid_value *v, axis_order order);
fluid_value *value_in(builder *b, keel_tensor *x, axis_order order, keel_dtype dtype);
/* The same elements, with axes `from` rearranged as `to`. */
keel_tensor *reorder(keel_graph *g, keel_tensor *x, axis_order from, axis_order to);
/* A persistable float32 variable as a tensor of the store. If it is not there yet, it takes this
 * role. */
keel_tensor *stored_tensor(builder *b, fluid_value *v, state_role role);
fluid_value *without_gradient(builder *b, fluid_value *v);
/* A value on the host that has the same elements, or NULL. */
fluid_value *source_of(fluid_value *v);
/* Makes each run a training step, which keeps running statistics and draws new masks. */
void run_as_training(builder *b);

bool has_any_rows(const fluid_value *v);
/* The shape, with KEEL_BATCH for ANY_ROWS, so that arithmetic on shapes works on it. */
keel_shape open_shape(const fluid_value *v);
/* Whether work on these values is the host's. None may be NULL. */
bool belongs_on_host(fluid_value *const *values, size_t count);
/* For a result of these values on the host: where they have ANY_ROWS, KEEL_BATCH stands for it. */
fluid_value *host_result(builder *b, fluid_value *const *values, size_t count, keel_dtype dtype,
                         keel_shape shape);
/* For the step that fills such a result: gives it its inputs' rows and offsets, and its data. */
keel_status take_rows(host_call *call, keel_error *error);

/* A constant of zeros, for the caller to fill. */
fluid_value *constant_value(builder *b, keel_dtype dtype, keel_shape shape);
/* A float32 constant with no axes. */
fluid_value *number_value(builder *b, double number);

/* Has each run check, if it can be done on the host, that the elements lie in [0, limit) or are
 * `spared`, which may be a NaN. */
void expect_indices(builder *b, fluid_value *v, int64_t limit, double spared);

#endif
