#include "run/bound_program.h"

static device *device_of(const bound_program *b) {
    return store_workspace(b->store)->device;
}

static keel_status find_states(bound_program *b, keel_error *error) {
    program *code = &b->code;
    b->states = ARENA_NEW(&code->memory, const state_spec *, code->states.count);
    b->buffers = ARENA_NEW(&code->memory, device_buffer *, AREA_STATE + code->states.count);
    if (!b->states || !b->buffers) return fail_memory(error);
    for (size_t i = 0; i < code->states.count; i++) {
        b->states[i] = store_find(b->store, code->states.items[i]);
        if (!b->states[i] || code->buffer_bytes[AREA_STATE + i] > state_bytes(b->states[i]))
            return fail(error, KEEL_EDEVICE, "internal error: a program would reach past %s",
                        code->states.items[i]);
    }
    return KEEL_OK;
}

keel_status bound_program_compile(bound_program *b, keel_store *store, program_request request,
                                  keel_error *error) {
    b->store = store;
    request.seed = store_seed(store);
    keel_status status = program_compile(&b->code, &request, error);
    if (status == KEEL_OK) status = find_states(b, error);
    store_workspace(store)->program_bytes += (int64_t)b->code.memory.bytes;
    if (status != KEEL_OK) {
        bound_program_free(b);
        return status;
    }
    device *d = device_of(b);
    b->on_device = (device_program){b->code.launches, b->code.labels, b->code.launch_count, NULL};
    TRY(d->calls->load(d, &b->on_device, error));
    for (size_t i = 0; i < b->code.launch_count; i++)
        b->working_bytes =
            max_i64(b->working_bytes, d->calls->working_bytes(d, &b->code.launches[i]));
    return KEEL_OK;
}

void bound_program_free(bound_program *b) {
    if (b->store) store_workspace(b->store)->program_bytes -= (int64_t)b->code.memory.bytes;
    if (b->on_device.launches) device_of(b)->calls->unload(device_of(b), &b->on_device);
    program_free(&b->code);
    *b = (bound_program){0};
}

void bound_program_plan(const bound_program *b) {
    workspace *w = store_workspace(b->store);
    workspace_need(w, WORK_SCRATCH, b->code.buffer_bytes[AREA_SCRATCH]);
    workspace_need(w, WORK_FEED, b->code.buffer_bytes[AREA_FEED]);
    workspace_need(w, WORK_CONTROL, sizeof(step_control));
    workspace_need(w, WORK_DEVICE, b->working_bytes);
}

void bound_program_bind(bound_program *b, int level) {
    void *const *work = store_workspace(b->store)->buffers;
    b->buffers[AREA_SCRATCH] = work[WORK_SCRATCH];
    b->buffers[AREA_FEED] = work[WORK_FEED];
    b->buffers[AREA_CONTROL] = work[WORK_CONTROL];
    b->buffers[AREA_TOTALS] = work[WORK_TREE + level];
    b->buffers[AREA_ADDEND] = work[WORK_TREE + level + 1];
    for (size_t i = 0; i < b->code.states.count; i++)
        b->buffers[AREA_STATE + i] = store_buffer(b->states[i]);
}

static keel_status run_launches(const bound_program *b, size_t first, size_t count,
                                keel_error *error) {
    device_job job = {&b->on_device,
                      first,
                      count,
                      b->buffers,
                      AREA_STATE + b->code.states.count,
                      store_workspace(b->store)->buffers[WORK_DEVICE]};
    return device_of(b)->calls->run(device_of(b), &job, error);
}

keel_status bound_program_run(const bound_program *b, keel_error *error) {
    return run_launches(b, 0, b->code.launch_count, error);
}

keel_status bound_program_run_one(const bound_program *b, size_t index, keel_error *error) {
    return run_launches(b, index, 1, error);
}

keel_status bound_program_read(const bound_program *b, address from, void *to, int64_t bytes,
                               keel_error *error) {
    return device_of(b)->calls->read(device_of(b), b->buffers[from.buffer], from.offset, to, bytes,
                                     error);
}
