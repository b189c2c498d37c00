/* A contraction seen as matrix products: where each element of the two factors is. Follows
 * evaluate(), and the launch's DIRECTION, PRECISION, HAS_PAIRS and the KIND_OF its slots.
 *
 *                    rows             depth                       columns
 *   FORWARD          output pixels    taps and input channels     output channels
 *   DATA_GRADIENT    input pixels     taps and output channels    input channels
 *   FILTER_GRADIENT  taps and inputs  the pixels of one chain     output channels
 *
 * Under a stride, only some taps reach a given input. So a data gradient is a product for each
 * phase, the inputs at one remainder of the stride, over those taps alone. */
#include "kernels/gpu/parameters.h"
#include "kernels/prologue.h"

/* Along one axis, pixel i with tap j reads the image at origin + i * stride + j * dilation. */
typedef struct axis_walk {
    int size, origin, stride, dilation, taps;
    int phase, first_tap; /* of a data gradient */
} axis_walk;

INLINE axis_walk forward_walk(const window_axis *axis) {
    axis_walk w = {axis->input, -axis->padding, axis->stride, axis->dilation, axis->taps, 0, 0};
    return w;
}

INLINE axis_walk backward_walk(const window_axis *axis, int phase, int tap_step) {
    int tap = 0, reach = phase + axis->padding;
    for (; tap < axis->taps && reach % axis->stride != 0; tap++) reach -= axis->dilation;
    axis_walk w = {axis->output,
                   reach / axis->stride,
                   1,
                   -(tap_step * axis->dilation / axis->stride),
                   pieces_of(axis->taps - tap, tap_step),
                   phase,
                   tap};
    return w;
}

typedef struct product {
    int group, chain;
    int first, depth; /* its terms are [first, first + depth) */
    axis_walk y, x;
} product;

INLINE product product_at(const contract_parameters *a, int index) {
    const window_geometry *w = &a->window;
    product m;
    m.group = peel(&index, a->groups);
    m.chain = DIRECTION == FILTER_GRADIENT ? index : 0;
    m.first = m.chain * FILTER_CHAIN;
    if (DIRECTION == DATA_GRADIENT) {
        int phases = min_int(w->x.stride, w->x.input);
        m.y = backward_walk(&w->y, index / phases, a->tap_step[0]);
        m.x = backward_walk(&w->x, index % phases, a->tap_step[1]);
    } else {
        m.y = forward_walk(&w->y);
        m.x = forward_walk(&w->x);
    }
    m.depth = DIRECTION == FILTER_GRADIENT ? min_int(FILTER_CHAIN, output_pixels(w) - m.first)
                                           : m.y.taps * m.x.taps * a->tap_terms.value;
    return m;
}

/* A pixel's or a tap's share of a position in an image. `index` is the pixel's sample or the
 * tap's channel, and is negative past the edge of the matrix. */
typedef struct spot {
    int y, x, index;
} spot;

INLINE spot pixel_at(const contract_parameters *a, int pixel) {
    spot s;
    s.x = peel(&pixel, a->width);
    s.y = peel(&pixel, a->height);
    s.index = pixel;
    return s;
}

INLINE spot tap_at(const contract_parameters *a, const product *m, int tap) {
    int across = max_int(m->x.taps, 1); /* a phase may have none */
    spot s;
    s.index = peel(&tap, a->tap_terms);
    if (HAS_PAIRS && s.index == a->channels) s.index = -1;
    s.y = tap / across;
    s.x = tap % across;
    return s;
}

INLINE spot row_at(const contract_parameters *a, const product *m, int row) {
    spot s = DIRECTION == FILTER_GRADIENT ? tap_at(a, m, row) : pixel_at(a, row);
    if (row >= a->rows) s.index = -1;
    return s;
}

INLINE int term_in_turn(int step) {
    return HAS_PAIRS ? paired_order(step) : step;
}

INLINE spot term_at(const contract_parameters *a, const product *m, int step) {
    int term = term_in_turn(step);
    spot s = DIRECTION == FILTER_GRADIENT ? pixel_at(a, m->first + term) : tap_at(a, m, term);
    if (term >= m->depth) s.index = -1;
    return s;
}

INLINE float in_precision(float x) {
    return PRECISION == PRECISION_BF16 ? lane_round(x) : x;
}

/* An element of the left factor, which is an image. Padding is 0. */
INLINE float left_element(const contract_parameters *a, const operands *p, const product *m,
                          spot row, spot term) {
    spot pixel = DIRECTION == FILTER_GRADIENT ? term : row;
    spot tap = DIRECTION == FILTER_GRADIENT ? row : term;
    int y = m->y.origin + pixel.y * m->y.stride + tap.y * m->y.dilation;
    int x = m->x.origin + pixel.x * m->x.stride + tap.x * m->x.dilation;
    bool inside = (y | x | pixel.index | tap.index) >= 0 && y < m->y.size && x < m->x.size;
    if (!inside) return 0;

    int channel = m->group * a->channels + tap.index;
    int index =
        image_index(a->left, (pixel.index * m->y.size + y) * m->x.size + x, m->group, channel);
    float element = lane_read(KIND_OF(1), p->at[1], index, 1);
    return in_precision(apply_prologue(&a->prologue, p, element, channel, 1));
}

INLINE float right_at(const operands *p, int index) {
    return in_precision(lane_read(KIND_OF(2), p->at[2], index, 1));
}

INLINE float right_element(const contract_parameters *a, const operands *p, const product *m,
                           int step, int column) {
    int term = term_in_turn(step), output = m->group * a->columns + column;
    if (term >= m->depth || column >= a->columns) return 0;
    if (DIRECTION == FILTER_GRADIENT)
        return right_at(p, image_index(a->right, m->first + term, m->group, output));
    if (DIRECTION == FORWARD && !HAS_PAIRS) return right_at(p, term * a->outputs + output);
    spot s = tap_at(a, m, term);
    if (HAS_PAIRS && s.index < 0) return 0;
    if (DIRECTION == FORWARD)
        return right_at(p, ((s.y * m->x.taps + s.x) * a->channels + s.index) * a->outputs + output);
    int tap = (m->y.first_tap + s.y * a->tap_step[0]) * a->window.x.taps + m->x.first_tap +
              s.x * a->tap_step[1];
    return right_at(p, (tap * a->columns + column) * a->outputs + m->group * a->channels + s.index);
}

/* Which row of the whole output a row of the product is, or -1 if none. */
INLINE int output_row(const contract_parameters *a, const product *m, int row) {
    if (row >= a->rows) return -1;
    if (DIRECTION != DATA_GRADIENT) return m->chain * a->rows + row;
    const window_geometry *w = &a->window;
    spot s = pixel_at(a, row);
    int y = m->y.phase + s.y * w->y.stride, x = m->x.phase + s.x * w->x.stride;
    return y < w->y.input && x < w->x.input ? (s.index * w->y.input + y) * w->x.input + x : -1;
}

INLINE void store_sum(const contract_parameters *a, const operands *p, int row, int group,
                      int column, float sum) {
    int channel = group * a->columns + column;
    int point[SPACE_RANK] = {0, 0, 0, 0, row, channel};
    lane_write(KIND_OF(0), p->at[0], image_index(a->result, row, group, channel),
               evaluate(&a->epilogue, p, point, sum + 0.0F).value[0], 1);
}
