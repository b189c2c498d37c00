/* Resizing images, as PyTorch's interpolate() does without align_corners. */
#include "ops/ops.h"

/* Keeps every position within 32 bits. */
enum { MAX_SIDE = 16384 };

typedef struct resize_attributes {
    kernel_id kernel;
    keel_interpolation interpolation;
    keel_shape image, resized;
} resize_attributes;

static keel_status resize_shape(node *n) {
    const resize_attributes *a = n->attributes;
    if (a->interpolation != KEEL_BILINEAR && a->interpolation != KEEL_NEAREST)
        return node_reject(n, "%d is no keel_interpolation", (int)a->interpolation);
    TRY(check_image(n, a->image));
    for (int axis = 1; axis <= 2; axis++)
        if (a->resized.dim[axis] < 1 ||
            max_i64(a->image.dim[axis], a->resized.dim[axis]) > MAX_SIDE)
            return node_reject(n, "%s cannot become %dx%d: each side must be 1 to %d",
                               show_shape(a->image).text, (int)a->resized.dim[1],
                               (int)a->resized.dim[2], MAX_SIDE);
    n->out->shape = a->kernel == KERNEL_RESIZE ? a->resized : a->image;
    return KEEL_OK;
}

static resize_axis lower_axis(const resize_attributes *a, int axis) {
    int input = (int)a->image.dim[axis], output = (int)a->resized.dim[axis];
    if (a->interpolation == KEEL_NEAREST)
        return (resize_axis){input, output, .step = input, .unit = output, .snaps = true};
    /* Pixels' centres correspond, and those lie half a pixel in. */
    return (resize_axis){input, output, .step = 2 * input, .start = input - output,
                         .unit = 2 * output};
}

static void resize_lower(lowering *l, const node *n) {
    const resize_attributes *a = n->attributes;
    int values[] = {define_value(l, n->out, (place){0}), value_of(l, n->in[0])};
    emit(l, a->kernel, values, COUNT(values))->arguments.resize = (resize_arguments){
        lowered_span(l, n->out, 0, 1), (int)a->image.dim[3], lower_axis(a, 1), lower_axis(a, 2)};
}

static void resize_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    resize_attributes a = *(const resize_attributes *)n->attributes;
    a.kernel = a.kernel == KERNEL_RESIZE ? KERNEL_RESIZE_GRADIENT : KERNEL_RESIZE;
    dx[0] = GRAPH_ADD(g, n->op, &a, dy);
}

static void resize_outline(outliner *w, const node *n) {
    outline_as_resize(w, n, ((const resize_attributes *)n->attributes)->interpolation);
}

static const op_def resize_op = {
    .name = "resize",
    .attribute_bytes = sizeof(resize_attributes),
    .shape = resize_shape,
    .grad = resize_grad,
    .lower = resize_lower,
    .outline = resize_outline,
};

keel_tensor *keel_resize(keel_graph *g, keel_tensor *x, int height, int width,
                         keel_interpolation interpolation) {
    resize_attributes a = {KERNEL_RESIZE, interpolation, keel_shape_of(x), keel_shape_of(x)};
    a.resized.dim[1] = height;
    a.resized.dim[2] = width;
    return GRAPH_ADD(g, &resize_op, &a, op_to_float(g, x));
}
