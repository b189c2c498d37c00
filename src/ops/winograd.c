/* A 3x3 convolution in a quarter of the products: the image and the filter are transformed to 36
 * points a tile, each point is a matrix product, and the result is transformed back. The
 * transforms are linear, so both gradients save as much. */
#include "ops/ops.h"

typedef struct transform {
    winograd_stage stage;
    keel_shape plain; /* an image, or a filter of [3, 3, inputs, outputs] */
} transform;

static keel_shape point_shape(const transform *t) {
    const int64_t *dim = t->plain.dim;
    if (transforms_filter(t->stage)) return KEEL_SHAPE(dim[2], POINTS * dim[3]);
    return KEEL_SHAPE(POINTS, dim[0], tiles_along((int)dim[1]), tiles_along((int)dim[2]), dim[3]);
}

static keel_status transform_shape(node *n) {
    const transform *t = n->attributes;
    n->out->shape = makes_points(t->stage) ? point_shape(t) : t->plain;
    return KEEL_OK;
}

static void transform_lower(lowering *l, const node *n) {
    const transform *t = n->attributes;
    keel_shape plain = resolve_shape(t->plain, l->samples);
    winograd_arguments a = {t->stage, (int)plain.dim[transforms_filter(t->stage) ? 2 : 0],
                            (int)plain.dim[1], (int)plain.dim[2], .channels = (int)plain.dim[3]};
    if (transforms_filter(t->stage)) a.height = a.width = 3;
    int values[] = {define_value(l, n->out, (place){0}), value_of(l, n->in[0])};
    emit(l, KERNEL_WINOGRAD, values, COUNT(values))->arguments.winograd = a;
}

static void transform_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    static const winograd_stage transposes[] = {[WINOGRAD_IMAGE] = WINOGRAD_IMAGE_GRADIENT,
                                                [WINOGRAD_FILTER] = WINOGRAD_FILTER_GRADIENT,
                                                [WINOGRAD_RESULT] = WINOGRAD_RESULT_GRADIENT};
    transform t = *(const transform *)n->attributes;
    t.stage = transposes[t.stage];
    dx[0] = GRAPH_ADD(g, n->op, &t, dy);
}

static const op_def transform_op = {
    .name = "winograd",
    .attribute_bytes = sizeof(transform),
    .shape = transform_shape,
    .grad = transform_grad,
    .lower = transform_lower,
};

static keel_tensor *transformed(keel_graph *g, winograd_stage stage, keel_shape plain,
                                keel_tensor *x) {
    return GRAPH_ADD(g, &transform_op, (&(transform){stage, plain}), x);
}

static bool is_same_3x3(keel_window w) {
    for (int side = 0; side < 4; side++)
        if (w.size[side / 2] != 3 || w.stride[side / 2] != 1 || w.dilation[side / 2] != 1 ||
            w.padding[side] != 1)
            return false;
    return true;
}

/* The transforms must be repaid. An image's are by enough channels, and by tiles that hang over the
 * edge little. A filter's is by enough tiles, and an evaluation may be of one sample. */
bool winograd_pays(keel_shape x, keel_shape filter, keel_window window, bool training) {
    enum { FEWEST_CHANNELS = 32, FEWEST_PIXELS = 7 * 7, MOST_WEIGHTS_FOR_A_PIXEL = 32 };
    if (filter.rank != 4 || !is_same_3x3(window) || x.dim[3] != filter.dim[2]) return false;
    int64_t inputs = filter.dim[2], outputs = filter.dim[3], pixels = x.dim[1] * x.dim[2];
    if (inputs % WINOGRAD_CHANNELS != 0 || outputs % WINOGRAD_CHANNELS != 0 ||
        min_i64(inputs, outputs) < FEWEST_CHANNELS)
        return false;
    int64_t products = (int64_t)tiles_along((int)x.dim[1]) * tiles_along((int)x.dim[2]) * POINTS;
    if (pixels < FEWEST_PIXELS || 2 * products > 9 * pixels) return false;
    return training || inputs * outputs <= MOST_WEIGHTS_FOR_A_PIXEL * pixels;
}

keel_tensor *op_winograd(keel_graph *g, keel_tensor *x, keel_tensor *filter) {
    if (!graph_accepts(g, (keel_tensor *[]){x, filter}, 2)) return NULL;
    keel_shape y = x->shape;
    y.dim[3] = filter->shape.dim[3];
    keel_tensor *image = transformed(g, WINOGRAD_IMAGE, x->shape, x);
    keel_tensor *weights = transformed(g, WINOGRAD_FILTER, filter->shape, filter);
    return transformed(g, WINOGRAD_RESULT, y, op_products(g, image, weights));
}
