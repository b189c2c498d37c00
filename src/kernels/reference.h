/* Maps, reductions and contractions, one output at a time, as the maths has them. These define
 * the bits that a device's blocked versions must give. Item kernels, for one lane only. */
#ifndef KEEL_KERNELS_REFERENCE_H
#define KEEL_KERNELS_REFERENCE_H

#include "kernels/expression.h"
#include "kernels/merge.h"
#include "kernels/prologue.h"

/* `sum` is what a load of slot 0 gives, which only an epilogue has. */
INLINE float evaluate_at(const expression *e, const operands *p, const int *point, int result,
                         float sum) {
    float values[MAX_TERMS] = {0};
    for (int i = 0; i < e->term_count; i++) {
        const term *t = &e->terms[i];
        if (t->code == OP_CONSTANT) {
            values[i] = t->constant;
        } else if (t->code == OP_LOAD) {
            const view *v = &e->loads[t->argument[0]];
            values[i] =
                is_own_sum(v) ? sum : view_element(v->kind, p->at[v->slot], view_index(v, point));
        } else {
            values[i] = apply_opcode(t->code, values[t->argument[0]], values[t->argument[1]],
                                     values[t->argument[2]], values[t->argument[3]]);
        }
    }
    return values[e->results[result]];
}

/* Grid: planes, rows, columns. */
INLINE void map_kernel(const map_arguments *a, const operands *p, work_item at) {
    int point[SPACE_RANK] = {0, 0, 0, 0, at.column, at.channel};
    place_plane(&a->body, at.line, point);
    lane_write(a->output.kind, p->at[0], view_index(&a->output, point),
               evaluate_at(&a->body, p, point, 0, 0), 1);
}

INLINE float reduced_term(const reduce_arguments *a, const operands *p, work_item at, int index,
                          int result) {
    int strided[SPACE_RANK] = {0, 0, 0, at.column, index, at.channel};
    int contiguous[SPACE_RANK] = {0, 0, 0, 0, at.column, index};
    return evaluate_at(&a->body, p, a->contiguous ? contiguous : strided, result, 0);
}

INLINE float reduce_chain(const reduce_arguments *a, const operands *p, work_item at, int first,
                          int count, int result) {
    int strands = a->contiguous ? STRANDS : 1;
    float strand[STRANDS];
    for (int s = 0; s < STRANDS; s++) strand[s] = reduce_start(a->kind);
    for (int i = 0; i < count; i++)
        strand[i % strands] =
            reduce_step(a->kind, strand[i % strands], reduced_term(a, p, at, first + i, result));
    for (int half = strands / 2; half > 0; half /= 2)
        for (int s = 0; s < half; s++)
            strand[s] = reduce_step(a->kind, strand[s], strand[s + half]);
    return strand[0];
}

/* Grid: chains, outer, inner. */
INLINE void reduce_kernel(const reduce_arguments *a, const operands *p, work_item at) {
    int first = at.line * reduce_chain_length(a);
    int count = min_int(reduce_chain_length(a), a->length - first);
    int width = a->outer * a->inner;
    GLOBAL float *out =
        p->at[0] + at.line * reduce_output_count(a) * width + at.column * a->inner + at.channel;
    for (int result = 0; result < a->body.result_count; result++)
        out[result * width] = reduce_chain(a, p, at, first, count, result);
    if (a->kind != REDUCE_MOMENTS) return;
    float mean = out[0] / (float)count, spread = 0;
    for (int i = 0; i < count; i++) {
        float distance = reduced_term(a, p, at, first + i, 0) - mean;
        spread = lane_fma(distance, distance, spread);
    }
    out[0] = mean;
    out[width] = spread;
}

/* The input that a tap of an output reads, or -1 for padding. */
INLINE int input_under(const window_axis *axis, int output, int tap) {
    int input = output * axis->stride - axis->padding + tap * axis->dilation;
    return input >= 0 && input < axis->input ? input : -1;
}

/* The output that reads an input through a tap, or -1 if none does. */
INLINE int output_over(const window_axis *axis, int input, int tap) {
    int distance = input + axis->padding - tap * axis->dilation;
    if (distance < 0 || distance % axis->stride != 0) return -1;
    return distance / axis->stride < axis->output ? distance / axis->stride : -1;
}

/* An element of slot 1, which has the prologue, or of slot 2, as it enters a product. */
INLINE float factor(const contract_arguments *a, const operands *p, int slot, int index) {
    float x = lane_read(a->kinds[slot], p->at[slot], index, 1);
    if (slot == 1) x = apply_prologue(&a->prologue, p, x, index % a->inputs, 1);
    return a->precision == PRECISION_BF16 ? lane_round(x) : x;
}

/* Which of `count` neighbouring terms a chain takes at this step. */
INLINE int term_in_turn(const contract_arguments *a, int step, int count) {
    return has_pairs(a) && paired_order(step) < count ? paired_order(step) : step;
}

INLINE float convolve(const contract_arguments *a, const operands *p, int pixel, int output) {
    const window_axis *ay = &a->window.y, *ax = &a->window.x;
    int inputs = a->inputs / a->groups, group = output / (a->outputs / a->groups);
    int line = pixel / ax->output, sample = line / ay->output;
    float sum = 0;
    for (int tap = 0; tap < ay->taps * ax->taps; tap++) {
        int y = input_under(ay, line % ay->output, tap / ax->taps);
        int x = input_under(ax, pixel % ax->output, tap % ax->taps);
        if (y < 0 || x < 0) continue;
        int image = image_index(layout_of(a, a->inputs), (sample * ay->input + y) * ax->input + x,
                                group, group * inputs);
        for (int step = 0; step < inputs; step++) {
            int c = term_in_turn(a, step, inputs);
            sum = lane_fma(factor(a, p, 1, image + c),
                           factor(a, p, 2, (tap * inputs + c) * a->outputs + output), sum);
        }
    }
    return sum;
}

INLINE float data_gradient(const contract_arguments *a, const operands *p, int pixel, int input) {
    const window_axis *ay = &a->window.y, *ax = &a->window.x;
    int inputs = a->inputs / a->groups, outputs = a->outputs / a->groups, group = input / inputs;
    int line = pixel / ax->input, sample = line / ay->input;
    float sum = 0;
    for (int tap = 0; tap < ay->taps * ax->taps; tap++) {
        int y = output_over(ay, line % ay->input, tap / ax->taps);
        int x = output_over(ax, pixel % ax->input, tap % ax->taps);
        if (y < 0 || x < 0) continue;
        int image = image_index(layout_of(a, a->outputs),
                                (sample * ay->output + y) * ax->output + x, group, 0);
        int filter = (tap * inputs + input % inputs) * a->outputs;
        for (int step = 0; step < outputs; step++) {
            int c = group * outputs + term_in_turn(a, step, outputs);
            sum = lane_fma(factor(a, p, 1, image + c), factor(a, p, 2, filter + c), sum);
        }
    }
    return sum;
}

INLINE float filter_gradient(const contract_arguments *a, const operands *p, int chain, int row,
                             int output) {
    const window_axis *ay = &a->window.y, *ax = &a->window.x;
    int inputs = a->inputs / a->groups, tap = row / inputs;
    int group = output / (a->outputs / a->groups), input = group * inputs + row % inputs;
    image_layout x_layout = layout_of(a, a->inputs), y_layout = layout_of(a, a->outputs);
    int first = chain * FILTER_CHAIN;
    int count = min_int(FILTER_CHAIN, output_pixels(&a->window) - first);
    float sum = 0;
    for (int step = 0; step < count; step++) {
        int pixel = first + term_in_turn(a, step, count);
        int line = pixel / ax->output, sample = line / ay->output;
        int y = input_under(ay, line % ay->output, tap / ax->taps);
        int x = input_under(ax, pixel % ax->output, tap % ax->taps);
        if (y < 0 || x < 0) continue;
        int image = (sample * ay->input + y) * ax->input + x;
        sum = lane_fma(factor(a, p, 1, image_index(x_layout, image, group, input)),
                       factor(a, p, 2, image_index(y_layout, pixel, group, output)), sum);
    }
    return sum;
}

/* Grid: 1, pixels, channels; or for a filter's gradient, chains, filter rows, outputs. Adding 0
 * turns -0 into +0, so a device may multiply by padding where this code skips it. */
INLINE void contract_kernel(const contract_arguments *a, const operands *p, work_item at) {
    if (a->direction == FILTER_GRADIENT) {
        int index = (at.line * filter_rows(a) + at.column) * a->outputs + at.channel;
        p->at[0][index] = filter_gradient(a, p, at.line, at.column, at.channel) + 0.0F;
        return;
    }
    bool forward = a->direction == FORWARD;
    float sum = forward ? convolve(a, p, at.column, at.channel)
                        : data_gradient(a, p, at.column, at.channel);
    sum += 0.0F;
    int point[SPACE_RANK] = {0, 0, 0, 0, at.column, at.channel};
    if (a->epilogue.term_count > 0) sum = evaluate_at(&a->epilogue, p, point, 0, sum);
    int channels = forward ? a->outputs : a->inputs, group = at.channel / (channels / a->groups);
    lane_write(a->kinds[0], p->at[0],
               image_index(layout_of(a, channels), at.column, group, at.channel), sum, 1);
}

#endif
