/* Ops with no inputs. */
#include <string.h>

#include "ops/ops.h"

/* ---- Inputs ---- */

typedef struct input_attributes {
    const char *name;
    keel_type type;
    keel_shape shape;
    bool needs_batch;
} input_attributes;

static keel_status input_shape(node *n) {
    const input_attributes *a = n->attributes;
    n->origin.layer = a->name;
    if (a->type != KEEL_F32 && a->type != KEEL_I32 && a->type != KEEL_U8)
        return node_reject(n, "%d is no keel_type", (int)a->type);
    if (a->needs_batch && (a->shape.rank < 1 || a->shape.dim[0] != KEEL_BATCH))
        return node_reject(n, "the shape %s must start with KEEL_BATCH", show_shape(a->shape).text);
    if (!shape_problem(a->shape) && shape_batch_axis(a->shape) > 0)
        return node_reject(n, "the batch axis of %s must come first", show_shape(a->shape).text);
    n->out->type = a->type;
    n->out->shape = a->shape;
    return KEEL_OK;
}

/* An input that is fed has its value before lowering starts. */
static void input_lower(lowering *l, const node *n) {
    lowering_reject(l, KEEL_EINPUT, "the input \"%s\" needs a feed", n->origin.layer);
}

static const op_def input_op = {
    .name = "input",
    .attribute_bytes = sizeof(input_attributes),
    .shape = input_shape,
    .lower = input_lower,
};

keel_tensor *keel_input(keel_graph *g, const char *name, keel_type type, keel_shape shape) {
    input_attributes a = {graph_keep_name(g, "an input", name), type, shape, true};
    return graph_add(g, &input_op, NULL, 0, &a);
}

keel_tensor *op_input(keel_graph *g, const char *name, keel_shape shape) {
    return graph_add(g, &input_op, NULL, 0, &(input_attributes){name, KEEL_F32, shape, false});
}

bool is_input(const keel_tensor *x) {
    return x->node->op == &input_op;
}

/* ---- State ---- */

static keel_status state_shape(node *n) {
    const state_spec *spec = n->state = n->attributes;
    if (!n->in_layer) n->origin.layer = spec->name;
    keel_distribution distribution = spec->init.distribution;
    if (distribution != KEEL_CONSTANT && distribution != KEEL_UNIFORM &&
        distribution != KEEL_NORMAL)
        return node_reject(n, "%d is no keel_distribution", (int)distribution);
    if (!isfinite(spec->init.scale)) return node_reject(n, "the initial scale must be finite");
    if (!shape_problem(spec->shape) && shape_batch_axis(spec->shape) >= 0)
        return node_reject(n, "the shape %s cannot have a batch axis",
                           show_shape(spec->shape).text);
    n->out->shape = state_device_shape(spec);
    return KEEL_OK;
}

static void state_lower(lowering *l, const node *n) {
    define_value(l, n->out, (place){.area = AREA_STATE, .state = n->state->name});
}

static const op_def state_op = {
    .name = "parameter",
    .attribute_bytes = sizeof(state_spec),
    .shape = state_shape,
    .lower = state_lower,
    .outline = outline_as_stored,
};

keel_tensor *op_state(keel_graph *g, state_spec spec) {
    if (!graph_usable(g)) return NULL;
    for (size_t i = 0; i < g->nodes.count; i++) {
        const node *n = g->nodes.items[i];
        if (!n->state || strcmp(n->state->name, spec.name) != 0) continue;
        if (state_same_kind(n->state, &spec)) return n->out;
        return graph_reject(g, "%s is %s here, but the name is taken by another tensor, of %s",
                            spec.name, show_shape(spec.shape).text,
                            show_shape(n->state->shape).text);
    }
    return graph_add(g, &state_op, NULL, 0, &spec);
}

keel_tensor *op_layer_state(keel_graph *g, const char *suffix, state_spec spec) {
    spec.name = arena_format(&g->memory, "%s.%s", g->scope.layer, suffix);
    return op_state(g, spec);
}

keel_tensor *keel_parameter(keel_graph *g, const char *name, keel_shape shape, keel_init init) {
    return op_state(g, (state_spec){.name = graph_keep_name(g, "a parameter", name),
                                    .shape = shape,
                                    .init = init});
}

/* ---- Numbers ---- */

typedef struct constant_attributes {
    float value;
    int64_t count; /* replaces the value, unless 0 */
} constant_attributes;

static keel_status constant_shape(node *n) {
    (void)n;
    return KEEL_OK;
}

static void constant_lower(lowering *l, const node *n) {
    const constant_attributes *a = n->attributes;
    float number = a->count != 0 ? (float)resolve_count(a->count, l->samples) : a->value;
    primitive *p = emit_map(l, n->out, define_value(l, n->out, (place){0}));
    finish_map(p, add_term(expression_of(p), (term){.code = OP_CONSTANT, .constant = number}));
}

static void constant_outline(outliner *w, const node *n) {
    outline_as_number(w, n, ((const constant_attributes *)n->attributes)->value);
}

static const op_def constant_op = {
    .name = "constant",
    .attribute_bytes = sizeof(constant_attributes),
    .shape = constant_shape,
    .lower = constant_lower,
    .outline = constant_outline,
};

keel_tensor *keel_constant(keel_graph *g, float number) {
    return graph_add(g, &constant_op, NULL, 0, &(constant_attributes){.value = number});
}

keel_tensor *op_count(keel_graph *g, int64_t count) {
    return graph_add(g, &constant_op, NULL, 0, &(constant_attributes){.count = count});
}

static keel_status positions_shape(node *n) {
    n->out->shape = *(const keel_shape *)n->attributes;
    return KEEL_OK;
}

static void positions_lower(lowering *l, const node *n) {
    if (lowered_count(l, n->out) > 1 << 24)
        lowering_reject(l, KEEL_EINPUT,
                        "%s: at most 2^24 elements can be told apart by position, and there are %d",
                        n->origin.op, lowered_count(l, n->out));
    primitive *p = emit_map(l, n->out, define_value(l, n->out, (place){0}));
    view positions = p->arguments.map.output;
    positions.kind = VIEW_POSITION;
    finish_map(p, add_load(p, positions, 0));
}

static const op_def positions_op = {
    .name = "positions",
    .attribute_bytes = sizeof(keel_shape),
    .shape = positions_shape,
    .lower = positions_lower,
};

keel_tensor *op_positions(keel_graph *g, keel_shape shape) {
    return graph_add(g, &positions_op, NULL, 0, &shape);
}

/* ---- What an earlier program left ---- */

typedef struct placed_attributes {
    place at;
    keel_shape shape;
} placed_attributes;

static keel_status placed_shape(node *n) {
    n->out->shape = ((const placed_attributes *)n->attributes)->shape;
    return KEEL_OK;
}

static void placed_lower(lowering *l, const node *n) {
    define_value(l, n->out, ((const placed_attributes *)n->attributes)->at);
}

static const op_def placed_op = {
    .name = "total",
    .attribute_bytes = sizeof(placed_attributes),
    .shape = placed_shape,
    .lower = placed_lower,
};

keel_tensor *op_placed(keel_graph *g, place at, keel_shape shape) {
    return graph_add(g, &placed_op, NULL, 0, &(placed_attributes){at, shape});
}
