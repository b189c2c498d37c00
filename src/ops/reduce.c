/* Reductions. The kernel takes one run of adjacent axes; other sets take several in turn. */
#include "ops/ops.h"

typedef struct reduce_attributes {
    reduce_kind kind;
    int first, end;
} reduce_attributes;

static keel_status reduce_shape(node *n) {
    const reduce_attributes *a = n->attributes;
    n->out->shape = n->in[0]->shape;
    for (int axis = a->first; axis < a->end; axis++) n->out->shape.dim[axis] = 1;
    return KEEL_OK;
}

/* Numbers the elements of axes [first, end), and broadcasts along the others. */
static keel_tensor *positions_within(keel_graph *g, keel_shape shape, int first, int end) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis < first || axis >= end) shape.dim[axis] = 1;
    return op_positions(g, shape);
}

static keel_tensor *first_position_of(keel_graph *g, keel_tensor *x, keel_tensor *wanted, int first,
                                      int end) {
    keel_shape shape = keel_shape_of(x);
    keel_tensor *nowhere = op_count(g, shape_span(shape, first, end));
    keel_tensor *found = op_if_equal(g, x, wanted, positions_within(g, shape, first, end), nowhere);
    return op_negate(g, op_reduce(g, op_negate(g, found), REDUCE_MAX, first, end));
}

static void reduce_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    const reduce_attributes *a = n->attributes;
    keel_tensor *x = n->in[0];
    if (a->kind == REDUCE_SUM) {
        dx[0] = op_broadcast(g, dy, x->shape);
        return;
    }
    keel_tensor *winner = first_position_of(g, x, n->out, a->first, a->end);
    dx[0] = op_if_equal(g, positions_within(g, x->shape, a->first, a->end), winner, dy,
                        keel_constant(g, 0));
}

/* With two inputs, the results are the first and their product. */
static void add_reduced_terms(const lowering *l, const node *n, primitive *p) {
    reduce_arguments *a = &p->arguments.reduce;
    keel_shape space =
        a->contiguous ? KEEL_SHAPE(a->outer, a->length) : KEEL_SHAPE(a->outer, a->length, a->inner);
    set_space(&a->body, space);
    term product = {.code = OP_MULTIPLY};
    for (size_t i = 0; i < n->input_count; i++)
        product.argument[i] = add_load(p, dense_view(n->in[i]->type, space), value_of(l, n->in[i]));
    a->body.result_count = (int)n->input_count;
    a->body.results[0] = product.argument[0];
    if (n->input_count == 2) a->body.results[1] = add_term(&a->body, product);
}

static void reduce_lower(lowering *l, const node *n) {
    const reduce_attributes *axes = n->attributes;
    const keel_tensor *x = n->in[0];
    reduce_arguments a = {
        .kind = axes->kind,
        .outer = lowered_span(l, x, 0, axes->first),
        .length = lowered_span(l, x, axes->first, axes->end),
        .inner = lowered_span(l, x, axes->end, x->shape.rank),
    };
    a.contiguous = a.inner == 1 && a.kind != REDUCE_MOMENTS;
    merge_arguments merge = {a.kind, reduce_chain_count(&a),
                             a.outer * a.inner * (int)n->input_count, a.length};
    int output = define_value(l, n->out, (place){0}), chains = chain_value(l, merge, output);
    primitive *p = emit(l, KERNEL_REDUCE, &chains, 1);
    p->arguments.reduce = a;
    add_reduced_terms(l, n, p);
    emit_merge(l, merge, chains, output);
}

static const op_def reduce_op = {
    .name = "reduce",
    .attribute_bytes = sizeof(reduce_attributes),
    .shape = reduce_shape,
    .grad = reduce_grad,
    .lower = reduce_lower,
};

keel_tensor *op_reduce(keel_graph *g, keel_tensor *x, reduce_kind kind, int first, int end) {
    return GRAPH_ADD(g, &reduce_op, (&(reduce_attributes){kind, first, end}), x);
}

keel_tensor *op_argmax(keel_graph *g, keel_tensor *x, int first, int end) {
    return first_position_of(g, x, op_reduce(g, x, REDUCE_MAX, first, end), first, end);
}

/* ---- Pairs for each channel ---- */

static keel_status channel_pair_shape(node *n) {
    keel_shape x = n->in[0]->shape;
    n->out->shape = KEEL_SHAPE(2, x.dim[x.rank - 1]);
    return KEEL_OK;
}

static const op_def channel_pair_op = {
    .name = "reduce",
    .attribute_bytes = sizeof(reduce_attributes),
    .shape = channel_pair_shape,
    .lower = reduce_lower,
};

keel_tensor *op_channel_moments(keel_graph *g, keel_tensor *x) {
    reduce_attributes a = {REDUCE_MOMENTS, 0, keel_shape_of(x).rank - 1};
    return GRAPH_ADD(g, &channel_pair_op, &a, x);
}

keel_tensor *op_channel_sums(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    reduce_attributes attributes = {REDUCE_SUM, 0, keel_shape_of(a).rank - 1};
    return GRAPH_ADD(g, &channel_pair_op, &attributes, a, b);
}

/* ---- Any set of axes ---- */

/* The last run goes first, so that among equal extremes the lowest index wins. */
static keel_tensor *reduce_axes(keel_graph *g, keel_tensor *x, reduce_kind kind,
                                const bool *reduced) {
    for (int end = keel_shape_of(x).rank, first; end > 0; end = first - 1) {
        for (first = end; first > 0 && reduced[first - 1];) first--;
        if (shape_span(keel_shape_of(x), first, end) != 1) x = op_reduce(g, x, kind, first, end);
    }
    return x;
}

keel_tensor *op_sum_to(keel_graph *g, keel_tensor *x, keel_shape shape) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    if (shape_equal(x->shape, shape)) return x;
    bool reduced[KEEL_MAX_RANK] = {0};
    int added = x->shape.rank - shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++)
        reduced[axis] = axis < added || shape.dim[axis - added] == 1;
    return op_reshape(g, reduce_axes(g, x, REDUCE_SUM, reduced), shape);
}

static bool mark_axes(int rank, const int *axes, size_t count, bool *reduced) {
    for (int axis = 0; axis < rank; axis++) reduced[axis] = count == 0;
    for (size_t i = 0; i < count; i++) {
        int axis = axes ? axes[i] : rank;
        if (!normalize_axis(&axis, rank) || reduced[axis]) return false;
        reduced[axis] = true;
    }
    return true;
}

keel_tensor *keel_reduce(keel_graph *g, keel_tensor *x, keel_reduction reduction, const int *axes,
                         size_t count) {
    x = op_to_float(g, x);
    if (!x) return NULL;
    bool reduced[KEEL_MAX_RANK] = {0};
    if (!mark_axes(x->shape.rank, axes, count, reduced))
        return graph_reject(g, "reduce: each axis must be one of %s, and be named once",
                            show_shape(x->shape).text);
    keel_shape kept = {0};
    int64_t terms = 1;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (reduced[axis])
            terms *= x->shape.dim[axis];
        else
            kept.dim[kept.rank++] = x->shape.dim[axis];
    }
    switch (reduction) {
    case KEEL_SUM: return op_reshape(g, reduce_axes(g, x, REDUCE_SUM, reduced), kept);
    case KEEL_MEAN:
        x = op_reshape(g, reduce_axes(g, x, REDUCE_SUM, reduced), kept);
        return keel_divide(g, x, op_count(g, terms));
    case KEEL_MAX: return op_reshape(g, reduce_axes(g, x, REDUCE_MAX, reduced), kept);
    case KEEL_MIN:
        return op_negate(g,
                         op_reshape(g, reduce_axes(g, op_negate(g, x), REDUCE_MAX, reduced), kept));
    }
    return graph_reject(g, "reduce: %d is no keel_reduction", (int)reduction);
}
