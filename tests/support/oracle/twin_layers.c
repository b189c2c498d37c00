/* Dense layers, convolutions, resizing, pooling and batch norm. */
#include <math.h>

#include "support/oracle/twin.h"

static const real *parameter(twin_graph *t, const char *suffix, keel_shape shape) {
    return twin_state(t, suffix, VARIABLE_PARAMETER, shape, "")->leaves.at;
}

/* In training in bf16, a copy with each element put through `rule`. */
static twin in_precision(twin_graph *t, twin x, real (*rule)(real)) {
    if (!t->bf16 || !t->training) return x;
    twin y = twin_result(t, x.tensor, x.shape);
    for (size_t i = 0; i < x.count; i++) y.at[i] = rule(x.at[i]);
    return y;
}

static const real *filter_weights(twin_graph *t, keel_shape shape) {
    twin weights = twin_state(t, "weight", VARIABLE_PARAMETER, shape, "")->leaves;
    return in_precision(t, weights, real_bf16).at;
}

/* The end of a contraction's layer. */
static twin with_bias(twin_graph *t, const op_step *s, twin y) {
    const real *bias = s->no_bias ? NULL : parameter(t, "bias", KEEL_SHAPE(s->units));
    for (size_t i = 0; bias && i < y.count; i++)
        y.at[i] = real_add(y.at[i], bias[i % (size_t)s->units]);
    return in_precision(t, y, real_with_bf16_gradient);
}

twin twin_dense(twin_graph *t, const op_step *s, twin x) {
    keel_dense_options options = {.units = s->units, .no_bias = s->no_bias};
    keel_tensor *tensor = keel_dense(t->g, t->layer, x.tensor, options);
    if (!tensor) return (twin){0};
    x = in_precision(t, x, real_bf16);
    keel_shape shape = x.shape;
    size_t depth = (size_t)shape.dim[shape.rank - 1], units = (size_t)s->units;
    shape.dim[shape.rank - 1] = s->units;
    const real *weight = filter_weights(t, KEEL_SHAPE(s->units, (int64_t)depth));
    twin y = twin_result(t, tensor, shape);
    for (size_t i = 0; i < y.count; i++)
        y.at[i] = real_dot(x.at + i / units * depth, weight + i % units * depth, depth);
    return with_bias(t, s, y);
}

static int64_t or_one(int setting) {
    return setting ? setting : 1;
}

static keel_shape slid_shape(keel_shape x, const keel_window *w, int64_t channels) {
    keel_shape y = KEEL_SHAPE(x.dim[0], 0, 0, channels);
    for (size_t i = 0; i < 2; i++) {
        int64_t padded = x.dim[1 + i] + w->padding[2 * i] + w->padding[2 * i + 1];
        int64_t reach = (w->size[i] - 1) * or_one(w->dilation[i]) + 1;
        y.dim[1 + i] = (padded - reach) / or_one(w->stride[i]) + 1;
    }
    return y;
}

/* The channels of x under one tap of the window that gives element `index` of y. Taps are counted
 * row by row. NULL in the padding. */
static const real *under_tap(twin x, twin y, const keel_window *w, size_t index, int tap) {
    int64_t pixel = (int64_t)index / y.shape.dim[3], line = pixel / y.shape.dim[2];
    int64_t row = line % y.shape.dim[1] * or_one(w->stride[0]) - w->padding[0] +
                  tap / w->size[1] * or_one(w->dilation[0]);
    int64_t column = pixel % y.shape.dim[2] * or_one(w->stride[1]) - w->padding[2] +
                     tap % w->size[1] * or_one(w->dilation[1]);
    if (row < 0 || row >= x.shape.dim[1] || column < 0 || column >= x.shape.dim[2]) return NULL;
    int64_t image = line / y.shape.dim[1];
    return x.at + ((image * x.shape.dim[1] + row) * x.shape.dim[2] + column) * x.shape.dim[3];
}

twin twin_conv(twin_graph *t, const op_step *s, twin x) {
    const keel_window *w = &s->window;
    keel_conv_options options = {s->units, *w, s->groups, s->no_bias};
    keel_tensor *tensor = keel_conv(t->g, t->layer, x.tensor, options);
    if (!tensor) return (twin){0};
    x = in_precision(t, x, real_bf16);
    int64_t depth = x.shape.dim[3] / or_one(s->groups), per_group = s->units / or_one(s->groups);
    int taps = w->size[0] * w->size[1];
    const real *weight = filter_weights(t, KEEL_SHAPE(s->units, depth, w->size[0], w->size[1]));
    real *seen = new_reals(t, (size_t)(taps * depth)), *by = new_reals(t, (size_t)(taps * depth));

    twin y = twin_result(t, tensor, slid_shape(x.shape, w, s->units));
    for (size_t i = 0; i < y.count; i++) {
        int64_t filter = (int64_t)i % s->units, first_channel = filter / per_group * depth;
        size_t count = 0;
        for (int tap = 0; tap < taps; tap++) {
            const real *pixel = under_tap(x, y, w, i, tap);
            for (int64_t c = 0; pixel && c < depth; c++, count++) {
                seen[count] = pixel[first_channel + c];
                by[count] = weight[(filter * depth + c) * taps + tap];
            }
        }
        y.at[i] = real_dot(seen, by, count);
    }
    return with_bias(t, s, y);
}

/* Each input is scattered over the window of outputs that a convolution would gather it from. */
twin twin_conv_transpose(twin_graph *t, const op_step *s, twin x) {
    const keel_window *w = &s->window;
    keel_conv_options options = {s->units, *w, s->groups, s->no_bias};
    keel_tensor *tensor = keel_conv_transpose(t->g, t->layer, x.tensor, options);
    if (!tensor) return (twin){0};
    x = in_precision(t, x, real_bf16);
    int64_t inputs = x.shape.dim[3], fan = s->units / or_one(s->groups);
    int taps = w->size[0] * w->size[1];
    const real *weight = filter_weights(t, KEEL_SHAPE(inputs, fan, w->size[0], w->size[1]));
    keel_shape shape = KEEL_SHAPE(x.shape.dim[0], 0, 0, s->units);
    for (size_t i = 0; i < 2; i++)
        shape.dim[1 + i] = (x.shape.dim[1 + i] - 1) * or_one(w->stride[i]) + 1 +
                           (w->size[i] - 1) * or_one(w->dilation[i]) - w->padding[2 * i] -
                           w->padding[2 * i + 1];
    twin y = twin_result(t, tensor, shape);
    for (size_t i = 0; i < y.count; i++) y.at[i] = real_exact(0);
    for (size_t i = 0; i < x.count; i++)
        for (int tap = 0; tap < taps; tap++) {
            const real *pixel = under_tap(y, x, w, i, tap);
            int64_t input = (int64_t)i % inputs, group = input * or_one(s->groups) / inputs;
            for (int64_t c = 0; pixel && c < fan; c++) {
                real *sum = &y.at[pixel - y.at + group * fan + c];
                *sum =
                    real_add(*sum, real_multiply(x.at[i], weight[(input * fan + c) * taps + tap]));
            }
        }
    return with_bias(t, s, y);
}

/* How much an input counts for an output, along one axis. */
static double resize_share(const op_step *s, int64_t input, int64_t inputs, int64_t output,
                           int64_t outputs) {
    if (s->interpolation == KEEL_NEAREST) return input == output * inputs / outputs;
    double position = ((double)output + 0.5) * (double)inputs / (double)outputs - 0.5;
    return fmax(0, 1 - fabs(fmin(fmax(position, 0), (double)inputs - 1) - (double)input));
}

twin twin_resize(twin_graph *t, const op_step *s, twin x) {
    const int *size = s->window.size;
    keel_tensor *tensor = keel_resize(t->g, x.tensor, size[0], size[1], s->interpolation);
    if (!tensor) return (twin){0};
    int64_t height = x.shape.dim[1], width = x.shape.dim[2], channels = x.shape.dim[3];
    twin y = twin_result(t, tensor, KEEL_SHAPE(x.shape.dim[0], size[0], size[1], channels));
    for (int64_t i = 0; i < (int64_t)y.count; i++) {
        int64_t line = i / channels / size[1], first = line / size[0] * height * width;
        real seen[4], by[4];
        size_t count = 0;
        for (int64_t pixel = 0; pixel < height * width; pixel++) {
            double share = resize_share(s, pixel / width, height, line % size[0], size[0]) *
                           resize_share(s, pixel % width, width, i / channels % size[1], size[1]);
            if (share < 1e-12) continue;
            seen[count] = x.at[(first + pixel) * channels + i % channels];
            by[count++] = real_blur(real_exact(share), 3);
        }
        y.at[i] = real_dot(seen, by, count);
    }
    return y;
}

static twin pooled(twin_graph *t, keel_tensor *tensor, twin x, const keel_window *given,
                   real (*pool)(const real *, size_t)) {
    if (!tensor) return (twin){0};
    keel_window window = *given, *w = &window;
    for (int axis = 0; axis < 2; axis++)
        if (w->stride[axis] == 0) w->stride[axis] = w->size[axis];
    int taps = w->size[0] * w->size[1];
    real *seen = new_reals(t, (size_t)taps);
    twin y = twin_result(t, tensor, slid_shape(x.shape, w, x.shape.dim[3]));
    for (size_t i = 0; i < y.count; i++) {
        size_t count = 0;
        for (int tap = 0; tap < taps; tap++) {
            const real *pixel = under_tap(x, y, w, i, tap);
            if (pixel) seen[count++] = pixel[i % (size_t)x.shape.dim[3]];
        }
        y.at[i] = pool(seen, count);
    }
    return y;
}

static real largest(const real *items, size_t count) {
    return real_extreme(items, count, 1);
}

twin twin_max_pool(twin_graph *t, const op_step *s, twin x) {
    return pooled(t, keel_max_pool(t->g, x.tensor, s->window), x, &s->window, largest);
}

twin twin_average_pool(twin_graph *t, const op_step *s, twin x) {
    return pooled(t, keel_average_pool(t->g, x.tensor, s->window), x, &s->window, real_mean);
}

twin twin_global_pool(twin_graph *t, const op_step *s, twin x) {
    (void)s;
    keel_window whole = {.size = {(int)x.shape.dim[1], (int)x.shape.dim[2]}};
    twin y = pooled(t, keel_global_pool(t->g, x.tensor), x, &whole, real_mean);
    y.shape = KEEL_SHAPE(x.shape.dim[0], x.shape.dim[3]);
    return y;
}

typedef struct moments {
    real mean, variance;
} moments;

static moments channel_moments(twin_graph *t, twin x, size_t channel, size_t channels) {
    size_t rows = x.count / channels;
    real *column = new_reals(t, rows);
    for (size_t row = 0; row < rows; row++) column[row] = x.at[row * channels + channel];
    real mean = real_mean(column, rows);
    for (size_t row = 0; row < rows; row++) {
        real deviation = real_subtract(column[row], mean);
        column[row] = real_multiply(deviation, deviation);
    }
    return (moments){mean, real_mean(column, rows)};
}

static void track(variable *statistic, size_t channel, real seen, double momentum) {
    /* Binary32 knows the momentum, and so its complement, only to a rounding of 1. */
    real kept = real_blur(real_exact(momentum), 1);
    real shares[] = {kept, real_subtract(real_exact(1), kept)};
    real values[] = {statistic->leaves.at[channel], real_blur(seen, 2)};
    statistic->after_step[channel] = real_dot(shares, values, 2);
}

twin twin_batch_norm(twin_graph *t, const op_step *s, twin x) {
    keel_tensor *tensor = keel_batch_norm(t->g, t->layer, x.tensor, s->norm);
    if (!tensor) return (twin){0};
    /* A norm rounds nothing itself, so it reads an input or a parameter as it is. */
    if (x.at != t->operands[0].at) x = in_precision(t, x, real_bf16);
    keel_shape per_channel = KEEL_SHAPE(x.shape.dim[x.shape.rank - 1]);
    size_t channels = (size_t)per_channel.dim[0];
    const real *weight = parameter(t, "weight", per_channel);
    const real *bias = parameter(t, "bias", per_channel);
    variable *means = twin_state(t, "running_mean", VARIABLE_STATISTIC, per_channel, "");
    variable *variances = twin_state(t, "running_var", VARIABLE_STATISTIC, per_channel, "positive");
    means->after_step = new_reals(t, channels);
    variances->after_step = new_reals(t, channels);
    double momentum = s->norm.momentum > 0 ? s->norm.momentum : 0.9f;
    real epsilon = real_exact(s->norm.epsilon > 0 ? s->norm.epsilon : 1e-5f);

    twin y = twin_result(t, tensor, x.shape);
    for (size_t c = 0; c < channels; c++) {
        moments m = {means->leaves.at[c], variances->leaves.at[c]};
        if (t->training) m = channel_moments(t, x, c, channels);
        track(means, c, m.mean, momentum);
        track(variances, c, m.variance, momentum);
        /* As one scale and one shift, a norm rounds numbers the size of the mean and the bias. */
        real mean = real_blur(m.mean, 2), shift = real_blur(bias[c], 1);
        real deviation = real_sqrt(real_add(m.variance, epsilon));
        for (size_t i = c; i < y.count; i += channels) {
            real standard = real_divide(real_subtract(x.at[i], mean), deviation);
            y.at[i] = real_add(real_multiply(standard, weight[c]), shift);
        }
    }
    return in_precision(t, y, real_with_bf16_gradient);
}
