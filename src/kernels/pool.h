/* Pooling. The grid is the written image: samples times rows, columns, channels. A gradient is a
 * gather: each input adds up the windows that cover it, in (row, column) order. */
#ifndef KEEL_KERNELS_POOL_H
#define KEEL_KERNELS_POOL_H

#include "kernels/bunch.h"
#include "kernels/prologue.h"
#include "kernels/span.h"
#include "kernels/storage.h"

INLINE int window_start(const window_axis *axis, int output) {
    return output * axis->stride - axis->padding;
}

/* The inputs under one output's window. */
INLINE span inputs_of(const window_axis *axis, int output) {
    int start = window_start(axis, output);
    span s = {max_int(start, 0), min_int(start + axis->taps, axis->input)};
    return s;
}

/* Division is slow, and nearly every pool has stride 2. */
INLINE int in_strides(const window_axis *axis, int distance) {
    return axis->stride == 2 ? distance >> 1 : distance / axis->stride;
}

/* The outputs whose windows hold one input. */
INLINE span outputs_of(const window_axis *axis, int input) {
    int padded = input + axis->padding;
    span s = {in_strides(axis, max_int(padded - axis->taps + axis->stride, 0)),
              min_int(in_strides(axis, padded) + 1, axis->output)};
    return s;
}

INLINE lane window_area(const window_geometry *w, int row, int column) {
    span ys = inputs_of(&w->y, row), xs = inputs_of(&w->x, column);
    return lane_splat((float)((ys.end - ys.first) * (xs.end - xs.first)));
}

INLINE lane tap_number(const window_geometry *w, int row, int column, int y, int x) {
    return lane_splat(
        (float)((y - window_start(&w->y, row)) * w->x.taps + x - window_start(&w->x, column)));
}

INLINE int input_index(const pool_arguments *a, int line, int x, work_item at) {
    return (line * a->window.x.input + x) * a->channels + at.channel;
}

INLINE int output_index(const pool_arguments *a, int line, int column, work_item at) {
    return (line * a->window.x.output + column) * a->channels + at.channel;
}

INLINE void max_pool_kernel(const pool_arguments *a, const operands *p, work_item at) {
    const window_geometry *w = &a->window;
    int top = at.line / w->y.output * w->y.input, row = at.line % w->y.output;
    span ys = inputs_of(&w->y, row), xs = inputs_of(&w->x, at.column);
    lane best[BUNCH], winner[BUNCH];
    fill_bunch(best, lane_splat(-INFINITY));
    fill_bunch(winner, tap_number(w, row, at.column, ys.first, xs.first));
    for (int y = ys.first; y < ys.end; y++)
        for (int x = xs.first; x < xs.end; x++) {
            int index = input_index(a, top + y, x, at);
            lane tap = tap_number(w, row, at.column, y, x);
            FOR_BUNCH(at, {
                lane value = lane_stream(a->kinds[1], p->at[1], index + i, lanes);
                value = apply_prologue(&a->prologue, p, value, at.channel + i, lanes);
                winner[v] = lane_select(lane_less(best[v], value), tap, winner[v]);
                best[v] = lane_maximum(best[v], value);
            })
        }
    int index = output_index(a, at.line, at.column, at);
    store_bunch(p->at[0] + index, best, at);
    if (!a->keeps_winners) return;
    FOR_BUNCH(at, lane_write(a->kinds[2], p->at[2], index + i, winner[v], lanes))
}

INLINE void max_pool_gradient_kernel(const pool_arguments *a, const operands *p, work_item at) {
    const window_geometry *w = &a->window;
    int top = at.line / w->y.input * w->y.output, y = at.line % w->y.input;
    span rows = outputs_of(&w->y, y), columns = outputs_of(&w->x, at.column);
    lane sum[BUNCH];
    fill_bunch(sum, lane_splat(0));
    for (int row = rows.first; row < rows.end; row++)
        for (int column = columns.first; column < columns.end; column++) {
            int index = output_index(a, top + row, column, at);
            lane tap = tap_number(w, row, column, y, at.column);
            FOR_BUNCH(at, {
                lane_mask won = lane_equal(lane_read(a->kinds[2], p->at[2], index + i, lanes), tap);
                sum[v] = lane_select(won, sum[v] + lane_load(p->at[1] + index + i, lanes), sum[v]);
            })
        }
    store_bunch(p->at[0] + input_index(a, at.line, at.column, at), sum, at);
}

INLINE void average_pool_kernel(const pool_arguments *a, const operands *p, work_item at) {
    const window_geometry *w = &a->window;
    int top = at.line / w->y.output * w->y.input, row = at.line % w->y.output;
    span ys = inputs_of(&w->y, row), xs = inputs_of(&w->x, at.column);
    lane sum[BUNCH];
    fill_bunch(sum, lane_splat(0));
    for (int y = ys.first; y < ys.end; y++)
        for (int x = xs.first; x < xs.end; x++) {
            GLOBAL const float *from = p->at[1] + input_index(a, top + y, x, at);
            FOR_BUNCH(at, sum[v] = sum[v] + lane_stream(VIEW_F32, from, i, lanes))
        }
    GLOBAL float *to = p->at[0] + output_index(a, at.line, at.column, at);
    FOR_BUNCH(at, lane_store(to + i, sum[v] / window_area(w, row, at.column), lanes))
}

INLINE void average_pool_gradient_kernel(const pool_arguments *a, const operands *p, work_item at) {
    const window_geometry *w = &a->window;
    int top = at.line / w->y.input * w->y.output;
    span rows = outputs_of(&w->y, at.line % w->y.input), columns = outputs_of(&w->x, at.column);
    lane sum[BUNCH];
    fill_bunch(sum, lane_splat(0));
    for (int row = rows.first; row < rows.end; row++)
        for (int column = columns.first; column < columns.end; column++) {
            GLOBAL const float *from = p->at[1] + output_index(a, top + row, column, at);
            lane area = window_area(w, row, column);
            FOR_BUNCH(at, sum[v] = sum[v] + lane_stream(VIEW_F32, from, i, lanes) / area)
        }
    store_bunch(p->at[0] + input_index(a, at.line, at.column, at), sum, at);
}

#endif
