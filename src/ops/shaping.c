/* Ops that move elements and compute nothing. All but reshape are maps, so fusion folds them into
 * whatever reads their result. */
#include <inttypes.h>

#include "ops/ops.h"

bool normalize_axis(int *axis, int rank) {
    if (*axis < -rank || *axis >= rank) return false;
    if (*axis < 0) *axis += rank;
    return true;
}

/* ---- Reshape: another name for the same value ---- */

static keel_status reshape_shape(node *n) {
    keel_shape from = n->in[0]->shape, to = *(const keel_shape *)n->attributes;
    if (!shape_problem(to) && shape_elements(from) != shape_elements(to))
        return node_reject(n, "%s does not fit %s", show_shape(from).text, show_shape(to).text);
    n->out->type = n->in[0]->type;
    n->out->shape = to;
    return KEEL_OK;
}

static void reshape_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    dx[0] = op_reshape(g, dy, n->in[0]->shape);
}

static void reshape_lower(lowering *l, const node *n) {
    share_value(l, n->out, value_of(l, n->in[0]));
}

static const op_def reshape_op = {
    .name = "reshape",
    .attribute_bytes = sizeof(keel_shape),
    .shape = reshape_shape,
    .grad = reshape_grad,
    .lower = reshape_lower,
    .outline = outline_as_reshape,
};

static const op_def stop_gradient_op = {
    .name = "stop_gradient",
    .attribute_bytes = sizeof(keel_shape),
    .shape = reshape_shape,
    .lower = reshape_lower,
};

keel_tensor *op_reshape(keel_graph *g, keel_tensor *x, keel_shape shape) {
    return GRAPH_ADD(g, &reshape_op, &shape, x);
}

keel_tensor *op_stop_gradient(keel_graph *g, keel_tensor *x) {
    keel_shape shape = keel_shape_of(x);
    return GRAPH_ADD(g, &stop_gradient_op, &shape, x);
}

keel_tensor *keel_reshape(keel_graph *g, keel_tensor *x, keel_shape shape) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    int open = 0;
    while (open < shape.rank && open < KEEL_MAX_RANK && shape.dim[open] != KEEL_REST) open++;
    if (open >= shape.rank || open == KEEL_MAX_RANK) return op_reshape(g, x, shape);
    shape.dim[open] = 1;
    int64_t elements = shape_elements(x->shape),
            others = shape_problem(shape) ? 0 : shape_elements(shape);
    if (others == 0 || elements % others != 0 || (others < 0 && elements > 0))
        return graph_reject(
            g, "reshape: no size for KEEL_REST, at axis %d, makes %s fit the other dimensions",
            open, show_shape(x->shape).text);
    shape.dim[open] = elements / others;
    return op_reshape(g, x, shape);
}

/* ---- Broadcast and slice: a part of the input, repeated where it has size 1 ---- */

typedef struct part_attributes {
    keel_shape shape;
    int axis;      /* of the input */
    int64_t start; /* along that axis; a count, like a dimension */
} part_attributes;

static keel_status part_shape(node *n) {
    n->out->shape = ((const part_attributes *)n->attributes)->shape;
    return KEEL_OK;
}

static int offset_along(const lowering *l, const keel_tensor *x, int axis, int64_t start) {
    return start == 0 ? 0
                      : (int)resolve_count(start, l->samples) *
                            lowered_span(l, x, axis + 1, x->shape.rank);
}

/* A view of `x` from an offset on, within a space that may be smaller than `x`. */
static view view_from(const lowering *l, const keel_tensor *x, const expression *space,
                      int offset) {
    view v = dense_view(x->type, lowered_shape(l, x));
    v.start = offset;
    for (int axis = 0; axis < SPACE_RANK; axis++)
        if (space->dim[axis] == 1) v.stride[axis] = 0;
    return v;
}

static void part_lower(lowering *l, const node *n) {
    const part_attributes *a = n->attributes;
    const keel_tensor *x = n->in[0];
    primitive *p = emit_map(l, n->out, define_value(l, n->out, (place){0}));
    finish_map(p,
               add_load(p, view_from(l, x, expression_of(p), offset_along(l, x, a->axis, a->start)),
                        value_of(l, x)));
}

static const op_def part_op = {
    .name = "slice",
    .attribute_bytes = sizeof(part_attributes),
    .shape = part_shape,
    .lower = part_lower,
};

keel_tensor *op_broadcast(keel_graph *g, keel_tensor *x, keel_shape shape) {
    return GRAPH_ADD(g, &part_op, &(part_attributes){.shape = shape}, x);
}

/* The gradient between zeros. */
static void slice_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    const part_attributes *a = n->attributes;
    keel_shape before = a->shape, after = a->shape;
    before.dim[a->axis] = a->start;
    after.dim[a->axis] = n->in[0]->shape.dim[a->axis] - a->start - a->shape.dim[a->axis];
    keel_tensor *zero = keel_constant(g, 0), *parts[3];
    size_t count = 0;
    if (before.dim[a->axis] > 0) parts[count++] = op_broadcast(g, zero, before);
    parts[count++] = dy;
    if (after.dim[a->axis] > 0) parts[count++] = op_broadcast(g, zero, after);
    dx[0] = keel_concat(g, parts, count, a->axis);
}

static const op_def slice_op = {
    .name = "slice",
    .attribute_bytes = sizeof(part_attributes),
    .shape = part_shape,
    .grad = slice_grad,
    .lower = part_lower,
};

keel_tensor *op_slice(keel_graph *g, keel_tensor *x, int axis, int64_t first, int64_t end) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    part_attributes a = {x->shape, axis, first};
    if (!normalize_axis(&a.axis, x->shape.rank) || first < 0 || end <= first ||
        end > x->shape.dim[a.axis])
        return graph_reject(g,
                            "slice: %s has no positions %" PRId64 " to %" PRId64 " along axis %d",
                            show_shape(x->shape).text, first, end - 1, axis);
    a.shape.dim[a.axis] = end - first;
    return GRAPH_ADD(g, &slice_op, &a, x);
}

keel_tensor *op_row(keel_graph *g, keel_tensor *x, int index) {
    part_attributes a = {.shape = KEEL_SHAPE(keel_shape_of(x).dim[1]), .start = index};
    return GRAPH_ADD(g, &part_op, &a, x);
}

/* ---- Transpose ---- */

typedef struct transpose_attributes {
    int order[KEEL_MAX_RANK];
} transpose_attributes;

static keel_status transpose_shape(node *n) {
    const transpose_attributes *a = n->attributes;
    keel_shape x = n->out->shape = n->in[0]->shape;
    for (int axis = 0; axis < x.rank; axis++) n->out->shape.dim[axis] = x.dim[a->order[axis]];
    return KEEL_OK;
}

static void transpose_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    const transpose_attributes *a = n->attributes;
    int back[KEEL_MAX_RANK] = {0}, rank = dy->shape.rank;
    for (int axis = 0; axis < rank; axis++) back[a->order[axis]] = axis;
    dx[0] = keel_transpose(g, dy, back, (size_t)rank);
}

static void transpose_lower(lowering *l, const node *n) {
    const transpose_attributes *a = n->attributes;
    const keel_tensor *x = n->in[0];
    view dense = dense_view(x->type, lowered_shape(l, x)), turned = dense;
    int unused = SPACE_RANK - x->shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++)
        turned.stride[unused + axis] = dense.stride[unused + a->order[axis]];
    primitive *p = emit_map(l, n->out, define_value(l, n->out, (place){0}));
    finish_map(p, add_load(p, turned, value_of(l, x)));
}

static void transpose_outline(outliner *w, const node *n) {
    outline_as_transpose(w, n, ((const transpose_attributes *)n->attributes)->order);
}

static const op_def transpose_op = {
    .name = "transpose",
    .attribute_bytes = sizeof(transpose_attributes),
    .shape = transpose_shape,
    .grad = transpose_grad,
    .lower = transpose_lower,
    .outline = transpose_outline,
};

keel_tensor *keel_transpose(keel_graph *g, keel_tensor *x, const int *order, size_t count) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    transpose_attributes a = {{0}};
    bool valid = count == (size_t)x->shape.rank && (order || count == 0), seen[KEEL_MAX_RANK] = {0};
    for (size_t i = 0; valid && i < count; i++) {
        a.order[i] = order[i];
        valid = normalize_axis(&a.order[i], x->shape.rank) && !seen[a.order[i]];
        if (valid) seen[a.order[i]] = true;
    }
    if (!valid)
        return graph_reject(g, "transpose: the order must name each axis of %s once",
                            show_shape(x->shape).text);
    return GRAPH_ADD(g, &transpose_op, &a, x);
}

keel_tensor *keel_flatten(keel_graph *g, keel_tensor *x) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    keel_shape shape = x->shape;
    if (shape.rank == 0) return graph_reject(g, "flatten: a scalar has no first axis to keep");
    if (shape.rank == 4) x = keel_transpose(g, x, (int[]){0, 3, 1, 2}, 4);
    return op_reshape(g, x, KEEL_SHAPE(shape.dim[0], shape_span(shape, 1, shape.rank)));
}

/* ---- Concat ---- */

static keel_status concat_shape(node *n) {
    int axis = *(const int *)n->attributes;
    keel_shape first = n->out->shape = n->in[0]->shape;
    for (size_t i = 1; i < n->input_count; i++) {
        keel_shape part = n->in[i]->shape, expected = first;
        expected.dim[axis] = part.dim[axis];
        if (!shape_equal(part, expected) || (part.dim[axis] < 0) != (first.dim[axis] < 0))
            return node_reject(n, "%s does not fit %s along axis %d", show_shape(part).text,
                               show_shape(first).text, axis);
        n->out->shape.dim[axis] += part.dim[axis];
    }
    return KEEL_OK;
}

static void concat_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    part_attributes part = {.axis = *(const int *)n->attributes};
    for (size_t i = 0; i < n->input_count; i++) {
        part.shape = n->in[i]->shape;
        dx[i] = GRAPH_ADD(g, &part_op, &part, dy);
        part.start += part.shape.dim[part.axis];
    }
}

static void concat_lower(lowering *l, const node *n) {
    int axis = *(const int *)n->attributes, output = define_value(l, n->out, (place){0});
    int64_t start = 0;
    for (size_t i = 0; i < n->input_count; i++) {
        primitive *p = emit_map(l, n->in[i], output);
        p->arguments.map.output =
            view_from(l, n->out, expression_of(p), offset_along(l, n->out, axis, start));
        finish_map(p, load_tensor(l, p, n->in[i]));
        start += n->in[i]->shape.dim[axis];
    }
}

static void concat_outline(outliner *w, const node *n) {
    outline_as_concat(w, n, *(const int *)n->attributes);
}

static const op_def concat_op = {
    .name = "concat",
    .attribute_bytes = sizeof(int),
    .shape = concat_shape,
    .grad = concat_grad,
    .lower = concat_lower,
    .outline = concat_outline,
};

keel_tensor *keel_concat(keel_graph *g, keel_tensor *const *parts, size_t count, int axis) {
    if (count == 0) return graph_reject(g, "concat: there is nothing to join");
    if (!graph_accepts(g, parts, count)) return NULL;
    if (!normalize_axis(&axis, parts[0]->shape.rank))
        return graph_reject(g, "concat: %s has no axis %d", show_shape(parts[0]->shape).text, axis);
    return graph_add(g, &concat_op, parts, count, &axis);
}
