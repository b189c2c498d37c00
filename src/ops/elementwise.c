/* Arithmetic and activations. Each node is one opcode; fusion makes loops of them. */
#include "ops/ops.h"

/* Gives the gradients at the result's shape, before broadcasting is undone. */
typedef void gradient_rule(keel_graph *g, keel_tensor *const *x, keel_tensor *y, keel_tensor *dy,
                           keel_tensor **dx);

static keel_status broadcast_shape(node *n) {
    keel_shape *result = &n->out->shape;
    for (size_t i = 0; i < n->input_count; i++)
        result->rank = max_int(result->rank, n->in[i]->shape.rank);
    for (int axis = 0; axis < result->rank; axis++) result->dim[axis] = 1;
    for (size_t i = 0; i < n->input_count; i++) {
        keel_shape x = n->in[i]->shape;
        int64_t *dim = result->dim + result->rank - x.rank;
        for (int axis = 0; axis < x.rank; axis++) {
            if (x.dim[axis] != 1 && dim[axis] != 1 && dim[axis] != x.dim[axis])
                return node_reject(n, "%s does not broadcast with %s",
                                   show_shape(n->in[0]->shape).text, show_shape(x).text);
            if (x.dim[axis] != 1) dim[axis] = x.dim[axis];
        }
    }
    return KEEL_OK;
}

void lower_opcode(lowering *l, const keel_tensor *y, opcode code, keel_tensor *const *inputs) {
    primitive *p = emit_map(l, y, define_value(l, y, (place){0}));
    term t = {.code = code};
    for (int i = 0; i < opcode_arity(code); i++) t.argument[i] = load_tensor(l, p, inputs[i]);
    finish_map(p, add_term(expression_of(p), t));
}

typedef struct elementwise_attributes {
    opcode code;
    gradient_rule *rule;
} elementwise_attributes;

static void elementwise_lower(lowering *l, const node *n) {
    lower_opcode(l, n->out, ((const elementwise_attributes *)n->attributes)->code, n->in);
}

static void elementwise_grad(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx) {
    ((const elementwise_attributes *)n->attributes)->rule(g, n->in, n->out, dy, dx);
    for (size_t i = 0; i < n->input_count; i++)
        if (dx[i]) dx[i] = op_sum_to(g, dx[i], n->in[i]->shape);
}

static outline_step step_for(opcode code) {
    switch (code) {
    case OP_ADD: return (outline_step){.kind = STEP_ADD};
    case OP_RELU: return (outline_step){.kind = STEP_RELU};
    case OP_RELU6: return (outline_step){STEP_CAPPED_RELU, .number = 6};
    case OP_LEAKY_RELU: return (outline_step){.kind = STEP_LEAKY_RELU};
    case OP_ELU: return (outline_step){.kind = STEP_ELU};
    case OP_SIGMOID: return (outline_step){.kind = STEP_SIGMOID};
    case OP_TANH: return (outline_step){.kind = STEP_TANH};
    default: return (outline_step){.kind = STEP_NONE};
    }
}

static void elementwise_outline(outliner *w, const node *n) {
    outline_as_map(w, n, step_for(((const elementwise_attributes *)n->attributes)->code));
}

/* For what is never differentiated, such as a gradient itself. */
static const op_def final_op = {.name = "arithmetic",
                                .attribute_bytes = sizeof(elementwise_attributes),
                                .shape = broadcast_shape,
                                .lower = elementwise_lower};

/* The body of a builder: ELEMENTWISE(relu, OP_RELU, x) uses relu_rule. */
#define ELEMENTWISE(op_name, code, ...)                                                            \
    static const op_def op = {.name = #op_name,                                                    \
                              .attribute_bytes = sizeof(elementwise_attributes),                   \
                              .shape = broadcast_shape,                                            \
                              .grad = elementwise_grad,                                            \
                              .lower = elementwise_lower,                                          \
                              .outline = elementwise_outline};                                     \
    return GRAPH_ADD(g, &op, (&(elementwise_attributes){code, op_name##_rule}), __VA_ARGS__)

/* RULE(relu) { dx[0] = ...; } */
#define RULE(op_name)                                                                              \
    static void op_name##_rule(UNUSED keel_graph *g, UNUSED keel_tensor *const *x,                 \
                               UNUSED keel_tensor *y, keel_tensor *dy, keel_tensor **dx)
#define UNUSED __attribute__((unused))

static keel_tensor *zero(keel_graph *g) {
    return keel_constant(g, 0);
}

/* ---- Arithmetic ---- */

RULE(add) {
    dx[0] = dx[1] = dy;
}

keel_tensor *keel_add(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(add, OP_ADD, a, b);
}

RULE(subtract) {
    dx[0] = dy;
    dx[1] = op_negate(g, dy);
}

keel_tensor *keel_subtract(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(subtract, OP_SUBTRACT, a, b);
}

RULE(multiply) {
    dx[0] = keel_multiply(g, dy, x[1]);
    dx[1] = keel_multiply(g, dy, x[0]);
}

keel_tensor *keel_multiply(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(multiply, OP_MULTIPLY, a, b);
}

RULE(divide) {
    dx[0] = keel_divide(g, dy, x[1]);
    dx[1] = op_negate(g, keel_multiply(g, dx[0], y));
}

keel_tensor *keel_divide(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(divide, OP_DIVIDE, a, b);
}

RULE(negate) {
    dx[0] = op_negate(g, dy);
}

keel_tensor *op_negate(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(negate, OP_NEGATE, x);
}

keel_tensor *op_fma(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *c) {
    return GRAPH_ADD(g, &final_op, &(elementwise_attributes){.code = OP_FMA}, a, b, c);
}

keel_tensor *op_to_float(keel_graph *g, keel_tensor *x) {
    if (!graph_accepts(g, &x, 1)) return NULL;
    return x->type == KEEL_F32 ? x : keel_add(g, x, zero(g));
}

RULE(sqrt) {
    dx[0] = keel_divide(g, dy, keel_add(g, y, y));
}

keel_tensor *keel_sqrt(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(sqrt, OP_SQRT, x);
}

RULE(exp) {
    dx[0] = keel_multiply(g, dy, y);
}

keel_tensor *keel_exp(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(exp, OP_EXP, x);
}

RULE(log) {
    dx[0] = keel_divide(g, dy, x[0]);
}

keel_tensor *keel_log(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(log, OP_LOG, x);
}

/* ---- Choices ---- */

keel_tensor *op_if_less(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *yes,
                        keel_tensor *no) {
    return GRAPH_ADD(g, &final_op, &(elementwise_attributes){.code = OP_IF_LESS}, a, b, yes, no);
}

RULE(if_equal) {
    dx[2] = op_if_equal(g, x[0], x[1], dy, zero(g));
    dx[3] = op_if_equal(g, x[0], x[1], zero(g), dy);
}

keel_tensor *op_if_equal(keel_graph *g, keel_tensor *a, keel_tensor *b, keel_tensor *yes,
                         keel_tensor *no) {
    ELEMENTWISE(if_equal, OP_IF_EQUAL, a, b, yes, no);
}

RULE(maximum) {
    dx[0] = op_if_equal(g, x[0], y, dy, zero(g));
    dx[1] = op_if_equal(g, x[0], y, zero(g), dy);
}

keel_tensor *keel_maximum(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(maximum, OP_MAXIMUM, a, b);
}

RULE(minimum) {
    maximum_rule(g, x, y, dy, dx);
}

keel_tensor *keel_minimum(keel_graph *g, keel_tensor *a, keel_tensor *b) {
    ELEMENTWISE(minimum, OP_MINIMUM, a, b);
}

/* ---- Activations. Rules read the result where they can, since the next layer keeps it. ---- */

RULE(relu) {
    dx[0] = op_if_less(g, zero(g), y, dy, zero(g));
}

keel_tensor *keel_relu(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(relu, OP_RELU, x);
}

keel_tensor *relu_input(const keel_tensor *y) {
    const node *n = y->node;
    bool is_relu = n->op->grad == elementwise_grad &&
                   ((const elementwise_attributes *)n->attributes)->code == OP_RELU;
    return is_relu ? n->in[0] : NULL;
}

RULE(relu6) {
    relu_rule(g, x, y, op_if_less(g, y, keel_constant(g, 6), dy, zero(g)), dx);
}

keel_tensor *keel_relu6(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(relu6, OP_RELU6, x);
}

RULE(leaky_relu) {
    dx[0] = op_if_less(g, zero(g), x[0], dy, keel_multiply(g, dy, x[1]));
}

keel_tensor *keel_leaky_relu(keel_graph *g, keel_tensor *x, float slope) {
    if (!isfinite(slope)) return graph_reject(g, "leaky_relu: the slope must be finite");
    ELEMENTWISE(leaky_relu, OP_LEAKY_RELU, x, keel_constant(g, slope));
}

RULE(elu) {
    dx[0] = op_if_less(g, zero(g), y, dy, keel_multiply(g, dy, keel_add(g, y, x[1])));
}

keel_tensor *keel_elu(keel_graph *g, keel_tensor *x, float alpha) {
    if (!(alpha >= 0 && isfinite(alpha)))
        return graph_reject(g, "elu: alpha must be finite, and 0 or more");
    ELEMENTWISE(elu, OP_ELU, x, keel_constant(g, alpha));
}

RULE(sigmoid) {
    dx[0] = keel_multiply(g, dy, op_fma(g, op_negate(g, y), y, y));
}

keel_tensor *keel_sigmoid(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(sigmoid, OP_SIGMOID, x);
}

RULE(tanh) {
    dx[0] = keel_multiply(g, dy, op_fma(g, op_negate(g, y), y, keel_constant(g, 1)));
}

keel_tensor *keel_tanh(keel_graph *g, keel_tensor *x) {
    ELEMENTWISE(tanh, OP_TANH, x);
}
