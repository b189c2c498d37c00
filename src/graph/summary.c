#include "graph/summary.h"

#include "graph/graph.h"

keel_status graph_summarize(arena *a, const keel_graph *g, layer_summaries *layers,
                            keel_error *error) {
    TRY(keel_graph_check(g, error));
    *layers = (layer_summaries){0};
    for (size_t i = 0; i < g->nodes.count; i++) {
        const node *n = g->nodes.items[i];
        if (!n->in_layer) continue;
        bool is_new =
            layers->count == 0 || layers->items[layers->count - 1].name != n->origin.layer;
        if (is_new &&
            !LIST_PUSH(a, layers, (layer_summary){.name = n->origin.layer, .kind = n->origin.op}))
            return fail_memory(error);
        layer_summary *layer = &layers->items[layers->count - 1];
        layer->shape = n->out->shape;
        if (n->state && n->state->role == STATE_WEIGHT)
            layer->parameters += shape_elements(n->out->shape);
        if (n->op->flops) layer->flops += n->op->flops(n);
    }
    return KEEL_OK;
}
