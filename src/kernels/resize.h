/* Resizing an image. The grid is the written image: samples times rows, columns, channels. Either
 * direction is one fma chain from +0 over the pixels that count, in (row, column) order. */
#ifndef KEEL_KERNELS_RESIZE_H
#define KEEL_KERNELS_RESIZE_H

#include "kernels/bunch.h"
#include "kernels/span.h"

/* Where an output lies among the inputs, in units. */
INLINE int position_of(const resize_axis *axis, int output) {
    int position =
        min_int(max_int(output * axis->step + axis->start, 0), (axis->input - 1) * axis->unit);
    return axis->snaps ? position - position % axis->unit : position;
}

/* Less than a whole input away, the share is above zero. */
INLINE float share_of(const resize_axis *axis, int position, int input) {
    int distance = max_int(position - input * axis->unit, input * axis->unit - position);
    return (float)(axis->unit - distance) / (float)axis->unit;
}

INLINE span inputs_around(const resize_axis *axis, int position) {
    span s = {position / axis->unit, pieces_of(position, axis->unit) + 1};
    return s;
}

/* The first output that lies at `position` or beyond, before it is clamped or snapped. */
INLINE int first_output_from(const resize_axis *axis, int position) {
    return min_int(pieces_of(max_int(position - axis->start, 0), axis->step), axis->output);
}

/* The outputs in which an input has a share. */
INLINE span outputs_around(const resize_axis *axis, int input) {
    int centre = input * axis->unit;
    span s = {first_output_from(axis, axis->snaps ? centre : centre - axis->unit + 1),
              first_output_from(axis, centre + axis->unit)};
    return s;
}

INLINE void add_share(lane *sum, float share, GLOBAL const float *from, work_item at) {
    FOR_BUNCH(at, sum[v] = lane_fma(lane_splat(share), lane_load(from + i, lanes), sum[v]));
}

INLINE void resize_kernel(const resize_arguments *a, const operands *p, work_item at) {
    int top = at.line / a->y.output * a->y.input;
    int down = position_of(&a->y, at.line % a->y.output), across = position_of(&a->x, at.column);
    span ys = inputs_around(&a->y, down), xs = inputs_around(&a->x, across);
    lane sum[BUNCH];
    fill_bunch(sum, lane_splat(0));
    for (int y = ys.first; y < ys.end; y++)
        for (int x = xs.first; x < xs.end; x++) {
            int index = ((top + y) * a->x.input + x) * a->channels + at.channel;
            float share = share_of(&a->y, down, y) * share_of(&a->x, across, x);
            add_share(sum, share, p->at[1] + index, at);
        }
    store_bunch(p->at[0] + (at.line * a->x.output + at.column) * a->channels + at.channel, sum, at);
}

INLINE void resize_gradient_kernel(const resize_arguments *a, const operands *p, work_item at) {
    int top = at.line / a->y.input * a->y.output, y = at.line % a->y.input;
    span rows = outputs_around(&a->y, y), columns = outputs_around(&a->x, at.column);
    lane sum[BUNCH];
    fill_bunch(sum, lane_splat(0));
    for (int row = rows.first; row < rows.end; row++) {
        float row_share = share_of(&a->y, position_of(&a->y, row), y);
        for (int column = columns.first; column < columns.end; column++) {
            int index = ((top + row) * a->x.output + column) * a->channels + at.channel;
            float share = row_share * share_of(&a->x, position_of(&a->x, column), at.column);
            add_share(sum, share, p->at[1] + index, at);
        }
    }
    store_bunch(p->at[0] + (at.line * a->x.input + at.column) * a->channels + at.channel, sum, at);
}

#endif
