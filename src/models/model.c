#include "models/model.h"

#include "graph/graph.h"
#include "models/heads.h"

/* In floating point, where no recipe can overflow it. */
static double weight_count(const layer *l, keel_shape input) {
    if (layer_is_dense(l)) return (double)shape_span(input, 1, input.rank) * (double)l->units;
    if (l->groups == 0 || input.rank != 4) return 0; /* not a convolution */
    int64_t filter = ceil_div(input.dim[3], l->groups) * l->size[0] * l->size[1];
    return (double)filter * (double)l->units;
}

static keel_tensor *call_builder(keel_graph *g, const layer *l, keel_tensor *x, head_site *site) {
    if (l->kind->build_head) return l->kind->build_head(g, l, site);
    return l->kind->build ? l->kind->build(g, l, x) : l->kind->apply(g, x);
}

static keel_status build_layer(keel_graph *g, const layer *l, keel_tensor **x, head_site *site,
                               keel_error *error) {
    keel_shape input = keel_shape_of(*x);
    if (weight_count(l, input) > MAX_ELEMENTS)
        return fail(error, KEEL_EMEMORY,
                    "layer %s has %.0f weights, and a model may have at most 2^31 - 1", l->name,
                    weight_count(l, input));
    const char *cause = "it needs images, [N,height,width,channels]";
    if (!l->kind->needs_images || input.rank == 4) {
        *x = call_builder(g, l, *x, site);
        if (keel_graph_check(g, NULL) != KEEL_EINPUT) return keel_graph_check(g, error);
        cause = graph_failure_cause(g);
    }
    return fail(error, KEEL_EINPUT, "%s%slayer %s (%s) does not fit its input %s: %s",
                l->origin ? l->origin : "", l->origin ? ": " : "", l->name, l->kind->name,
                show_shape(input).text, cause);
}

/* Told by strides and not by shapes, so that a model has the same weights at every size. */
static bool follows_feature_map(const model *m, size_t index) {
    const layer *l = &m->layers.items[index];
    return l->kind->build_head || (index > 0 && (l->stride[0] > 1 || l->stride[1] > 1));
}

static keel_status build_layers(const model *m, keel_graph *g, int64_t outputs, head_site *site,
                                keel_tensor **result, keel_error *error) {
    TRY(keel_graph_check(g, error));
    keel_tensor *x = site->input;
    for (size_t i = 0; i < m->layers.count; i++) {
        layer l = m->layers.items[i];
        if (i + 1 == m->layers.count) l.units = outputs;
        if (follows_feature_map(m, i) && !LIST_PUSH(&g->memory, &site->maps, x))
            return fail_memory(error);
        keel_status status = build_layer(g, &l, &x, site, error);
        if (status == KEEL_EINPUT && l.kind->needs_images && keel_shape_of(site->input).rank == 2)
            error_append(error, "; for a table, use --model mlp");
        if (status != KEEL_OK) return status;
    }
    *result = x;
    return KEEL_OK;
}

keel_status model_build(const model *m, keel_graph *g, keel_tensor *input, int64_t outputs,
                        keel_tensor **result, keel_error *error) {
    return build_layers(m, g, outputs, &(head_site){.input = input}, result, error);
}

/* The sizes of the feature maps come from a graph that is built for them alone. */
keel_status model_lay_out_priors(arena *a, const model *m, keel_shape sample, prior_set *priors,
                                 keel_error *error) {
    *priors = (prior_set){0};
    if (model_task(m) != DATA_TASK_DETECT) return KEEL_OK;
    keel_shape batch = {.rank = sample.rank + 1, .dim = {KEEL_BATCH}};
    for (int axis = 0; axis < sample.rank; axis++) batch.dim[axis + 1] = sample.dim[axis];
    keel_graph *g = keel_graph_create();
    head_site site = {.input = keel_input(g, "photos", KEEL_F32, batch)};
    keel_tensor *answers = NULL;
    keel_status status = build_layers(m, g, BOX_OFFSETS, &site, &answers, error);
    if (status == KEEL_OK && !priors_lay_out(a, site.priors.items, site.priors.count,
                                             (int)sample.dim[1], (int)sample.dim[0], priors))
        status = fail_memory(error);
    keel_graph_destroy(g);
    return status;
}

layer *model_head(const model *m) {
    return &m->layers.items[m->layers.count - 1];
}

const char *model_head_name(const model *m) {
    return model_head(m)->name;
}

const char *model_output_name(arena *a, const model *m) {
    const layer *head = model_head(m);
    return head->kind->has_parts ? arena_format(a, "%s." HEAD_OUTPUT, head->name) : head->name;
}

data_task model_task(const model *m) {
    return model_head(m)->kind->task;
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
