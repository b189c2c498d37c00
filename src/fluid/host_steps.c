/* When the host's work is done: at once if it needs only constants, else before or after the
 * network in each run. */
#include "fluid/builder_parts.h"

static stage stage_of(const host_step *step) {
    stage when = step->each_run ? STAGE_BEFORE : STAGE_CONSTANT;
    for (size_t i = 0; i < step->in_count; i++)
        if (step->in[i] && step->in[i]->stage > when) when = step->in[i]->stage;
    for (size_t i = 0; when == STAGE_CONSTANT && i < step->out_count; i++)
        if (shape_batch_axis(step->out[i]->shape) >= 0) when = STAGE_BEFORE;
    return when == STAGE_DEVICE ? STAGE_AFTER : when;
}

static keel_status fold(builder *b, const host_step *step, keel_error *error) {
    keel_array *in = ARENA_NEW(&b->scratch, keel_array, step->in_count);
    keel_array *out = ARENA_NEW(&b->scratch, keel_array, step->out_count);
    if (!in || !out) return fail_memory(error);
    for (size_t i = 0; i < step->in_count; i++)
        if (step->in[i]) in[i] = step->in[i]->constant;
    for (size_t i = 0; i < step->out_count; i++) {
        out[i] = (keel_array){.dtype = step->out[i]->dtype, .shape = step->out[i]->shape};
        TRY(array_allocate(memory_of(b), &out[i], error));
    }
    host_call call = {step->settings, in, step->in_count, out, .memory = memory_of(b)};
    TRY(step->run(&call, error));
    for (size_t i = 0; i < step->out_count; i++) step->out[i]->constant = out[i];
    return KEEL_OK;
}

void add_host_step(builder *b, host_step step) {
    if (has_failed(b)) return;
    stage when = stage_of(&step);
    for (size_t i = 0; i < step.out_count; i++) step.out[i]->stage = when;
    for (size_t i = 0; i < step.in_count; i++)
        if (when != STAGE_CONSTANT || !step.only_moves) need_on_host(b, step.in[i]);
    if (when == STAGE_CONSTANT) {
        keel_error error;
        if (!has_failed(b) && fold(b, &step, &error) != KEEL_OK) reject(b, "%s", error.message);
        return;
    }
    arena *memory = memory_of(b);
    step.settings = arena_copy(memory, step.settings, step.settings_bytes);
    step.in = arena_copy(memory, step.in, step.in_count * sizeof(fluid_value *));
    step.out = arena_copy(memory, step.out, step.out_count * sizeof(fluid_value *));
    (void)LIST_PUSH(memory, &b->plan->steps, (planned_step){step, when, graph_of(b)->scope});
}
