#include "run/group.h"

#include <inttypes.h>
#include <string.h>

#include "base/pages.h"

int group_count(int64_t samples, int64_t most) {
    return (int)((samples - 1) / most + 1);
}

int64_t smallest_group(int64_t samples, int64_t most) {
    return samples / group_count(samples, most);
}

group group_at(int64_t samples, int64_t most, int index) {
    int64_t smaller = smallest_group(samples, most),
            larger_groups = samples % group_count(samples, most);
    return (group){index * smaller + min_i64(index, larger_groups),
                   smaller + (index < larger_groups)};
}

int64_t tensor_bytes(const keel_tensor *x, int64_t samples) {
    int64_t bytes;
    int64_t elements = resolve_count(shape_elements(x->shape), samples);
    return __builtin_mul_overflow(elements, (int64_t)type_bytes(x->type), &bytes) ? INT64_MAX
                                                                                  : bytes;
}

static bool has_samples(const keel_tensor *x) {
    return shape_batch_axis(x->shape) == 0;
}

static keel_status lay_out_inputs(group_program *p, placed_tensor *inputs, keel_error *error) {
    for (size_t i = 0; i < p->input_count; i++) {
        const keel_tensor *x = p->inputs[i];
        if (resolve_count(shape_elements(x->shape), p->samples) > MAX_ELEMENTS)
            return fail(
                error, KEEL_EMEMORY,
                "a group of %" PRId64
                " samples gives the input \"%s\" over 2^31 - 1 elements; use a smaller group",
                p->samples, x->node->origin.layer);
        inputs[i] = (placed_tensor){rewritten(&p->graph->rewrite, x),
                                    {.area = AREA_FEED, .offset = p->input_offsets[i]}};
        p->input_offsets[i + 1] =
            round_up(p->input_offsets[i] + tensor_bytes(x, p->samples), CACHE_LINE);
    }
    p->staging_bytes = p->input_offsets[p->input_count];
    return KEEL_OK;
}

keel_status group_program_compile(group_program *p, keel_store *store, const group_graph *graph,
                                  const batch_source *batch, int64_t samples, keel_error *error) {
    *p = (group_program){.graph = graph,
                         .samples = samples,
                         .input_count = batch->input_count,
                         .fetch_count = batch->fetch_count};
    p->inputs = arena_copy(&p->memory, batch->inputs, p->input_count * sizeof(keel_tensor *));
    p->fetches = ARENA_NEW(&p->memory, keel_tensor *, p->fetch_count);
    p->input_offsets = ARENA_NEW(&p->memory, int64_t, p->input_count + 1);
    p->input_data = ARENA_NEW(&p->memory, void *, p->input_count);
    placed_tensor *inputs = ARENA_NEW(&p->memory, placed_tensor, p->input_count);
    placed_tensor *outputs =
        ARENA_NEW(&p->memory, placed_tensor, graph->output_count + p->fetch_count);
    if (p->memory.failed) return fail_memory(error);
    TRY(lay_out_inputs(p, inputs, error));
    for (size_t i = 0; i < graph->output_count; i++) outputs[i] = graph->outputs[i];
    for (size_t i = 0; i < p->fetch_count; i++) {
        keel_tensor *x = p->fetches[i] = batch->fetches[i].tensor;
        outputs[graph->output_count + i].tensor = rewritten(&graph->rewrite, x);
        if (!has_samples(x)) p->staging_bytes = max_i64(p->staging_bytes, tensor_bytes(x, samples));
    }
    program_request request = {
        .graph = graph->rewrite.target,
        .samples = samples,
        .no_fusion = graph->no_fusion,
        .inputs = inputs,
        .input_count = p->input_count,
        .outputs = outputs,
        .output_count = graph->output_count + p->fetch_count,
    };
    return bound_program_compile(&p->bound, store, request, error);
}

void group_program_free(group_program *p) {
    bound_program_free(&p->bound);
    arena_free(&p->memory);
}

bool group_program_serves(const group_program *p, const group_graph *graph,
                          const batch_source *batch, int64_t samples) {
    bool same = p->graph == graph && p->samples == samples &&
                p->input_count == batch->input_count && p->fetch_count == batch->fetch_count;
    for (size_t i = 0; same && i < p->input_count; i++) same = p->inputs[i] == batch->inputs[i];
    for (size_t i = 0; same && i < p->fetch_count; i++)
        same = p->fetches[i] == batch->fetches[i].tensor;
    return same;
}

void group_program_plan(const group_program *p) {
    workspace *w = store_workspace(p->bound.store);
    bound_program_plan(&p->bound);
    workspace_need(w, WORK_FEED, p->input_offsets[p->input_count]);
    workspace_need(w, WORK_STAGING, p->staging_bytes);
}

static keel_status check_labels(const keel_tensor *input, const int32_t *labels, group samples,
                                keel_error *error) {
    if (input->index_limit == 0) return KEEL_OK;
    int64_t per_sample = resolve_count(shape_elements(input->shape), 1);
    for (int64_t i = 0; i < samples.count * per_sample; i++)
        if (labels[i] < 0 || labels[i] >= input->index_limit)
            return fail(error, KEEL_EINPUT,
                        "the input \"%s\" holds the label %" PRId32 " for sample %" PRId64
                        "; labels must be 0 to %" PRId64,
                        input->node->origin.layer, labels[i], samples.first + i / per_sample,
                        input->index_limit - 1);
    return KEEL_OK;
}

keel_status group_feed(const group_program *p, const batch_source *batch, group samples,
                       step_control control, keel_error *error) {
    const workspace *w = store_workspace(p->bound.store);
    device *d = w->device;
    for (size_t i = 0; i < p->input_count; i++)
        p->input_data[i] = (char *)w->buffers[WORK_STAGING] + p->input_offsets[i];
    if (p->input_count > 0)
        TRY(batch->load(batch->context, samples.first, samples.count, p->input_data, error));
    for (size_t i = 0; i < p->input_count; i++) {
        TRY(check_labels(p->inputs[i], p->input_data[i], samples, error));
        TRY(d->calls->write(d, w->buffers[WORK_FEED], p->input_offsets[i], p->input_data[i],
                            tensor_bytes(p->inputs[i], samples.count), error));
    }
    control.first_sample = (uint32_t)samples.first;
    return d->calls->write(d, w->buffers[WORK_CONTROL], 0, &control, sizeof control, error);
}

/* As a running mean, so that a value that all groups share comes back exactly. */
static void blend_into_mean(float *mean, const float *values, int64_t count, group samples) {
    float share = (float)samples.count / (float)(samples.first + samples.count);
    for (int64_t i = 0; i < count; i++)
        if (values[i] != mean[i]) mean[i] += (values[i] - mean[i]) * share;
}

keel_status group_fetch(const group_program *p, const batch_source *batch, group samples,
                        keel_error *error) {
    void *staging = store_workspace(p->bound.store)->buffers[WORK_STAGING];
    for (size_t i = 0; i < p->fetch_count; i++) {
        const keel_tensor *x = p->fetches[i];
        address from = p->bound.code.outputs[p->graph->output_count + i];
        char *data = batch->fetches[i].data;
        bool blends = !has_samples(x) && samples.first > 0;
        void *to = blends ? staging : data + (has_samples(x) ? tensor_bytes(x, samples.first) : 0);
        TRY(bound_program_read(&p->bound, from, to, tensor_bytes(x, samples.count), error));
        if (blends)
            blend_into_mean(batch->fetches[i].data, staging, shape_elements(x->shape), samples);
    }
    return KEEL_OK;
}
