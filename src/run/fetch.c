#include "run/fetch.h"

#include <string.h>

/* One fetch of a batch, and the array that its groups' values go to. */
typedef struct landing {
    const planned_batch *batch;
    const keel_tensor *tensor;
    char *data;
} landing;

static bool has_samples(const keel_tensor *x) {
    return shape_batch_axis(x->shape) == 0;
}

/* Of the first `count` fetches. */
static int64_t kept_bytes(const planned_batch *batch, size_t count) {
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const keel_tensor *x = batch->source->fetches[i].tensor;
        if (!has_samples(x)) bytes += batch->groups * tensor_bytes(x, 1);
    }
    return bytes;
}

static landing landing_of(const planned_batch *batch, size_t index) {
    const keel_fetch *fetch = &batch->source->fetches[index];
    char *kept = batch->executor->team->work[0].buffers[WORK_FETCHES];
    return (landing){batch, fetch->tensor,
                     has_samples(fetch->tensor) ? fetch->data : kept + kept_bytes(batch, index)};
}

static share bytes_of_groups(const landing *l, share groups) {
    share units = has_samples(l->tensor) ? samples_of(l->batch, groups.first, groups.end) : groups;
    int64_t size = tensor_bytes(l->tensor, 1);
    return (share){units.first * size, units.end * size};
}

static share bytes_of_rank(const void *context, int rank) {
    const landing *l = context;
    return bytes_of_groups(l, rank_share(l->batch->executor->team, rank, l->batch->groups));
}

void fetches_plan(const planned_batch *batch) {
    workspace_need(&batch->executor->team->work[0], WORK_FETCHES,
                   kept_bytes(batch, batch->source->fetch_count));
}

keel_status fetches_read(const planned_batch *batch, int64_t index, binding on, keel_error *error) {
    const group_program *p = program_for(batch, index);
    for (size_t i = 0; i < p->fetch_count; i++) {
        landing l = landing_of(batch, i);
        share bytes = bytes_of_groups(&l, (share){index, index + 1});
        address from = p->bound.code.outputs[p->graph->output_count + i];
        TRY(bound_program_read(&p->bound, on, from, l.data + bytes.first, share_size(bytes),
                               error));
    }
    return KEEL_OK;
}

/* As a running mean, so that a value that all groups share comes back exactly. */
static void average_groups(const landing *l, float *mean) {
    int64_t count = shape_elements(l->tensor->shape);
    const float *values = (const void *)l->data;
    memcpy(mean, values, (size_t)count * sizeof *mean);
    for (int64_t index = 1; index < l->batch->groups; index++) {
        share samples = samples_of(l->batch, index, index + 1);
        float weight = (float)share_size(samples) / (float)samples.end;
        values += count;
        for (int64_t i = 0; i < count; i++)
            if (values[i] != mean[i]) mean[i] += (values[i] - mean[i]) * weight;
    }
}

keel_status fetches_finish(const planned_batch *batch, keel_error *error) {
    for (size_t i = 0; i < batch->source->fetch_count; i++) {
        landing l = landing_of(batch, i);
        TRY(team_complete(batch->executor->team, l.data, bytes_of_rank, &l, error));
        if (!has_samples(l.tensor)) average_groups(&l, batch->source->fetches[i].data);
    }
    return KEEL_OK;
}

keel_status executor_read_gradient(executor *e, const char *weight, const step_result *result,
                                   float *values, keel_error *error) {
    enum { PIECE = 4096 };
    const trained_state *s = e->totals.states.items, *end = s + e->totals.states.count;
    while (s < end && strcmp(s->spec->name, weight) != 0) s++;
    if (s == end) return fail(error, KEEL_EINPUT, "the loss has no gradient for %s", weight);
    for (int64_t first = 0, total = shape_elements(s->spec->shape); first < total; first += PIECE) {
        int64_t count = min_i64(PIECE, total - first);
        int32_t indices[PIECE];
        float piece[PIECE];
        state_file_indices(s->spec, first, count, indices);
        TRY(bound_program_read(&e->update, (binding){0},
                               (address){AREA_TOTALS, s->offset + first * 4}, piece, count * 4,
                               error));
        for (int64_t i = 0; i < count; i++)
            values[indices[i]] = piece[i] / (float)result->loss_divisor;
    }
    return KEEL_OK;
}
