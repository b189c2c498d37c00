/* Pooling. In training, a maximum has a second output, the winning taps, so that the backward
 * pass does not need the much larger input. */
#include "graph/rewrite.h"
#include "ops/ops.h"

typedef struct pool_attributes {
    kernel_id kernel;
    keel_window window;
    bool keeps_winners;
    keel_shape image; /* the forward pass's input */
} pool_attributes;

static keel_status pool_shape(node *n) {
    const pool_attributes *a = n->attributes;
    TRY(slide_window(n, a->image, a->window, &n->out->shape));
    for (int side = 0; side < 4; side++) {
        if (a->window.dilation[side / 2] != 1)
            return node_reject(n, "a pool's window takes no dilation");
        if (a->window.padding[side] >= a->window.size[side / 2])
            return node_reject(n, "the padding, %d, must be less than the window's size, %d",
                               a->window.padding[side], a->window.size[side / 2]);
    }
    n->out[1].shape = n->out->shape;
    n->output_count = a->keeps_winners ? 2 : 1;
    return KEEL_OK;
}

static void emit_pool(lowering *l, const node *n, keel_shape pooled, int winners) {
    const pool_attributes *a = n->attributes;
    int values[] = {define_value(l, n->out, (place){0}), value_of(l, n->in[0]), winners};
    emit(l, a->kernel, values, a->keeps_winners ? 3 : 2)->arguments.pool =
        (pool_arguments){lower_window(l, a->image, pooled, a->window), (int)pooled.dim[3],
                         .keeps_winners = a->keeps_winners};
}

static int define_winners(lowering *l, const node *n) {
    enum { LAST_EXACT_IN_BF16 = 256 };
    const int *size = ((const pool_attributes *)n->attributes)->window.size;
    int winners = define_value(l, &n->out[1], (place){0});
    l->values.items[winners].fits_bf16 =
        n->graph->precision == PRECISION_BF16 && (int64_t)size[0] * size[1] <= LAST_EXACT_IN_BF16;
    return winners;
}

static void pool_lower(lowering *l, const node *n) {
    emit_pool(l, n, n->out->shape, n->output_count > 1 ? define_winners(l, n) : 0);
}

static keel_status gradient_shape(node *n) {
    n->out->shape = ((const pool_attributes *)n->attributes)->image;
    return KEEL_OK;
}

static void gradient_lower(lowering *l, const node *n) {
    emit_pool(l, n, n->in[0]->shape, n->input_count > 1 ? value_of(l, n->in[1]) : 0);
}

static const op_def gradient_op = {
    .name = "pool",
    .attribute_bytes = sizeof(pool_attributes),
    .shape = gradient_shape,
    .lower = gradient_lower,
};

/* A second input is that of a ReLU before a maximum. The gradient goes straight there, since the
 * ReLU's gate is the same for a winner as for its output, of which there are far fewer. */
static void pool_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    pool_attributes a = *(const pool_attributes *)n->attributes;
    a.kernel =
        a.kernel == KERNEL_MAX_POOL ? KERNEL_MAX_POOL_GRADIENT : KERNEL_AVERAGE_POOL_GRADIENT;
    if (n->input_count > 1) {
        keel_tensor *zero = keel_constant(g, 0);
        dy = op_if_less(g, zero, n->out, dy, zero);
    }
    dx[n->input_count - 1] =
        graph_add(g, &gradient_op, (keel_tensor *[]){dy, &n->out[1]}, n->output_count, &a);
}

static void pool_outline(outliner *w, const node *n) {
    const pool_attributes *a = n->attributes;
    step_kind kind = a->kernel == KERNEL_MAX_POOL ? STEP_MAX_POOL : STEP_AVERAGE_POOL;
    outline_as_layer(w, n, (outline_step){kind, .window = a->window});
}

static const op_def pool_op = {
    .name = "average_pool",
    .attribute_bytes = sizeof(pool_attributes),
    .shape = pool_shape,
    .grad = pool_grad,
    .lower = pool_lower,
    .outline = pool_outline,
};

static keel_tensor *max_pool_expand(rewrite *r, const node *n) {
    pool_attributes a = *(const pool_attributes *)n->attributes;
    a.keeps_winners = r->training;
    keel_tensor *x = rewritten(r, n->in[0]), *inputs[] = {x, relu_input(x)};
    return graph_add(r->target, &pool_op, inputs, inputs[1] ? 2 : 1, &a);
}

static const op_def max_pool_op = {
    .name = "max_pool",
    .attribute_bytes = sizeof(pool_attributes),
    .shape = pool_shape,
    .expand = max_pool_expand,
    .outline = pool_outline,
};

static keel_tensor *pool(keel_graph *g, const op_def *op, kernel_id kernel, keel_tensor *x,
                         keel_window window) {
    for (int axis = 0; axis < 2; axis++)
        if (window.stride[axis] == 0) window.stride[axis] = window.size[axis];
    pool_attributes a = {
        .kernel = kernel, .window = complete_window(window), .image = keel_shape_of(x)};
    return GRAPH_ADD(g, op, &a, op_to_float(g, x));
}

keel_tensor *keel_max_pool(keel_graph *g, keel_tensor *x, keel_window window) {
    return pool(g, &max_pool_op, KERNEL_MAX_POOL, x, window);
}

keel_tensor *keel_average_pool(keel_graph *g, keel_tensor *x, keel_window window) {
    return pool(g, &pool_op, KERNEL_AVERAGE_POOL, x, window);
}

static keel_status global_pool_shape(node *n) {
    keel_shape image = n->in[0]->shape;
    n->out->shape = KEEL_SHAPE(image.dim[0], image.dim[3]);
    return check_image(n, image);
}

static keel_tensor *global_pool_expand(rewrite *r, const node *n) {
    return keel_reduce(r->target, rewritten(r, n->in[0]), KEEL_MEAN, (int[]){1, 2}, 2);
}

static const op_def global_pool_op = {
    .name = "global_pool",
    .shape = global_pool_shape,
    .expand = global_pool_expand,
    .outline = outline_as_global_pool,
};

keel_tensor *keel_global_pool(keel_graph *g, keel_tensor *x) {
    return GRAPH_ADD(g, &global_pool_op, NULL, x);
}
