#include "run/bound_program.h"

#include <string.h>

#include "run/profile.h"

enum { WATCHED_FLOATS = 16384 };

typedef struct program_replica {
    device_program on_device;
    bool planned, loaded, has_run;
    int64_t working_bytes;
    device_buffer **buffers;
} program_replica;

static workspace *workspace_of(const bound_program *b, int replica) {
    return &store_team(b->store)->work[replica];
}

static size_t buffer_count(const bound_program *b) {
    return AREA_STATE + b->code.states.count;
}

static keel_status find_states(bound_program *b, keel_error *error) {
    program *code = &b->code;
    b->states = ARENA_NEW(&code->memory, const state_spec *, code->states.count);
    if (!b->states) return fail_memory(error);
    for (size_t i = 0; i < code->states.count; i++) {
        b->states[i] = store_find(b->store, code->states.items[i]);
        if (!b->states[i] || code->buffer_bytes[AREA_STATE + i] > state_bytes(b->states[i]))
            return fail(error, KEEL_EDEVICE, "internal error: a program would reach past %s",
                        code->states.items[i]);
    }
    return KEEL_OK;
}

static keel_status add_replicas(bound_program *b, keel_error *error) {
    program *code = &b->code;
    int count = store_team(b->store)->replicas;
    b->replicas = ARENA_NEW(&code->memory, program_replica, (size_t)count);
    for (int replica = 0; b->replicas && replica < count; replica++) {
        program_replica *r = &b->replicas[replica];
        const device *d = workspace_of(b, replica)->device;
        r->buffers = ARENA_NEW(&code->memory, device_buffer *, buffer_count(b));
        for (size_t i = 0; i < code->launch_count; i++)
            r->working_bytes =
                max_i64(r->working_bytes, d->calls->working_bytes(d, &code->launches[i]));
    }
    return code->memory.failed ? fail_memory(error) : KEEL_OK;
}

keel_status bound_program_compile(bound_program *b, keel_store *store, program_request request,
                                  keel_error *error) {
    b->store = store;
    request.seed = store_seed(store);
    keel_status status = program_compile(&b->code, &request, error);
    if (status == KEEL_OK) status = find_states(b, error);
    if (status == KEEL_OK) status = add_replicas(b, error);
    store_add_program(store, b);
    if (status != KEEL_OK) bound_program_free(b);
    return status;
}

static void unload(bound_program *b) {
    for (int replica = 0; b->replicas && replica < store_team(b->store)->replicas; replica++) {
        program_replica *r = &b->replicas[replica];
        device *d = workspace_of(b, replica)->device;
        if (r->loaded) d->calls->unload(d, &r->on_device);
        r->loaded = false;
    }
}

void bound_program_free(bound_program *b) {
    if (!b->store) return;
    unload(b);
    store_remove_program(b->store, b);
    program_free(&b->code);
    *b = (bound_program){0};
}

void bound_program_plan(const bound_program *b, int replica) {
    workspace *w = workspace_of(b, replica);
    b->replicas[replica].planned = true;
    workspace_need(w, WORK_SCRATCH, b->code.buffer_bytes[AREA_SCRATCH]);
    workspace_need(w, WORK_DEVICE, b->replicas[replica].working_bytes);
    for (int turn = 0; turn < feed_turns(w); turn++) {
        workspace_need(w, WORK_FEED + turn, b->code.buffer_bytes[AREA_FEED]);
        workspace_need(w, WORK_CONTROL + turn, sizeof(step_control));
    }
}

bool bound_program_is_planned(const bound_program *b, int replica) {
    return b->replicas[replica].planned;
}

bool bound_program_has_run(const bound_program *b) {
    for (int replica = 0; replica < store_team(b->store)->replicas; replica++)
        if (b->replicas[replica].has_run) return true;
    return false;
}

keel_status bound_program_fit(bound_program *b, int64_t room, keel_error *error) {
    unload(b);
    return program_fit(&b->code, room, error);
}

static device_buffer *buffer_at(const bound_program *b, binding on, int index) {
    void *const *work = workspace_of(b, on.replica)->buffers;
    switch (index) {
    case AREA_SCRATCH: return work[WORK_SCRATCH];
    case AREA_FEED: return work[WORK_FEED + on.turn];
    case AREA_CONTROL: return work[WORK_CONTROL + on.turn];
    case AREA_TOTALS: return work[WORK_TREE + on.level];
    case AREA_ADDEND: return work[WORK_TREE + on.level + 1];
    default: return store_buffer(b->states[index - AREA_STATE], on.replica);
    }
}

keel_status bound_program_read(const bound_program *b, binding on, address from, void *to,
                               int64_t bytes, keel_error *error) {
    device *d = workspace_of(b, on.replica)->device;
    return d->calls->read(d, buffer_at(b, on, from.buffer), from.offset, to, bytes, error);
}

/* From the last to the first, so that each float lands on halves that have been read. */
static void widen(float *values, int64_t count) {
    for (int64_t i = count; i-- > 0;) {
        uint16_t upper;
        memcpy(&upper, (const char *)values + (size_t)i * sizeof upper, sizeof upper);
        values[i] = float_from_bf16(upper);
    }
}

static keel_status show(const bound_program *b, binding on, address from, view_kind kind,
                        int64_t bytes, watched_piece like, const watcher *watch,
                        keel_error *error) {
    float values[WATCHED_FLOATS];
    int size = element_bytes(kind);
    like.values = values;
    for (like.first = 0; like.first < bytes / size; like.first += like.count) {
        like.count = min_i64(WATCHED_FLOATS, bytes / size - like.first);
        TRY(bound_program_read(b, on, (address){from.buffer, from.offset + like.first * size},
                               values, like.count * size, error));
        if (kind == VIEW_BF16) widen(values, like.count);
        TRY(watch->see(watch->context, &like, error));
    }
    return KEEL_OK;
}

keel_status bound_program_show(const bound_program *b, binding on, address from, int64_t bytes,
                               watched_piece like, const watcher *watch, keel_error *error) {
    return show(b, on, from, VIEW_F32, bytes, like, watch, error);
}

static keel_status show_results(const bound_program *b, binding on, size_t index,
                                const watcher *watch, keel_error *error) {
    const launch *l = &b->code.launches[index];
    const launch_note *note = &b->code.notes[index];
    watched_piece like = {note->origin, b->code.labels[index],
                          .sample_elements =
                              note->sample_bytes / element_bytes(stored_kind(&l->footprint, 0))};
    for (int slot = 0; slot < l->footprint.operand_count; slot++) {
        if ((l->footprint.written >> slot & 1) == 0 || l->operands[slot].buffer == AREA_CONTROL)
            continue;
        int64_t bytes = slot == 0 ? note->result_bytes : l->footprint.bytes[slot];
        TRY(show(b, on, l->operands[slot], stored_kind(&l->footprint, slot), bytes, like, watch,
                 error));
    }
    return KEEL_OK;
}

static keel_status run_profiled(const bound_program *b, const workspace *w, device_job job,
                                keel_error *error) {
    for (; job.first < b->code.launch_count; job.first += job.count) {
        job.count = b->code.launch_count - job.first;
        TRY(profile_launches(w->profile, w->device, &job, b->code.notes[job.first].origin, error));
    }
    return KEEL_OK;
}

keel_status bound_program_run(bound_program *b, binding on, const watcher *watch,
                              keel_error *error) {
    program_replica *r = &b->replicas[on.replica];
    const workspace *w = workspace_of(b, on.replica);
    device *d = w->device;
    if (!r->loaded) {
        r->on_device =
            (device_program){b->code.launches, b->code.labels, b->code.launch_count, NULL};
        TRY(d->calls->load(d, &r->on_device, error));
    }
    r->loaded = r->has_run = true;
    for (size_t i = 0; i < buffer_count(b); i++)
        r->buffers[i] = b->code.buffer_bytes[i] > 0 ? buffer_at(b, on, (int)i) : NULL;
    device_job job = {&r->on_device,          0, b->code.launch_count, r->buffers, buffer_count(b),
                      w->buffers[WORK_DEVICE]};
    if (!watch) return w->profile ? run_profiled(b, w, job, error) : d->calls->run(d, &job, error);
    for (job.count = 1; job.first < b->code.launch_count; job.first++) {
        TRY(d->calls->run(d, &job, error));
        if (!b->code.notes[job.first].repeats) TRY(show_results(b, on, job.first, watch, error));
    }
    return KEEL_OK;
}
