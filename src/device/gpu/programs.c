/* Loading works out each launch's kernel and parameters. Running only fills in the buffers and
 * enqueues, or replays what the driver recorded when it last had those buffers. */
#include <stdlib.h>
#include <string.h>

#include "device/gpu/specialise.h"
#include "device/gpu/state.h"

/* A program meets a set of buffers for each feed buffer and each level of the gradient tree. */
enum { MAX_RECORDINGS = 32 };

typedef struct recorded_job {
    gpu_recording *recording; /* NULL if the place is free */
    size_t first, count, buffer_count;
    device_buffer **buffers;
} recorded_job;

typedef struct loaded_program {
    struct loaded_program *next;
    specialised *specialised;
    gpu_launch *launches;
    recorded_job recorded[MAX_RECORDINGS];
    size_t evictions;
} loaded_program;

/* ---- Loading ---- */

static void discard(gpu *g, recorded_job *r) {
    if (r->recording) g->driver->discard(g->context, r->recording);
    free(r->buffers);
    *r = (recorded_job){0};
}

static void free_program(gpu *g, loaded_program *p) {
    for (size_t i = 0; i < MAX_RECORDINGS; i++) discard(g, &p->recorded[i]);
    free(p->specialised);
    free(p->launches);
    free(p);
}

static keel_status load_launch(gpu *g, const launch *l, strbuf *text, specialised *s,
                               gpu_launch *to, keel_error *error) {
    strbuf_clear(text);
    specialise(l, text, s);
    *to = (gpu_launch){.groups = s->groups,
                       .threads = GROUP_THREADS,
                       .parameters = &s->parameters,
                       .parameter_bytes = s->parameter_bytes};
    if (text->failed) return fail_memory(error);
    return kernels_find(g, strbuf_text(text), &to->kernel, error);
}

static keel_status load_launches(gpu *g, const device_program *program, loaded_program *p,
                                 keel_error *error) {
    strbuf text = {0};
    keel_status status = KEEL_OK;
    for (size_t i = 0; status == KEEL_OK && i < program->count; i++) {
        const launch *l = &program->launches[i];
        status = load_launch(g, l, &text, &p->specialised[i], &p->launches[i], error);
        if (status != KEEL_OK)
            error_prepend(error, "%s: %s: building the kernel %s: ", g->base.name.text,
                          program->labels[i], kernel_name(l->kernel));
    }
    strbuf_free(&text);
    return status;
}

keel_status gpu_load(device *d, device_program *program, keel_error *error) {
    gpu *g = (gpu *)d;
    program->loaded = NULL;
    TRY(timeline_check(g, error));
    loaded_program *p = calloc(1, sizeof *p);
    if (!p) return fail_memory(error);
    p->specialised = calloc(program->count + 1, sizeof *p->specialised);
    p->launches = calloc(program->count + 1, sizeof *p->launches);
    keel_status status =
        p->specialised && p->launches ? load_launches(g, program, p, error) : fail_memory(error);
    if (status != KEEL_OK) {
        free_program(g, p);
        return status;
    }
    p->next = g->programs;
    program->loaded = g->programs = p;
    return KEEL_OK;
}

void gpu_unload(device *d, device_program *program) {
    gpu *g = (gpu *)d;
    loaded_program *p = program->loaded, **link = &g->programs;
    if (!p) return;
    (void)timeline_drain(g, NULL);
    while (*link != p) link = &(*link)->next;
    *link = p->next;
    free_program(g, p);
    program->loaded = NULL;
}

/* ---- Recordings ---- */

void programs_forget(gpu *g, const device_buffer *buffer) {
    for (loaded_program *p = g->programs; p; p = p->next)
        FOR_EACH (recorded_job, r, p->recorded, MAX_RECORDINGS)
            for (size_t i = 0; i < r->buffer_count; i++)
                if (r->buffers[i] == buffer) discard(g, r);
}

static size_t table_bytes(const device_job *job) {
    return job->buffer_count * sizeof(device_buffer *);
}

static recorded_job *find_recording(loaded_program *p, const device_job *job) {
    FOR_EACH (recorded_job, r, p->recorded, MAX_RECORDINGS)
        if (r->recording && r->first == job->first && r->count == job->count &&
            r->buffer_count == job->buffer_count &&
            memcmp(r->buffers, job->buffers, table_bytes(job)) == 0)
            return r;
    return NULL;
}

static keel_status free_place(gpu *g, loaded_program *p, recorded_job **r) {
    for (*r = p->recorded; *r < p->recorded + MAX_RECORDINGS; ++*r)
        if (!(*r)->recording) return KEEL_OK;
    *r = &p->recorded[p->evictions++ % MAX_RECORDINGS];
    TRY(timeline_await_run(g, g->time.queued - 1));
    discard(g, *r);
    return KEEL_OK;
}

static keel_status record(gpu *g, loaded_program *p, const device_job *job, recorded_job **place) {
    TRY(free_place(g, p, place));
    recorded_job r = {NULL, job->first, job->count, job->buffer_count, malloc(table_bytes(job))};
    if (!r.buffers) return fail_memory(&g->time.fault);
    memcpy(r.buffers, job->buffers, table_bytes(job));
    keel_status status = g->driver->record(g->context, p->launches + job->first, job->count,
                                           &r.recording, &g->time.fault);
    if (status == KEEL_OK)
        **place = r;
    else
        free(r.buffers);
    return status;
}

static keel_status replay(gpu *g, loaded_program *p, const device_job *job) {
    recorded_job *r = find_recording(p, job);
    if (!r) TRY(record(g, p, job, &r));
    return g->driver->replay(g->context, r->recording, &g->time.fault);
}

/* ---- Running ---- */

/* Gives a launch its buffers, and holds it back until what was written to them has arrived. */
static keel_status bind(gpu *g, const launch *l, device_buffer *const *buffers, gpu_launch *to) {
    for (int slot = 0; slot < l->footprint.operand_count; slot++) {
        gpu_buffer *b = (gpu_buffer *)buffers[l->operands[slot].buffer];
        to->buffers[slot] = b->memory;
        b->last_run = g->time.queued;
        if (b->is_arriving)
            TRY(g->driver->hold(g->context, QUEUE_COMPUTE, b->written, &g->time.fault));
        b->is_arriving = false;
    }
    return KEEL_OK;
}

static keel_status launch_one(gpu *g, const gpu_launch *l) {
    TRY(g->driver->launch(g->context, l, &g->time.fault));
    return g->time.waits_after_each ? timeline_await_queue(g, QUEUE_COMPUTE) : KEEL_OK;
}

/* Sets `at` to the launch that a failure concerns. */
static keel_status enqueue(gpu *g, const device_job *job, size_t *at) {
    loaded_program *p = job->program->loaded;
    size_t end = job->first + job->count;
    for (*at = job->first; *at < end; ++*at)
        TRY(bind(g, &job->program->launches[*at], job->buffers, &p->launches[*at]));
    *at = job->first;
    if (g->driver->record && job->count > 1 && !g->time.waits_after_each) return replay(g, p, job);
    for (; *at < end; ++*at) TRY(launch_one(g, &p->launches[*at]));
    return KEEL_OK;
}

keel_status gpu_run(device *d, const device_job *job, keel_error *error) {
    gpu *g = (gpu *)d;
    TRY(timeline_check(g, error));
    if (job->count == 0) return KEEL_OK;
    const char *const *labels = job->program->labels;
    size_t at, last = job->first + job->count - 1;
    keel_status status = timeline_begin_run(g, labels[job->first], labels[last]);
    if (status != KEEL_OK) return timeline_fail(g, status, "waiting for earlier work", error);
    status = enqueue(g, job, &at);
    if (status != KEEL_OK) return timeline_fail(g, status, labels[at], error);
    status = timeline_end_run(g);
    return status == KEEL_OK ? KEEL_OK : timeline_fail(g, status, labels[last], error);
}
