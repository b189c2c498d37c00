/* Sums, means and extremes. */
#include <math.h>

#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

static keel_status reduce_on_host(host_call *call, keel_error *error) {
    keel_reduction kind = *(const keel_reduction *)call->settings;
    const keel_array *x = call->in;
    int64_t count = x->data ? array_count(x) : 0;
    if (count == 0 && kind != KEEL_SUM) return fail(error, KEEL_EINPUT, "the input is empty");
    double result = count > 0 ? array_get(x, 0) : 0;
    for (int64_t i = 1; i < count; i++) {
        double next = array_get(x, i);
        if (kind == KEEL_SUM || kind == KEEL_MEAN)
            result += next;
        else if (isnan(next) || (kind == KEEL_MAX ? next > result : next < result))
            result = next;
    }
    array_set(call->out, 0, kind == KEEL_MEAN ? result / (double)count : result);
    return KEEL_OK;
}

/* `kept` is the shape of `x`, with size 1 for the reduced axes. */
static fluid_value *reduced(builder *b, fluid_value *x, keel_reduction kind, keel_shape kept) {
    if (shape_elements(kept) == 1 && belongs_on_host(&x, 1)) {
        fluid_value *y = host_value(b, x->dtype, kept);
        add_host_step(b,
                      (host_step){reduce_on_host, &kind, sizeof kind, &x, 1, &y, .out_count = 1});
        return y;
    }
    if (!move_to_device(b, x)) return NULL;
    keel_shape shape = x->tensor->shape;
    int axes[KEEL_MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < shape.rank; i++) {
        shape.dim[i] = kept.dim[x->order.axis[i]];
        if (shape.dim[i] == 1) axes[count++] = i;
    }
    if (count == 0) return x;
    keel_tensor *y = keel_reduce(graph_of(b), x->tensor, kind, axes, count);
    return value_in(b, op_reshape(graph_of(b), y, shape), x->order, x->dtype);
}

static void build_reduction(builder *b) {
    fluid_value *x = input(b, "X");
    integers axes = integers_attribute(b, "dim");
    bool reduces_all = flag_attribute(b, "reduce_all", false) || axes.count == 0;
    bool keeps_rank = flag_attribute(b, "keep_dim", false), is_reduced[KEEL_MAX_RANK] = {0};
    (void)int_attribute(b, "in_dtype", -1);
    if (!x) return;
    if (dtype_attribute(b, "out_dtype", x->dtype) != x->dtype)
        reject(b, "out_dtype is not supported");
    for (int i = 0; i < axes.count && !reduces_all; i++)
        is_reduced[checked_axis(b, axes.items[i], x->shape.rank)] = true;
    keel_shape kept = open_shape(x), rest = {0};
    for (int axis = 0; axis < kept.rank; axis++) {
        if (reduces_all || is_reduced[axis])
            kept.dim[axis] = 1;
        else
            rest.dim[rest.rank++] = kept.dim[axis];
    }
    fluid_value *y = reduced(b, x, (keel_reduction)variant_of(b), kept);
    output(b, "Out", keeps_rank ? y : reshaped(b, y, rest.rank > 0 ? rest : KEEL_SHAPE(1)));
}

const fluid_op reduction_ops[] = {
    {"mean", build_reduction, KEEL_MEAN},      {"reduce_mean", build_reduction, KEEL_MEAN},
    {"reduce_sum", build_reduction, KEEL_SUM}, {"reduce_max", build_reduction, KEEL_MAX},
    {"reduce_min", build_reduction, KEEL_MIN}, {0},
};
