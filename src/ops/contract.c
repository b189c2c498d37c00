/* Convolutions and dense layers. One op serves all, in three directions: a dense layer is a
 * convolution of 1x1 images, told by a filter of rank 2, and a transposed convolution is a data
 * gradient. */
#include <inttypes.h>

#include "base/environment.h"
#include "graph/rewrite.h"
#include "ops/ops.h"

typedef struct contract_attributes {
    direction direction;
    keel_window window;
    int groups;
    keel_shape x, filter, y; /* of the forward direction */
    bool planar;             /* a dense one, whose first axis is the group */
} contract_attributes;

static bool is_dense(const contract_attributes *a) {
    return a->filter.rank == 2;
}

static keel_status contract_shape(node *n) {
    const contract_attributes *a = n->attributes;
    n->out->shape = a->direction == FORWARD         ? a->y
                    : a->direction == DATA_GRADIENT ? a->x
                                                    : a->filter;
    /* A filter, which stays f32, is rounded as it is read. */
    round_at_source(n->in[0]);
    if (a->direction == FILTER_GRADIENT) round_at_source(n->in[1]);
    return KEEL_OK;
}

static void contract_lower(lowering *l, const node *n) {
    const contract_attributes *a = n->attributes;
    keel_shape y = a->y;
    int last = y.rank - 1, planes = a->planar ? a->groups : 1;
    contract_arguments arguments = {
        .direction = a->direction,
        .groups = a->groups,
        .inputs = (int)a->x.dim[last] * planes,
        .outputs = (int)y.dim[last] * planes,
        .planar = a->planar,
        .precision = n->graph->precision,
    };
    if (is_dense(a)) {
        window_axis point = {.input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1};
        arguments.window = (window_geometry){
            (int)resolve_count(shape_span(y, a->planar, last), l->samples), point, point};
    } else {
        arguments.window = lower_window(l, a->x, y, a->window);
    }
    merge_arguments merge = {.kind = REDUCE_SUM, .chains = 1, .width = lowered_count(l, n->out)};
    if (a->direction == FILTER_GRADIENT) merge.chains = filter_chain_count(&arguments);
    int output = define_value(l, n->out, (place){0}), chains = chain_value(l, merge, output);
    int values[] = {chains, value_of(l, n->in[0]), value_of(l, n->in[1])};
    emit(l, KERNEL_CONTRACT, values, COUNT(values))->arguments.contract = arguments;
    emit_merge(l, merge, chains, output);
}

static const op_def gradient_op = {
    .name = "contraction",
    .attribute_bytes = sizeof(contract_attributes),
    .shape = contract_shape,
    .lower = contract_lower,
};

static void contract_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    contract_attributes a = *(const contract_attributes *)n->attributes;
    bool transposed = a.direction == DATA_GRADIENT;
    /* The filter's goes first, since it ends the life of the input. */
    a.direction = FILTER_GRADIENT;
    dx[1] = GRAPH_ADD(g, &gradient_op, &a, transposed ? dy : n->in[0], transposed ? n->in[0] : dy);
    a.direction = transposed ? FORWARD : DATA_GRADIENT;
    dx[0] = GRAPH_ADD(g, &gradient_op, &a, dy, n->in[1]);
}

static int64_t contract_flops(const node *n) {
    keel_shape y = ((const contract_attributes *)n->attributes)->y;
    return 2 * resolve_count(shape_span(y, 0, y.rank - 1), 1) * shape_elements(n->in[1]->shape);
}

static keel_tensor *contract_expand(rewrite *r, const node *n) {
    const contract_attributes *a = n->attributes;
    keel_tensor *x = rewritten(r, n->in[0]), *filter = rewritten(r, n->in[1]);
    if (r->precision == PRECISION_FP32 && !r->for_vendor && a->direction == FORWARD &&
        winograd_pays(a->x, a->filter, a->window, r->training))
        return op_winograd(r->target, x, filter);
    return GRAPH_ADD(r->target, n->op, a, x, filter);
}

static void contract_outline(outliner *w, const node *n) {
    const contract_attributes *a = n->attributes;
    step_kind kind = is_dense(a)               ? STEP_DENSE
                     : a->direction == FORWARD ? STEP_CONV
                                               : STEP_CONV_TRANSPOSE;
    outline_as_layer(w, n, (outline_step){kind, .window = a->window, .groups = a->groups});
}

static const op_def forward_op = {
    .name = "contraction",
    .attribute_bytes = sizeof(contract_attributes),
    .shape = contract_shape,
    .expand = contract_expand,
    .grad = contract_grad,
    .lower = contract_lower,
    .flops = contract_flops,
    .outline = contract_outline,
};

keel_tensor *op_products(keel_graph *g, keel_tensor *x, keel_tensor *matrices) {
    if (!graph_accepts(g, (keel_tensor *[]){x, matrices}, 2)) return NULL;
    contract_attributes a = {.groups = (int)x->shape.dim[0],
                             .x = x->shape,
                             .filter = matrices->shape,
                             .y = x->shape,
                             .planar = true};
    a.y.dim[a.y.rank - 1] = a.filter.dim[1] / a.groups;
    return GRAPH_ADD(g, &forward_op, &a, x, matrices);
}

keel_tensor *op_product(keel_graph *g, keel_tensor *x, keel_tensor *matrix) {
    if (!graph_accepts(g, (keel_tensor *[]){x, matrix}, 2)) return NULL;
    contract_attributes a = {.groups = 1, .x = x->shape, .filter = matrix->shape, .y = x->shape};
    a.y.dim[a.y.rank - 1] = a.filter.dim[1];
    return GRAPH_ADD(g, &forward_op, &a, x, matrix);
}

keel_tensor *op_convolve(keel_graph *g, keel_tensor *x, keel_tensor *filter, keel_window window,
                         int groups) {
    contract_attributes a = {FORWARD, window, groups, keel_shape_of(x),
                             .filter = keel_shape_of(filter)};
    if (slide_window(&(node){.graph = g, .origin = g->scope}, a.x, window, &a.y) != KEEL_OK)
        return NULL;
    a.y.dim[3] = a.filter.dim[3];
    return GRAPH_ADD(g, &forward_op, &a, x, filter);
}

keel_tensor *op_convolve_transposed(keel_graph *g, keel_tensor *x, keel_tensor *filter,
                                    keel_window window, int groups, keel_shape result) {
    contract_attributes a = {DATA_GRADIENT,        window, groups, result, keel_shape_of(filter),
                             .y = keel_shape_of(x)};
    return GRAPH_ADD(g, &forward_op, &a, x, filter);
}

static keel_tensor *contract_with_bias(keel_graph *g, keel_tensor *x, state_spec weight,
                                       contract_attributes a, bool no_bias) {
    keel_tensor *filter = op_layer_state(g, "weight", weight);
    a.filter = keel_shape_of(filter);
    keel_tensor *y = GRAPH_ADD(g, &forward_op, &a, op_to_float(g, x), filter);
    if (no_bias) return y;
    keel_shape result = a.direction == FORWARD ? a.y : a.x;
    state_spec bias = {.shape = KEEL_SHAPE(result.dim[result.rank - 1])};
    return keel_add(g, y, op_layer_state(g, "bias", bias));
}

/* The root of a ratio, rounded alike whatever rounding mode the caller has set. */
static float initial_scale(double numerator, int64_t fan) {
    host_environment host = environment_enter();
    volatile double divisor = (double)fan; /* volatile keeps the arithmetic between the calls */
    volatile float scale = (float)sqrt(numerator / divisor);
    environment_leave(&host);
    return scale;
}

static keel_tensor *dense(keel_graph *g, keel_tensor *x, keel_dense_options options) {
    int64_t inputs = x->shape.rank > 0 ? x->shape.dim[x->shape.rank - 1] : 0;
    if (inputs < 1)
        return graph_reject(g, "the input %s must end in an axis of features",
                            show_shape(x->shape).text);
    if (options.units < 1)
        return graph_reject(g, "units is %d, and must be 1 or more", options.units);
    /* Glorot's range, as in Fluid. */
    keel_init init = {KEEL_UNIFORM, initial_scale(6, inputs + options.units)};
    state_spec weight = {
        .layout = LAYOUT_DENSE, .shape = KEEL_SHAPE(options.units, inputs), .init = init};
    contract_attributes a = {.groups = 1, .x = x->shape, .y = x->shape};
    a.y.dim[a.y.rank - 1] = options.units;
    return contract_with_bias(g, x, weight, a, options.no_bias);
}

/* A `deviation` of the first weights of 0 means He's, as in Fluid. */
static keel_tensor *conv(keel_graph *g, keel_tensor *x, keel_conv_options options, direction way,
                         float deviation) {
    contract_attributes a = {.direction = way,
                             .window = complete_window(options.window),
                             .groups = options.groups == 0 ? 1 : options.groups};
    keel_shape result;
    const node layer = {.graph = g, .origin = g->scope};
    if ((way == FORWARD ? slide_window : spread_window)(&layer, x->shape, a.window, &result) !=
        KEEL_OK)
        return NULL;
    int64_t inputs = x->shape.dim[3];
    if (options.filters < 1)
        return graph_reject(g, "filters is %d, and must be 1 or more", options.filters);
    if (a.groups < 1 || inputs % a.groups != 0 || options.filters % a.groups != 0)
        return graph_reject(g, "%d groups do not divide %" PRId64 " channels and %d filters",
                            a.groups, inputs, options.filters);
    result.dim[3] = options.filters;
    a.x = way == FORWARD ? x->shape : result;
    a.y = way == FORWARD ? result : x->shape;
    state_spec weight = {
        .layout = LAYOUT_FILTER,
        .shape = KEEL_SHAPE(a.y.dim[3], a.x.dim[3] / a.groups, a.window.size[0], a.window.size[1])};
    if (deviation == 0) deviation = initial_scale(2, shape_span(weight.shape, 1, 4));
    weight.init = (keel_init){KEEL_NORMAL, deviation};
    return contract_with_bias(g, x, weight, a, options.no_bias);
}

keel_tensor *keel_dense(keel_graph *g, const char *name, keel_tensor *x,
                        keel_dense_options options) {
    return layer_begin(g, "dense", name, x) ? layer_end(g, dense(g, x, options)) : NULL;
}

keel_tensor *op_conv(keel_graph *g, const char *name, keel_tensor *x, keel_conv_options options,
                     float deviation) {
    if (!layer_begin(g, "conv", name, x)) return NULL;
    return layer_end(g, conv(g, x, options, FORWARD, deviation));
}

keel_tensor *keel_conv(keel_graph *g, const char *name, keel_tensor *x, keel_conv_options options) {
    return op_conv(g, name, x, options, 0);
}

keel_tensor *keel_conv_transpose(keel_graph *g, const char *name, keel_tensor *x,
                                 keel_conv_options options) {
    if (!layer_begin(g, "conv_transpose", name, x)) return NULL;
    return layer_end(g, conv(g, x, options, DATA_GRADIENT, 0));
}
