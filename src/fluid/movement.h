/* Rearranging values, on the host or the device as they call for. Axes are in Paddle's order, and
 * must exist. */
#ifndef KEEL_FLUID_MOVEMENT_H
#define KEEL_FLUID_MOVEMENT_H

#include "fluid/values.h"

/* `shape` is like open_shape()'s. */
fluid_value *reshaped(builder *b, fluid_value *x, keel_shape shape);
/* Gives it `before` more axes of size 1, and as many after its own as make up the rank. */
fluid_value *with_rank(builder *b, fluid_value *x, int before, int rank);
/* Axis i of the result is axis picks.axis[i] of x. */
fluid_value *transposed(builder *b, fluid_value *x, axis_order picks);
fluid_value *sliced(builder *b, fluid_value *x, int axis, int64_t first, int64_t end);
fluid_value *joined(builder *b, fluid_value *const *parts, size_t count, int axis);
fluid_value *padded(builder *b, fluid_value *x, int axis, int64_t before, int64_t after,
                    double filling);
/* Every element is `filling`. */
fluid_value *filled(builder *b, keel_dtype dtype, keel_shape shape, double filling);

#endif
