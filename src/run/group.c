#include "run/group.h"

#include <inttypes.h>

#include "base/pages.h"

int64_t tensor_bytes(const keel_tensor *x, int64_t samples) {
    int64_t bytes;
    int64_t elements = resolve_count(shape_elements(x->shape), samples);
    return __builtin_mul_overflow(elements, (int64_t)type_bytes(x->type), &bytes) ? INT64_MAX
                                                                                  : bytes;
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

    placed_tensor *inputs = ARENA_NEW(&p->memory, placed_tensor, p->input_count);
    placed_tensor *outputs =
        ARENA_NEW(&p->memory, placed_tensor, graph->output_count + p->fetch_count);
    if (p->memory.failed) return fail_memory(error);
    TRY(lay_out_inputs(p, inputs, error));
    for (size_t i = 0; i < graph->output_count; i++) outputs[i] = graph->outputs[i];
    for (size_t i = 0; i < p->fetch_count; i++) {
        keel_tensor *x = p->fetches[i] = batch->fetches[i].tensor;
        outputs[graph->output_count + i].tensor = rewritten(&graph->rewrite, x);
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

void group_program_plan(const group_program *p, int replica) {
    workspace *w = &store_team(p->bound.store)->work[replica];
    bound_program_plan(&p->bound, replica);
    workspace_need(w, WORK_STAGING, p->input_offsets[p->input_count]);
    for (int turn = 0; turn < feed_turns(w); turn++)
        workspace_need(w, WORK_FEED + turn, p->input_offsets[p->input_count]);
}

static keel_status check_labels(const keel_tensor *input, const int32_t *labels, share samples,
                                keel_error *error) {
    if (input->index_limit == 0) return KEEL_OK;
    int64_t per_sample = resolve_count(shape_elements(input->shape), 1);
    for (int64_t i = 0; i < share_size(samples) * per_sample; i++)
        if (labels[i] < 0 || labels[i] >= input->index_limit)
            return fail(error, KEEL_EINPUT,
                        "the input \"%s\" holds the label %" PRId32 " for sample %" PRId64
                        "; labels must be 0 to %" PRId64,
                        input->node->origin.layer, labels[i], samples.first + i / per_sample,
                        input->index_limit - 1);
    return KEEL_OK;
}

keel_status send_control(const workspace *w, int turn, step_control control, keel_error *error) {
    return w->device->calls->write(w->device, w->buffers[WORK_CONTROL + turn], 0, &control,
                                   sizeof control, error);
}

keel_status group_feed(const group_program *p, binding on, const batch_source *batch, share samples,
                       step_control control, keel_error *error) {
    const workspace *w = &store_team(p->bound.store)->work[on.replica];
    void *data[MAX_FEEDS];
    for (size_t i = 0; i < p->input_count; i++)
        data[i] = (char *)w->buffers[WORK_STAGING] + p->input_offsets[i];
    if (p->input_count > 0)
        TRY(batch->load(batch->context, samples.first, p->samples, data, error));
    for (size_t i = 0; i < p->input_count; i++) {
        TRY(check_labels(p->inputs[i], data[i], samples, error));
        TRY(w->device->calls->write(w->device, w->buffers[WORK_FEED + on.turn], p->input_offsets[i],
                                    data[i], tensor_bytes(p->inputs[i], p->samples), error));
    }
    control.first_sample = (uint32_t)samples.first;
    return send_control(w, on.turn, control, error);
}
