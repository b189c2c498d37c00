/* Resizing images, with no antialiasing. */
#include "ops/ops.h"

/* Keeps every position within 32 bits. */
enum { MAX_SIDE = 16384 };

typedef struct resize_attributes {
    kernel_id kernel;
    keel_interpolation interpolation;
    keel_shape image, resized;
    pixel_alignment alignment[2];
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
    bool snaps = a->interpolation == KEEL_NEAREST;
    pixel_alignment alignment = a->alignment[axis - 1];
    /* Pixels' centres lie half a pixel in; and to snap to the nearest, half a pixel is added. */
    if (alignment == ALIGN_CENTRES)
        return (resize_axis){input,      output, 2 * input, snaps ? input : input - output,
                             2 * output, snaps};
    if (alignment == ALIGN_CORNERS && input > 1 && output > 1)
        return (resize_axis){
            input, output, 2 * (input - 1), snaps ? output - 1 : 0, 2 * (output - 1), snaps};
    return (resize_axis){input, output, .step = input, .unit = output, .snaps = snaps};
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

keel_tensor *op_resize(keel_graph *g, keel_tensor *x, const int size[2],
                       keel_interpolation interpolation, const pixel_alignment alignment[2]) {
    resize_attributes a = {KERNEL_RESIZE,
                           interpolation,
                           keel_shape_of(x),
                           keel_shape_of(x),
                           {alignment[0], alignment[1]}};
    a.resized.dim[1] = size[0];
    a.resized.dim[2] = size[1];
    return GRAPH_ADD(g, &resize_op, &a, op_to_float(g, x));
}

/* As PyTorch's interpolate() does without align_corners. */
keel_tensor *keel_resize(keel_graph *g, keel_tensor *x, int height, int width,
                         keel_interpolation interpolation) {
    pixel_alignment usual = interpolation == KEEL_NEAREST ? ALIGN_ORIGINS : ALIGN_CENTRES;
    return op_resize(g, x, (int[]){height, width}, interpolation,
                     (pixel_alignment[]){usual, usual});
}
