#include "models/model.h"

#include "graph/graph.h"

/* In floating point, where no recipe can overflow it. */
static double weight_count(const layer *l, keel_shape input) {
    if (layer_is_dense(l)) return (double)shape_span(input, 1, input.rank) * (double)l->units;
    if (l->groups == 0 || input.rank != 4) return 0; /* not a convolution */
    int64_t filter = ceil_div(input.dim[3], l->groups) * l->size[0] * l->size[1];
    return (double)filter * (double)l->units;
}

static keel_status build_layer(keel_graph *g, const layer *l, keel_tensor **x, keel_error *error) {
    keel_shape input = keel_shape_of(*x);
    if (weight_count(l, input) > MAX_ELEMENTS)
        return fail(error, KEEL_EMEMORY,
                    "layer %s has %.0f weights, and a model may have at most 2^31 - 1", l->name,
                    weight_count(l, input));
    const char *cause = "it needs images, [N,height,width,channels]";
    if (!l->kind->needs_images || input.rank == 4) {
        *x = l->kind->build ? l->kind->build(g, l, *x) : l->kind->apply(g, *x);
        if (keel_graph_check(g, NULL) != KEEL_EINPUT) return keel_graph_check(g, error);
        cause = graph_failure_cause(g);
    }
    return fail(error, KEEL_EINPUT, "%s%slayer %s (%s) does not fit its input %s: %s",
                l->origin ? l->origin : "", l->origin ? ": " : "", l->name, l->kind->name,
                show_shape(input).text, cause);
}

keel_status model_build(const model *m, keel_graph *g, keel_tensor *input, int64_t outputs,
                        keel_tensor **result, keel_error *error) {
    TRY(keel_graph_check(g, error));
    keel_tensor *x = input;
    for (size_t i = 0; i < m->layers.count; i++) {
        layer l = m->layers.items[i];
        if (i + 1 == m->layers.count) l.units = outputs;
        keel_status status = build_layer(g, &l, &x, error);
        if (status == KEEL_EINPUT && l.kind->needs_images && keel_shape_of(input).rank == 2)
            error_append(error, "; for a table, use --model mlp");
        if (status != KEEL_OK) return status;
    }
    *result = x;
    return KEEL_OK;
}

const char *model_head_name(const model *m) {
    return m->layers.items[m->layers.count - 1].name;
}

static const field model_fields[] = {
    {.name = "name", .type = &field_text, .offset = offsetof(model, name)},
    {.name = "layers", .type = &field_layers, .offset = offsetof(model, layers)},
    {0},
};

json_t *model_to_json(const model *m) {
    return fields_to_json(model_fields, m);
}

keel_status model_from_json(arena *a, const json_t *json, const char *source, model *m,
                            keel_error *error) {
    setting_reader r = {.memory = a};
    setting root;
    if (setting_from_json(&r, json, source, &root)) {
        if (root.kind != SETTING_MAP)
            setting_reject(&r, &root, "the model is not a JSON object");
        else if (fields_read(&r, model_fields, &root, "a model", m) &&
                 (!m->name || m->layers.count == 0))
            setting_reject(&r, &root, "the model lacks its name or its layers");
    }
    return setting_reader_finish(&r, error);
}
