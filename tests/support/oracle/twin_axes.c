/* Ops that move elements between axes, or work along an axis. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/metrics.h"
#include "ops/ops.h"
#include "support/oracle/twin.h"

typedef struct axis_list {
    int at[KEEL_MAX_RANK + 1];
    size_t count;
} axis_list;

static axis_list parse_axes(const char *text) {
    axis_list axes = {0};
    for (char *end = NULL; text && *text && axes.count < COUNT(axes.at); text = end)
        axes.at[axes.count++] = (int)strtol(text, &end, 10);
    return axes;
}

static int from_start(int axis, int rank) {
    return axis < 0 ? axis + rank : axis;
}

/* The same elements in the same order. One dimension may be -1. */
static twin reshaped(keel_tensor *tensor, twin x, keel_shape shape) {
    int64_t known = 1;
    for (int i = 0; i < shape.rank; i++) known *= llabs(shape.dim[i]);
    return (twin){tensor, with_samples(shape, (int64_t)x.count / known), x.count, .at = x.at};
}

twin twin_reshape(twin_graph *t, const op_step *s, twin x) {
    keel_tensor *tensor = keel_reshape(t->g, x.tensor, parse_shape(s->shape));
    keel_shape shape = with_samples(parse_shape(s->shape), x.shape.dim[0]);
    for (int i = 0; i < shape.rank; i++)
        if (parse_shape(s->shape).dim[i] == KEEL_REST) shape.dim[i] = -1;
    return tensor ? reshaped(tensor, x, shape) : (twin){0};
}

twin twin_flatten(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    keel_tensor *tensor = keel_flatten(t->g, x.tensor);
    if (!tensor) return (twin){0};
    if (x.shape.rank == 4) x = permuted(t, x, (int[]){0, 3, 1, 2});
    return reshaped(tensor, x, KEEL_SHAPE(x.shape.dim[0], -1));
}

twin twin_transpose(twin_graph *t, const op_step *s, twin x) {
    axis_list order = parse_axes(s->axes);
    keel_tensor *tensor = keel_transpose(t->g, x.tensor, order.at, order.count);
    if (!tensor) return (twin){0};
    for (size_t i = 0; i < order.count; i++) order.at[i] = from_start(order.at[i], x.shape.rank);
    twin y = permuted(t, x, order.at);
    y.tensor = tensor;
    return y;
}

twin twin_concat(twin_graph *t, const op_step *s, twin x) {
    twin parts[CASE_OPERANDS] = {x, second_operand(t, s, x), t->operands[2], t->operands[3]};
    size_t count = s->twice || s->with_first ? 2 : t->operand_count;
    keel_tensor *tensors[CASE_OPERANDS];
    for (size_t i = 0; i < CASE_OPERANDS; i++) tensors[i] = parts[i].tensor;
    keel_tensor *tensor = keel_concat(t->g, tensors, count, s->axis);
    if (!tensor) return (twin){0};

    keel_shape shape = x.shape;
    int axis = from_start(s->axis, shape.rank);
    size_t rows = 1;
    for (int i = 0; i < axis; i++) rows *= (size_t)shape.dim[i];
    for (size_t i = 1; i < count; i++) shape.dim[axis] += parts[i].shape.dim[axis];
    twin y = twin_result(t, tensor, shape);
    real *next = y.at;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < count; i++) {
            size_t width = parts[i].count / rows;
            memcpy(next, parts[i].at + row * width, width * sizeof(real));
            next += width;
        }
    return y;
}

twin twin_slice(twin_graph *t, const op_step *s, twin x) {
    keel_tensor *tensor = op_slice(t->g, x.tensor, s->axis, s->range[0], s->range[1]);
    if (!tensor) return (twin){0};
    keel_shape shape = x.shape;
    int axis = from_start(s->axis, shape.rank);
    int64_t inner = 1;
    for (int i = axis + 1; i < shape.rank; i++) inner *= shape.dim[i];
    shape.dim[axis] = s->range[1] - s->range[0];
    twin y = twin_result(t, tensor, shape);
    real *next = y.at;
    for (size_t i = 0; i < x.count; i++) {
        int64_t position = (int64_t)i / inner % x.shape.dim[axis];
        if (position >= s->range[0] && position < s->range[1]) *next++ = x.at[i];
    }
    return y;
}

/* An element is kept if fewer than the count go before it. */
twin twin_keep_largest(twin_graph *t, const op_step *s, twin x) {
    twin counts = second_operand(t, s, x);
    keel_tensor *tensor = op_keep_largest(t->g, x.tensor, counts.tensor);
    if (!tensor) return (twin){0};
    size_t length = (size_t)x.shape.dim[1];
    twin y = twin_result(t, tensor, x.shape);
    for (size_t i = 0; i < y.count; i++) {
        double own = real_value(x.at[i]).value, standing = 1;
        for (size_t k = i / length * length; k < (i / length + 1) * length; k++) {
            double other = real_value(x.at[k]).value;
            bool tied = other == own || (isnan(other) && isnan(own));
            standing += tied ? k < i : other > own || isnan(other);
        }
        y.at[i] = real_exact(standing <= real_value(counts.at[i / length]).value);
    }
    return y;
}

static real reduced(keel_reduction kind, const real *items, size_t count) {
    if (kind == KEEL_SUM) return real_sum(items, count);
    if (kind == KEEL_MEAN) return real_mean(items, count);
    return real_extreme(items, count, kind == KEEL_MAX ? 1 : -1);
}

twin twin_reduce(twin_graph *t, const op_step *s, twin x) {
    axis_list axes = parse_axes(s->axes);
    keel_tensor *tensor = keel_reduce(t->g, x.tensor, s->kind, axes.at, axes.count);
    if (!tensor) return (twin){0};
    bool goes[KEEL_MAX_RANK] = {0};
    for (int axis = 0; axis < x.shape.rank; axis++) goes[axis] = axes.count == 0;
    for (size_t i = 0; i < axes.count; i++) goes[from_start(axes.at[i], x.shape.rank)] = true;

    /* Move the axes that go to the end, so that each result comes from one row. */
    keel_shape shape = {0};
    int order[KEEL_MAX_RANK] = {0}, placed = 0;
    for (int axis = 0; axis < x.shape.rank; axis++)
        if (!goes[axis]) {
            order[placed++] = axis;
            shape.dim[shape.rank++] = x.shape.dim[axis];
        }
    for (int axis = 0; axis < x.shape.rank; axis++)
        if (goes[axis]) order[placed++] = axis;
    twin rows = permuted(t, x, order), y = twin_result(t, tensor, shape);
    size_t width = x.count / y.count;
    for (size_t i = 0; i < y.count; i++) y.at[i] = reduced(s->kind, rows.at + i * width, width);
    return y;
}

static size_t class_count(twin scores) {
    return (size_t)scores.shape.dim[scores.shape.rank - 1];
}

typedef struct partition {
    real peak, sum;
} partition;

/* Fills `powers` with exp(logit - peak), and adds them up. Any peak gives the same softmax, so it
 * is a constant. */
static partition exponentiate(const real *logits, size_t classes, real *powers) {
    real peak = real_exact(real_value(real_extreme(logits, classes, 1)).value);
    for (size_t i = 0; i < classes; i++) powers[i] = real_exp(real_subtract(logits[i], peak));
    return (partition){peak, real_sum(powers, classes)};
}

twin twin_softmax(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    keel_tensor *tensor = keel_softmax(t->g, x.tensor);
    if (!tensor) return (twin){0};
    twin y = twin_result(t, tensor, x.shape);
    y.logits = x.at;
    size_t classes = class_count(x);
    for (size_t row = 0; row < y.count; row += classes) {
        real sum = exponentiate(x.at + row, classes, y.at + row).sum;
        for (size_t i = row; i < row + classes; i++) y.at[i] = real_divide(y.at[i], sum);
    }
    return y;
}

static size_t label_at(twin labels, size_t row) {
    return (size_t)real_value(labels.at[row]).value;
}

twin twin_cross_entropy(twin_graph *t, const op_step *s, twin x) {
    twin labels = second_operand(t, s, x);
    keel_tensor *tensor = keel_cross_entropy(t->g, x.tensor, labels.tensor);
    if (!tensor) return (twin){0};
    twin y = twin_result(t, tensor, labels.shape);
    size_t classes = class_count(x);
    real *powers = new_reals(t, classes);
    for (size_t row = 0; row < y.count; row++) {
        size_t chosen = row * classes + label_at(labels, row);
        if (x.logits) {
            partition p = exponentiate(x.logits + row * classes, classes, powers);
            real below_peak = real_subtract(p.peak, x.logits[chosen]);
            y.at[row] = real_add(real_log(p.sum), below_peak);
        } else {
            real logarithm = real_log(x.at[chosen]);
            y.at[row] = real_subtract(real_exact(0), logarithm);
        }
    }
    return y;
}

twin twin_is_correct(twin_graph *t, const op_step *s, twin x) {
    twin labels = second_operand(t, s, x);
    keel_tensor *tensor = op_is_correct(t->g, x.tensor, labels.tensor);
    if (!tensor) return (twin){0};
    twin y = twin_result(t, tensor, labels.shape);
    size_t classes = class_count(x);
    for (size_t row = 0; row < y.count; row++) {
        const real *scores = x.at + row * classes;
        size_t best = 0;
        for (size_t i = 1; i < classes; i++)
            if (real_value(scores[i]).value > real_value(scores[best]).value) best = i;
        y.at[row] = real_exact(best == label_at(labels, row));
    }
    return y;
}
