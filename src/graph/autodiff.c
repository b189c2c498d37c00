#include "graph/autodiff.h"

/* A flag for each tensor id: whether a gradient can pass from it to one of the variables. */
static bool *mark_varying(keel_graph *g, keel_tensor *const *variables, size_t count) {
    bool *varies = ARENA_NEW(&g->memory, bool, tensor_count(g));
    if (!varies) return NULL;
    for (size_t i = 0; i < count; i++) varies[variables[i]->id] = true;
    for (size_t at = 0; at < g->nodes.count; at++) {
        const node *n = g->nodes.items[at];
        for (size_t i = 0; n->op->grad && i < n->input_count; i++)
            if (varies[n->in[i]->id]) varies[n->out->id] = true;
    }
    return varies;
}

keel_tensor **graph_gradients(keel_graph *g, keel_tensor *root, keel_tensor *seed,
                              keel_tensor *const *variables, size_t count,
                              keel_tensor *(*add)(keel_graph *, keel_tensor *, keel_tensor *)) {
    if (!graph_usable(g)) return NULL;
    const bool *varies = mark_varying(g, variables, count);
    keel_tensor **gradients = ARENA_NEW(&g->memory, keel_tensor *, tensor_count(g));
    if (!varies || !gradients) return NULL;
    if (varies[root->id]) gradients[root->id] = seed;
    for (size_t at = g->nodes.count; at-- > 0 && graph_usable(g);) {
        const node *n = g->nodes.items[at];
        keel_tensor *dy = gradients[n->out->id];
        if (!dy || !n->op->grad) continue;
        keel_tensor **dx = ARENA_NEW(&g->memory, keel_tensor *, n->input_count);
        if (!dx) break;
        g->scope = (origin){n->origin.layer, n->origin.op, PASS_BACKWARD};
        /* A rule builds every input's gradient; those that nothing uses are never lowered. */
        n->op->grad(g, n, dy, dx);
        for (size_t i = 0; i < n->input_count; i++) {
            size_t id = n->in[i]->id;
            if (dx[i] && varies[id])
                gradients[id] = gradients[id] ? add(g, gradients[id], dx[i]) : dx[i];
        }
    }
    g->scope = (origin){0};
    return graph_usable(g) ? gradients : NULL;
}
