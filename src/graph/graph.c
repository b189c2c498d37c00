#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

keel_graph *keel_graph_create(void) {
    return calloc(1, sizeof(keel_graph));
}

void keel_graph_destroy(keel_graph *g) {
    if (!g) return;
    arena_free(&g->memory);
    free(g);
}

keel_status keel_graph_check(const keel_graph *g, keel_error *error) {
    if (!g) return fail(error, KEEL_EMEMORY, "the graph is NULL, as when memory runs out");
    if (g->memory.failed) return fail_memory(error);
    if (g->error.status != KEEL_OK && error) *error = g->error;
    return g->error.status;
}

keel_shape keel_shape_of(const keel_tensor *x) {
    return x ? x->shape : (keel_shape){0};
}

bool graph_usable(const keel_graph *g) {
    return keel_graph_check(g, NULL) == KEEL_OK;
}

PRINTF_LIKE(3, 0)
static void reject(keel_graph *g, origin from, const char *format, va_list arguments) {
    if (!graph_usable(g)) return;
    keel_error cause;
    error_set_list(&cause, KEEL_EINPUT, format, arguments);
    if (!from.op)
        g->error.status = KEEL_EINPUT;
    else if (g->scope.layer)
        error_set(&g->error, KEEL_EINPUT, "%s (%s): ", from.layer, from.op);
    else if (from.layer)
        error_set(&g->error, KEEL_EINPUT, "%s after %s: ", from.op, from.layer);
    else
        error_set(&g->error, KEEL_EINPUT, "%s: ", from.op);
    g->cause_start = strlen(g->error.message);
    error_append(&g->error, "%s", cause.message);
}

const char *graph_failure_cause(const keel_graph *g) {
    return g->error.message + g->cause_start;
}

keel_tensor *graph_reject(keel_graph *g, const char *format, ...) {
    if (!g) return NULL;
    va_list arguments;
    va_start(arguments, format);
    reject(g, g->scope, format, arguments);
    va_end(arguments);
    return NULL;
}

keel_status node_reject(const node *n, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    reject(n->graph, n->origin, format, arguments);
    va_end(arguments);
    return KEEL_EINPUT;
}

bool graph_accepts(keel_graph *g, keel_tensor *const *inputs, size_t count) {
    for (size_t i = 0; i < count && graph_usable(g); i++) {
        if (!inputs || !inputs[i])
            graph_reject(g, "a builder was given NULL for a tensor");
        else if (inputs[i]->node->graph != g)
            graph_reject(g, "a builder was given a tensor of another graph");
    }
    return graph_usable(g);
}

/* The layer of the newest input that has one. A weight counts only if nothing else does. */
static const char *inherited_layer(const node *n) {
    const keel_tensor *best = NULL;
    for (size_t i = 0; i < n->input_count; i++) {
        const keel_tensor *x = n->in[i];
        if (!x->node->origin.layer) continue;
        bool computed = x->node->input_count > 0,
             best_computed = best && best->node->input_count > 0;
        if (!best || (computed == best_computed ? x->id > best->id : computed)) best = x;
    }
    return best ? best->node->origin.layer : NULL;
}

keel_tensor *graph_add(keel_graph *g, const op_def *op, keel_tensor *const *inputs, size_t count,
                       const void *attributes) {
    if (!graph_accepts(g, inputs, count)) return NULL;
    node *n = ARENA_NEW(&g->memory, node, 1);
    if (!n) return NULL;
    *n = (node){
        .op = op,
        .graph = g,
        .origin = g->scope,
        .in_layer = g->scope.layer != NULL,
        .attributes = arena_copy(&g->memory, attributes, op->attribute_bytes),
        .in = arena_copy(&g->memory, inputs, count * sizeof(keel_tensor *)),
        .out = ARENA_NEW(&g->memory, keel_tensor, MAX_OUTPUTS),
        .input_count = count,
        .output_count = 1,
    };
    if (g->memory.failed) return NULL;
    if (!n->in_layer)
        n->origin =
            (origin){inherited_layer(n), g->scope.op ? g->scope.op : op->name, g->scope.pass};
    for (size_t i = 0; i < MAX_OUTPUTS; i++)
        n->out[i] = (keel_tensor){.node = n, .id = tensor_count(g) + i};
    if (op->shape(n) != KEEL_OK) return NULL;
    const char *problem = shape_problem(n->out->shape);
    if (problem) node_reject(n, "the shape %s %s", show_shape(n->out->shape).text, problem);
    return !problem && LIST_PUSH(&g->memory, &g->nodes, n) ? n->out : NULL;
}

const char *graph_keep_name(keel_graph *g, const char *what, const char *name) {
    if (!graph_usable(g)) return NULL;
    /* The slash sets an optimizer's slots apart from everything that a user can name. */
    if (!name || !*name)
        graph_reject(g, "%s needs a name", what);
    else if (strchr(name, '/'))
        graph_reject(g, "%s \"%s\": a name cannot hold a slash", what, name);
    else
        return arena_text(&g->memory, name);
    return NULL;
}

bool layer_begin(keel_graph *g, const char *op, const char *name, keel_tensor *x) {
    const char *kept = graph_accepts(g, &x, 1) ? graph_keep_name(g, op, name) : NULL;
    if (kept) g->scope = (origin){.layer = kept, .op = op};
    return kept != NULL;
}

keel_tensor *layer_end(keel_graph *g, keel_tensor *result) {
    g->scope = (origin){0};
    return result;
}

void round_at_source(keel_tensor *x) {
    if (x && x->node->graph->precision == PRECISION_BF16)
        x->rounded = x->type == KEEL_F32 && x->node->input_count > 0;
}

bool *graph_ancestors(arena *a, const keel_graph *g, keel_tensor *const *roots, size_t count) {
    bool *marked = ARENA_NEW(a, bool, tensor_count(g));
    if (!marked) return NULL;
    for (size_t i = 0; i < count; i++) marked[roots[i]->node->out->id] = true;
    for (size_t at = g->nodes.count; at-- > 0;) {
        const node *n = g->nodes.items[at];
        if (!marked[n->out->id]) continue;
        for (size_t i = 1; i < MAX_OUTPUTS; i++) marked[n->out[i].id] = true;
        for (size_t i = 0; i < n->input_count; i++) marked[n->in[i]->node->out->id] = true;
    }
    return marked;
}
