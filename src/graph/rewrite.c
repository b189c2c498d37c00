#include "graph/rewrite.h"

#include <string.h>

keel_tensor *rewritten(const rewrite *r, const keel_tensor *x) {
    return r->images[x->id];
}

static void copy_node(rewrite *r, const node *n) {
    keel_tensor **inputs = ARENA_NEW(&r->target->memory, keel_tensor *, n->input_count);
    if (!inputs) return;
    for (size_t i = 0; i < n->input_count; i++) inputs[i] = rewritten(r, n->in[i]);
    keel_tensor *copy = graph_add(r->target, n->op, inputs, n->input_count, n->attributes);
    for (size_t i = 0; copy && i < n->output_count; i++) r->images[n->out[i].id] = copy + i;
}

keel_status graph_rewrite(rewrite *r, const keel_graph *source, keel_error *error) {
    keel_graph *g = r->target = keel_graph_create();
    if (!g) return fail_memory(error);
    g->precision = r->precision;
    r->image_count = tensor_count(source);
    r->images = ARENA_NEW(&g->memory, keel_tensor *, r->image_count);
    for (size_t i = 0; i < source->nodes.count && graph_usable(g); i++) {
        const node *n = source->nodes.items[i];
        g->scope = n->origin;
        if (n->op->expand)
            r->images[n->out->id] = n->op->expand(r, n);
        else
            copy_node(r, n);
    }
    g->scope = (origin){0};
    return keel_graph_check(g, error);
}

bool name_is_under(const char *name, const char *pattern) {
    size_t length = strlen(pattern);
    return strncmp(name, pattern, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

double rate_factor_of(rate_factors factors, const char *name) {
    const keel_rate_factor *best = NULL;
    for (size_t i = 0; i < factors.count; i++) {
        const keel_rate_factor *f = &factors.items[i];
        if (name_is_under(name, f->name) && (!best || strlen(f->name) >= strlen(best->name)))
            best = f;
    }
    return best ? best->factor : 1;
}
