/* The inside of a graph. Nodes are only ever appended, so their order is one of execution.
 *
 * An op lives in one place, its op_def. Passes read that table and never ask which op it is. */
#ifndef KEEL_GRAPH_GRAPH_H
#define KEEL_GRAPH_GRAPH_H

#include "base/arena.h"
#include "base/error.h"
#include "graph/shape.h"
#include "graph/state.h"
#include "kernels/precision.h"

typedef struct node node;
typedef struct rewrite rewrite;
typedef struct lowering lowering;
typedef struct outliner outliner;

typedef enum pass { PASS_FORWARD, PASS_BACKWARD, PASS_UPDATE } pass;

/* What the user wrote that a node, and later a launch, comes from. Faults are named by it. */
typedef struct origin {
    const char *layer; /* an unnamed op counts toward the layer before it */
    const char *op;
    pass pass;
} origin;

typedef struct op_def {
    const char *name;
    size_t attribute_bytes;
    /* Checks the inputs and sets the outputs' shapes, and their types if not f32. */
    keel_status (*shape)(node *n);
    /* If present, replaces the node by others when the graph is rewritten for a mode. */
    keel_tensor *(*expand)(rewrite *r, const node *n);
    /* Builds dx[i], for the inputs that have one, from the gradient of the first output. If
     * absent, no gradient passes. */
    void (*grad)(keel_graph *g, const node *n, keel_tensor *dy, keel_tensor **dx);
    /* Emits primitives. Needed unless the op always expands. */
    void (*lower)(lowering *l, const node *n);
    /* Multiplications and additions for one sample, if they are worth counting. */
    int64_t (*flops)(const node *n);
    /* Describes the node to other frameworks. Needed for the ops that models are built of. */
    void (*outline)(outliner *w, const node *n);
} op_def;

enum { MAX_OUTPUTS = 2 };

struct keel_tensor {
    node *node;
    size_t id; /* below tensor_count() */
    keel_type type;
    keel_shape shape;
    int64_t index_limit; /* of an input that holds indices: they must lie in [0, limit) */
    bool rounded;        /* see round_at_source() */
};

struct node {
    const op_def *op;
    keel_graph *graph;
    origin origin;
    bool in_layer; /* built by a named layer, and not merely after one */
    const void *attributes;
    const state_spec *state; /* if the node stands for a tensor in the store */
    keel_tensor **in, *out;
    size_t input_count, output_count;
};

struct keel_graph {
    arena memory;
    LIST(node *) nodes;
    origin scope;             /* given to new nodes while it has a layer */
    precision_kind precision; /* a user's graph is fp32; a rewrite's may be bf16 */
    keel_error error;
    size_t cause_start; /* in the error's message, after the name of the op */
};

static inline size_t tensor_count(const keel_graph *g) {
    return g->nodes.count * MAX_OUTPUTS;
}

/* False if there is no graph, or it has failed; builders then return NULL. */
bool graph_usable(const keel_graph *g);
/* Whether all of these can be built on, and `g` too. If not, the graph has failed. */
bool graph_accepts(keel_graph *g, keel_tensor *const *inputs, size_t count);

/* Appends a node and returns its first output. The attributes are copied. */
keel_tensor *graph_add(keel_graph *g, const op_def *op, keel_tensor *const *inputs, size_t count,
                       const void *attributes);
/* GRAPH_ADD(g, &op, &attributes, x, y) */
#define GRAPH_ADD(g, op, attributes, ...)                                                          \
    graph_add(g, op, (keel_tensor *[]){__VA_ARGS__},                                               \
              sizeof((keel_tensor *[]){__VA_ARGS__}) / sizeof(keel_tensor *), attributes)

/* Fail the graph, unless it has failed already: from a builder, and from a shape rule. */
keel_tensor *graph_reject(keel_graph *g, const char *format, ...) PRINTF_LIKE(2, 3);
keel_status node_reject(const node *n, const char *format, ...) PRINTF_LIKE(2, 3);
/* Why the graph failed, for a caller that has its own name for the op. */
const char *graph_failure_cause(const keel_graph *g);

/* The graph's own copy of a name that a user gave, or NULL if it is no good. */
const char *graph_keep_name(keel_graph *g, const char *what, const char *name);
/* Nodes built between these two belong to one layer. The second passes `result` on. */
bool layer_begin(keel_graph *g, const char *op, const char *name, keel_tensor *x);
keel_tensor *layer_end(keel_graph *g, keel_tensor *result);

/* In a bf16 graph, has `x` rounded as it is made, so that all its readers see one value, which can
 * be kept in half the memory. Gradients pass as if it were not. Inputs and state stay as they are.
 */
void round_at_source(keel_tensor *x);

/* A flag for each tensor id: whether one of `roots` is computed from it, or is it. All outputs of
 * a node share their flag. NULL when memory runs out. */
bool *graph_ancestors(arena *a, const keel_graph *g, keel_tensor *const *roots, size_t count);

#endif
