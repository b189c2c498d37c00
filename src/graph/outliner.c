#include "graph/outliner.h"

/* Axis i of a value is axis `of[i]` of the tensor that it stands for. */
typedef struct axis_order {
    int of[KEEL_MAX_RANK];
} axis_order;

/* What a tensor became. */
typedef struct counterpart {
    outline_value *value; /* NULL for a number */
    axis_order order;
    float number;
} counterpart;

struct outliner {
    outline *outline;
    counterpart *counterparts; /* by id */
};

static const axis_order plain_order = {{0, 1, 2, 3, 4, 5}};

static axis_order usual_order(const keel_tensor *x) {
    return x->shape.rank == 4 ? (axis_order){{0, 3, 1, 2}} : plain_order;
}

static int position_in(axis_order order, int axis) {
    int at = 0;
    while (order.of[at] != axis) at++;
    return at;
}

static keel_shape shape_in(axis_order order, const keel_tensor *x) {
    keel_shape shape = x->shape;
    for (int at = 0; at < shape.rank; at++) shape.dim[at] = x->shape.dim[order.of[at]];
    return shape;
}

static counterpart *counterpart_of(const outliner *w, const keel_tensor *x) {
    return &w->counterparts[x->id];
}

static void define(outliner *w, const keel_tensor *x, outline_value *value, axis_order order) {
    *counterpart_of(w, x) = (counterpart){value, .order = order};
}

static outline_value *refuse(outliner *w, const node *n) {
    return outline_reject(w->outline, "%s (%s) cannot be exported", n->origin.layer, n->origin.op);
}

static outline_value *value_in(outliner *w, axis_order order, const keel_tensor *x) {
    const counterpart *held = counterpart_of(w, x);
    if (!held->value) return refuse(w, x->node);
    int moves[KEEL_MAX_RANK] = {0};
    for (int at = 0; at < x->shape.rank; at++) moves[at] = position_in(held->order, order.of[at]);
    return outline_transpose(w->outline, held->value, moves);
}

/* ---- The rules' words ---- */

void outline_as_stored(outliner *w, const node *n) {
    define(w, n->out, outline_state(w->outline, n->state), plain_order);
}

void outline_as_number(outliner *w, const node *n, float number) {
    counterpart_of(w, n->out)->number = number;
}

void outline_as_identity(outliner *w, const node *n) {
    *counterpart_of(w, n->out) = *counterpart_of(w, n->in[0]);
}

void outline_as_layer(outliner *w, const node *n, outline_step step) {
    int rank = n->in[0]->shape.rank;
    if (rank != 2 && (rank != 4 || step.kind == STEP_DENSE)) refuse(w, n);
    outline_value **inputs = ARENA_NEW(&w->outline->memory, outline_value *, n->input_count);
    if (!inputs) return;
    axis_order order = usual_order(n->in[0]);
    for (size_t i = 0; i < n->input_count; i++)
        inputs[i] = value_in(w, i == 0 ? order : plain_order, n->in[i]);
    keel_shape shape = shape_in(order, n->out);
    define(w, n->out, outline_add(w->outline, step, inputs, n->input_count, shape), order);
}

static bool adds_bias(const outliner *w, const node *n, step_kind kind) {
    const outline *o = w->outline;
    if (kind != STEP_ADD || !n->in_layer || !n->in[1]->node->state || o->steps.count == 0)
        return false;
    const outline_step *last = &o->steps.items[o->steps.count - 1];
    bool takes_bias =
        last->kind == STEP_DENSE || last->kind == STEP_CONV || last->kind == STEP_CONV_TRANSPOSE;
    return takes_bias && last->out == counterpart_of(w, n->in[0])->value;
}

static outline_value *map(outliner *w, const node *n, outline_step step, axis_order order) {
    outline *o = w->outline;
    if (step.kind == STEP_NONE) return refuse(w, n);
    outline_value *x = value_in(w, order, n->in[0]);
    if (n->input_count == 1) return outline_apply(o, step, x);
    const counterpart *second = counterpart_of(w, n->in[1]);
    if (step.kind != STEP_ADD && !second->value) {
        step.number = second->number;
        return outline_apply(o, step, x);
    }
    if (adds_bias(w, n, step.kind)) {
        (void)LIST_PUSH(&o->memory, &o->steps.items[o->steps.count - 1].in, second->value);
        return x;
    }
    if (!shape_equal(n->in[0]->shape, n->in[1]->shape)) return refuse(w, n);
    return outline_combine(o, step.kind, x, value_in(w, order, n->in[1]));
}

void outline_as_map(outliner *w, const node *n, outline_step step) {
    axis_order order = counterpart_of(w, n->in[0])->order;
    define(w, n->out, map(w, n, step, order), order);
}

void outline_as_global_pool(outliner *w, const node *n) {
    outline_value *x = value_in(w, usual_order(n->in[0]), n->in[0]);
    keel_shape pooled = KEEL_SHAPE(KEEL_BATCH, n->out->shape.dim[1], 1, 1);
    x = outline_add(w->outline, (outline_step){.kind = STEP_GLOBAL_POOL}, &x, 1, pooled);
    define(w, n->out, outline_reshape(w->outline, x, n->out->shape), plain_order);
}

void outline_as_resize(outliner *w, const node *n, keel_interpolation interpolation) {
    axis_order order = usual_order(n->out);
    const int64_t *dim = n->out->shape.dim;
    outline_value *x = value_in(w, order, n->in[0]);
    define(w, n->out, outline_resize(w->outline, x, dim[1], dim[2], interpolation), order);
}

void outline_as_reshape(outliner *w, const node *n) {
    outline_value *x = value_in(w, plain_order, n->in[0]);
    define(w, n->out, outline_reshape(w->outline, x, n->out->shape), plain_order);
}

void outline_as_transpose(outliner *w, const node *n, const int *order) {
    outline_as_identity(w, n);
    axis_order before = counterpart_of(w, n->in[0])->order;
    for (int axis = 0; axis < n->out->shape.rank; axis++)
        counterpart_of(w, n->out)->order.of[position_in(before, order[axis])] = axis;
}

void outline_as_concat(outliner *w, const node *n, int axis) {
    outline_value **parts = ARENA_NEW(&w->outline->memory, outline_value *, n->input_count);
    if (!parts) return;
    axis_order order = counterpart_of(w, n->in[0])->order;
    for (size_t i = 0; i < n->input_count; i++) parts[i] = value_in(w, order, n->in[i]);
    define(w, n->out, outline_concat(w->outline, parts, n->input_count, position_in(order, axis)),
           order);
}

/* ---- The walk ---- */

outline_value *outline_graph(outline *o, keel_tensor *input, outline_value *x,
                             keel_tensor *output) {
    const keel_graph *g = output->node->graph;
    outliner w = {o, ARENA_NEW(&o->memory, counterpart, tensor_count(g))};
    const bool *needed = graph_ancestors(&o->memory, g, &output, 1);
    if (!w.counterparts || !needed) return NULL;
    define(&w, input, x, usual_order(input));
    for (size_t i = 0; i < g->nodes.count && outline_check(o, NULL) == KEEL_OK; i++) {
        const node *n = g->nodes.items[i];
        if (n->out == input || !needed[n->out->id]) continue;
        if (n->origin.layer) o->scope = n->origin.layer;
        if (n->op->outline)
            n->op->outline(&w, n);
        else
            refuse(&w, n);
    }
    return outline_check(o, NULL) == KEEL_OK ? value_in(&w, usual_order(output), output) : NULL;
}
