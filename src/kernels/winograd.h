/* The transforms of Winograd's F(4x4, 3x3), which makes a tile of 4x4 outputs with 36 products
 * instead of 144. Polynomials are evaluated at 0, +-5/8, +-3/2 and infinity: these points round
 * less than half as badly as the textbook's +-1 and +-2, and their powers are exact in binary32.
 * Grid: samples times rows of tiles, columns of tiles, channels; a filter is one tile an input. */
#ifndef KEEL_KERNELS_WINOGRAD_H
#define KEEL_KERNELS_WINOGRAD_H

#include "kernels/prologue.h"

#define INNER 0.625F
#define OUTER 1.5F
#define INNER_2 (INNER * INNER)
#define OUTER_2 (OUTER * OUTER)
/* The reciprocal of the product of a point's distances from the others. */
#define WEIGHT_ZERO 1.13777778F
#define WEIGHT_INNER (-0.688403361F)
#define WEIGHT_OUTER 0.119514472F

/* ---- Along one axis. Each gradient is the transpose of its transform. ---- */

INLINE lane times_plus(float factor, lane x, lane addend) {
    return lane_fma(lane_splat(factor), x, addend);
}

INLINE lane weighted_pair(float a, lane x, float b, lane y) {
    return times_plus(a, x, lane_splat(b) * y);
}

/* A polynomial's values at a point and at its negative. */
INLINE void evaluate_pair(lane *out, float point, lane even, lane odd) {
    out[0] = times_plus(point, odd, even);
    out[1] = times_plus(-point, odd, even);
}

INLINE void image_line(const lane *in, lane *out) {
    UNROLL for (int i = 0; i < 2; i++) out[5 * i] =
        times_plus(INNER_2 * OUTER_2, in[i], times_plus(-INNER_2 - OUTER_2, in[i + 2], in[i + 4]));
    evaluate_pair(out + 1, INNER, times_plus(-OUTER_2, in[2], in[4]),
                  times_plus(-OUTER_2, in[1], in[3]));
    evaluate_pair(out + 3, OUTER, times_plus(-INNER_2, in[2], in[4]),
                  times_plus(-INNER_2, in[1], in[3]));
}

/* Tiles of the image overlap, so the own six points lie between one of each neighbour's. */
INLINE void image_gradient_line(const lane *wide, lane *out) {
    const lane *in = wide + 1;
    lane inner = in[1] + in[2], outer = in[3] + in[4];
    lane inner_odd = in[1] - in[2], outer_odd = in[3] - in[4];
    lane ends = times_plus(INNER_2 * OUTER_2, in[5], wide[0]);
    out[0] = times_plus(-INNER * OUTER_2, inner_odd, times_plus(-OUTER * INNER_2, outer_odd, ends));
    out[1] = times_plus(-INNER_2 - OUTER_2, in[0], weighted_pair(-OUTER_2, inner, -INNER_2, outer));
    out[2] =
        times_plus(-INNER_2 - OUTER_2, in[5], weighted_pair(INNER, inner_odd, OUTER, outer_odd));
    out[3] = times_plus(INNER_2 * OUTER_2, wide[7], in[0] + (inner + outer));
}

INLINE void filter_line(const lane *in, lane *out) {
    out[0] = lane_splat(WEIGHT_ZERO) * in[0];
    evaluate_pair(out + 1, WEIGHT_INNER * INNER,
                  lane_splat(WEIGHT_INNER) * times_plus(INNER_2, in[2], in[0]), in[1]);
    evaluate_pair(out + 3, WEIGHT_OUTER * OUTER,
                  lane_splat(WEIGHT_OUTER) * times_plus(OUTER_2, in[2], in[0]), in[1]);
    out[5] = in[2];
}

INLINE void filter_gradient_line(const lane *in, lane *out) {
    lane inner = lane_splat(WEIGHT_INNER) * (in[1] + in[2]);
    lane outer = lane_splat(WEIGHT_OUTER) * (in[3] + in[4]);
    out[0] = times_plus(WEIGHT_ZERO, in[0], inner + outer);
    out[1] =
        weighted_pair(WEIGHT_INNER * INNER, in[1] - in[2], WEIGHT_OUTER * OUTER, in[3] - in[4]);
    out[2] = times_plus(INNER_2, inner, times_plus(OUTER_2, outer, in[5]));
}

INLINE void result_line(const lane *in, lane *out) {
    lane inner = in[1] + in[2], outer = in[3] + in[4];
    lane inner_odd = in[1] - in[2], outer_odd = in[3] - in[4];
    out[0] = in[0] + (inner + outer);
    out[1] = weighted_pair(INNER, inner_odd, OUTER, outer_odd);
    out[2] = weighted_pair(INNER_2, inner, OUTER_2, outer);
    out[3] = times_plus(INNER * INNER_2, inner_odd, times_plus(OUTER * OUTER_2, outer_odd, in[5]));
}

INLINE void result_gradient_line(const lane *in, lane *out) {
    out[0] = in[0];
    evaluate_pair(out + 1, INNER, times_plus(INNER_2, in[2], in[0]),
                  times_plus(INNER_2, in[3], in[1]));
    evaluate_pair(out + 3, OUTER, times_plus(OUTER_2, in[2], in[0]),
                  times_plus(OUTER_2, in[3], in[1]));
    out[5] = in[3];
}

INLINE void transform_line(winograd_stage stage, const lane *in, lane *out) {
    switch (stage) {
    case WINOGRAD_IMAGE: image_line(in, out); break;
    case WINOGRAD_IMAGE_GRADIENT: image_gradient_line(in, out); break;
    case WINOGRAD_FILTER: filter_line(in, out); break;
    case WINOGRAD_FILTER_GRADIENT: filter_gradient_line(in, out); break;
    case WINOGRAD_RESULT: result_line(in, out); break;
    case WINOGRAD_RESULT_GRADIENT: result_gradient_line(in, out); break;
    }
}

/* ---- A tile ---- */

enum { WIDEST_TILE = POINT_SIDE + 2 };

/* The side of a tile among the pixels or the taps, and among the points. */
INLINE int plain_side(winograd_stage stage) {
    return stage == WINOGRAD_IMAGE ? POINT_SIDE : transforms_filter(stage) ? 3 : OUTPUT_SIDE;
}

INLINE int point_side(winograd_stage stage) {
    return stage == WINOGRAD_IMAGE_GRADIENT ? WIDEST_TILE : POINT_SIDE;
}

/* Where one item's operands start, and which of its rows and columns exist. */
typedef struct tile_place {
    int plain, row_pitch, column_pitch;
    int top, left; /* among the pixels */
    int tile, tiles, tile_columns;
} tile_place;

INLINE tile_place place_tile(winograd_stage stage, const winograd_arguments *a, work_item at) {
    int c = a->channels, rows = tiles_along(a->height), columns = tiles_along(a->width);
    if (transforms_filter(stage)) {
        tile_place taps = {at.line * c + at.channel,
                           3 * a->samples * c,
                           a->samples * c,
                           0,
                           0,
                           at.line,
                           a->samples,
                           1};
        return taps;
    }
    int margin = stage == WINOGRAD_IMAGE;
    int top = at.line % rows * OUTPUT_SIDE - margin, left = at.column * OUTPUT_SIDE - margin;
    tile_place pixels = {((at.line / rows * a->height + top) * a->width + left) * c + at.channel,
                         a->width * c,
                         c,
                         top,
                         left,
                         at.line * columns + at.column,
                         a->samples * rows * columns,
                         columns};
    return pixels;
}

/* The planes of an image's points tend to be a power of two apart, so a tile's points would all
 * fall into one set of the cache. Each plane's tiles are therefore rotated by one place more. */
INLINE int point_index(winograd_stage stage, const winograd_arguments *a, tile_place t, int point,
                       int channel) {
    if (transforms_filter(stage)) return (t.tile * POINTS + point) * a->channels + channel;
    int skew = t.tiles >= POINTS, plane = t.tiles * a->channels;
    int index = t.tile * a->channels + channel + point * (plane + skew * a->channels);
    return skew && point >= t.tiles - t.tile ? index - plane : index;
}

/* No hardware prefetcher follows so many streams. A filter's item asks for its share of the next
 * tile, in order. */
INLINE void prefetch_point(winograd_stage stage, const winograd_arguments *a,
                           GLOBAL const float *at, int point, int channel) {
    if (LANES == 1) return;
    int ahead = 96; /* floats */
    if (transforms_filter(stage))
        ahead = (POINTS - point) * a->channels + (POINTS - 1) * channel + point * LANES;
    if (!transforms_filter(stage) || point * LANES % 16 == 0) PREFETCH(at, (int64_t)ahead * 4);
}

/* Two tiles ahead. The rows of a result are few enough for the hardware. */
INLINE void prefetch_pixel(winograd_stage stage, const winograd_arguments *a,
                           GLOBAL const float *at) {
    if (LANES > 1 && (stage == WINOGRAD_IMAGE || stage == WINOGRAD_IMAGE_GRADIENT))
        PREFETCH(at, (int64_t)a->channels * 2 * OUTPUT_SIDE * 4);
}

INLINE bool is_inside(int position, int size) {
    return (uint32_t)position < (uint32_t)size;
}

INLINE bool has_pixel(winograd_stage stage, const winograd_arguments *a, tile_place t, int y,
                      int x) {
    return transforms_filter(stage) ||
           (is_inside(t.top + y, a->height) && is_inside(t.left + x, a->width));
}

INLINE lane load_plain(winograd_stage stage, const winograd_arguments *a, const operands *p,
                       tile_place t, int y, int x, work_item at) {
    if (!has_pixel(stage, a, t, y, x)) return lane_splat(0);
    GLOBAL const float *from = p->at[1] + (t.plain + y * t.row_pitch + x * t.column_pitch);
    if (x < OUTPUT_SIDE) prefetch_pixel(stage, a, from);
    lane value = lane_load(from, at.lanes);
    if (stage != WINOGRAD_IMAGE) return value;
    return apply_prologue(&a->prologue, p, value, at.channel, at.lanes);
}

/* -1 and POINT_SIDE are the nearest points of the neighbours. */
INLINE lane load_point(winograd_stage stage, const winograd_arguments *a, const operands *p,
                       tile_place t, int y, int x, work_item at) {
    int down = (y >= POINT_SIDE) - (y < 0), right = (x >= POINT_SIDE) - (x < 0);
    if ((down != 0 && !is_inside(t.top + down * OUTPUT_SIDE, a->height)) ||
        (right != 0 && !is_inside(t.left + right * OUTPUT_SIDE, a->width)))
        return lane_splat(0);
    t.tile += down * t.tile_columns + right;
    int point = (y - down * POINT_SIDE) * POINT_SIDE + x - right * POINT_SIDE;
    GLOBAL const float *from = p->at[1] + point_index(stage, a, t, point, at.channel);
    if (down >= 0 && right == 0) prefetch_point(stage, a, from, point, at.channel);
    return lane_load(from, at.lanes);
}

INLINE void transform_tile(winograd_stage stage, const winograd_arguments *a, const operands *p,
                           work_item at) {
    const bool spreads = makes_points(stage);
    const int from = spreads ? plain_side(stage) : point_side(stage);
    const int to = spreads ? POINT_SIDE : plain_side(stage), margin = from == WIDEST_TILE;
    const tile_place t = place_tile(stage, a, at);
    lane half_done[POINT_SIDE][WIDEST_TILE], in[WIDEST_TILE], out[POINT_SIDE];
    UNROLL for (int y = 0; y < from; y++) {
        UNROLL for (int x = 0; x < from; x++) in[x] =
            spreads ? load_plain(stage, a, p, t, y, x, at)
                    : load_point(stage, a, p, t, y - margin, x - margin, at);

        transform_line(stage, in, out);
        UNROLL for (int x = 0; x < to; x++) half_done[x][y] = out[x];
    }
    UNROLL for (int x = 0; x < to; x++) {
        transform_line(stage, half_done[x], out);

        UNROLL for (int y = 0; y < to; y++) {
            int index = spreads ? point_index(stage, a, t, y * POINT_SIDE + x, at.channel)
                                : t.plain + y * t.row_pitch + x * t.column_pitch;
            if (spreads)
                prefetch_point(stage, a, p->at[0] + index, y * POINT_SIDE + x, at.channel);
            else
                prefetch_pixel(stage, a, p->at[0] + index);
            if (spreads || has_pixel(stage, a, t, y, x))
                lane_store(p->at[0] + index, out[y], at.lanes);
        }
    }
}

/* Channels come in whole vectors, and the stage is made a constant, so that all loops unroll. */
INLINE void winograd_kernel(const winograd_arguments *a, const operands *p, work_item at) {
    if (at.lanes < LANES) return;
    at.lanes = LANES;
#define STAGE(name)                                                                                \
    case name: transform_tile(name, a, p, at); break;
    switch (a->stage) { WINOGRAD_STAGES(STAGE) }
#undef STAGE
}

#endif
