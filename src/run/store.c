#include "run/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/machine.h"
#include "graph/shape.h"
#include "run/bound_program.h"
#include "run/fit.h"

/* Layouts are converted in pieces this long, so that no tensor needs a second copy. */
enum { PIECE = 8192 };

typedef struct entry {
    state_spec spec;         /* first, so that a spec of the store's leads back to its entry */
    device_buffer **buffers; /* by replica */
    bool is_allocated, has_value;
} entry;

struct keel_store {
    arena memory;
    LIST(entry *) entries; /* in name order */
    store_contents contents;
    int64_t unallocated_bytes;
    size_t without_value; /* entries */
    team team;
    memory_budget budget;
    uint64_t callers_bytes;
    uint64_t seed;
    int64_t steps;
    bool unsound;
    bool has_new_programs; /* since the budget was last checked */
};

keel_status store_create(keel_store_options options, engine_choice engine, cluster *c,
                         keel_store **store, keel_error *error) {
    keel_store *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    made->seed = options.seed;
    made->budget = (memory_budget){options.memory, options.memory};
    keel_status status = team_open(&made->team, options, engine, c, error);
    if (status == KEEL_OK)
        *store = made;
    else
        store_destroy(made);
    return status;
}

void store_destroy(keel_store *store) {
    if (!store) return;
    for (size_t i = 0; i < store->entries.count; i++)
        for (int replica = 0; replica < store->team.replicas; replica++) {
            device *d = store->team.work[replica].device;
            device_buffer *buffer = store->entries.items[i]->buffers[replica];
            if (buffer) d->calls->release(d, buffer);
        }
    team_close(&store->team);
    arena_free(&store->memory);
    free(store);
}

const char *store_device_text(const keel_store *store) {
    return store->team.description;
}

team *store_team(keel_store *store) {
    return &store->team;
}

uint64_t store_seed(const keel_store *store) {
    return store->seed;
}

/* ---- Names ---- */

size_t store_count(const keel_store *store) {
    return store->entries.count;
}

const state_spec *store_at(const keel_store *store, size_t index) {
    return &store->entries.items[index]->spec;
}

device_buffer *store_buffer(const state_spec *spec, int replica) {
    return ((const entry *)spec)->buffers[replica];
}

/* Where the name is, or would go. */
static size_t position_of(const keel_store *store, const char *name) {
    size_t low = 0, high = store->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(store_at(store, middle)->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const state_spec *store_find(const keel_store *store, const char *name) {
    size_t at = position_of(store, name);
    return at < store->entries.count && strcmp(store_at(store, at)->name, name) == 0
               ? store_at(store, at)
               : NULL;
}

keel_status store_check_fit(const keel_store *store, const state_spec *spec, keel_error *error) {
    const state_spec *held = store_find(store, spec->name);
    if (!held || state_same_kind(held, spec)) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s is %s in the graph, but the store has that name for another tensor, of %s",
                spec->name, show_shape(spec->shape).text, show_shape(held->shape).text);
}

keel_status store_declare(keel_store *store, const state_spec *spec, keel_error *error) {
    if (store_find(store, spec->name)) return KEEL_OK;
    size_t at = position_of(store, spec->name);
    entry *added = ARENA_NEW(&store->memory, entry, 1);
    const char *name = arena_text(&store->memory, spec->name);
    device_buffer **buffers =
        ARENA_NEW(&store->memory, device_buffer *, (size_t)store->team.replicas);
    if (!added || !name || !buffers || !LIST_PUSH(&store->memory, &store->entries, added))
        return fail_memory(error);
    entry **entries = store->entries.items;
    memmove(entries + at + 1, entries + at, (store->entries.count - 1 - at) * sizeof(entry *));
    entries[at] = added;
    *added = (entry){.spec = *spec, .buffers = buffers};
    added->spec.name = name;
    store->unallocated_bytes += state_bytes(spec);
    store->without_value++;
    *(spec->role == STATE_SLOT ? &store->contents.slots : &store->contents.weights) +=
        (uint64_t)state_bytes(spec);
    return KEEL_OK;
}

/* ---- Contents ---- */

/* From `values`, or with NULL from the initialiser. */
static keel_status send_pieces(keel_store *store, const state_spec *spec, const float *values,
                               keel_error *error) {
    for (int64_t first = 0, total = shape_elements(spec->shape); first < total; first += PIECE) {
        int64_t count = min_i64(PIECE, total - first);
        int32_t indices[PIECE];
        float piece[PIECE];
        state_file_indices(spec, first, count, indices);
        if (!values) state_initial_values(spec, store->seed, indices, count, piece);
        for (int64_t i = 0; values && i < count; i++) piece[i] = values[indices[i]];
        for (int replica = 0; replica < store->team.replicas; replica++) {
            device *d = store->team.work[replica].device;
            TRY(d->calls->write(d, store_buffer(spec, replica), first * 4, piece, count * 4,
                                error));
        }
    }
    return KEEL_OK;
}

/* Waits, so that a late fault is put down to the right tensor. */
static keel_status upload(keel_store *store, const state_spec *spec, const float *values,
                          keel_error *error) {
    keel_status status = send_pieces(store, spec, values, error);
    for (int replica = 0; status == KEEL_OK && replica < store->team.replicas; replica++) {
        device *d = store->team.work[replica].device;
        status = d->calls->wait(d, error);
    }
    if (status != KEEL_OK)
        error_append(error, ", while %s %s", values ? "loading" : "initialising", spec->name);
    TRY(status);
    entry *e = store->entries.items[position_of(store, spec->name)];
    store->without_value -= !e->has_value;
    e->has_value = true;
    return KEEL_OK;
}

static keel_status allocate(keel_store *store, entry *e, keel_error *error) {
    int64_t bytes = state_bytes(&e->spec);
    for (int replica = 0; replica < store->team.replicas; replica++) {
        device *d = store->team.work[replica].device;
        device_buffer *buffer = e->buffers[replica];
        keel_status status = buffer ? KEEL_OK : d->calls->allocate(d, bytes, &buffer, error);
        if (status != KEEL_OK) error_append(error, ", while allocating %s", e->spec.name);
        TRY(status);
        e->buffers[replica] = buffer;
    }
    e->is_allocated = true;
    store->unallocated_bytes -= bytes;
    return KEEL_OK;
}

/* What allocate_all() would add: in all, and to the host's memory. */
static int64_t shortfall(const keel_store *store, int64_t *on_host) {
    int64_t bytes = store->unallocated_bytes;
    *on_host = 0;
    for (int replica = 0; replica < store->team.replicas; replica++) {
        const workspace *w = &store->team.work[replica];
        int64_t of_host;
        bytes += workspace_shortfall(w, &of_host);
        *on_host += of_host + (w->device->has_own_memory ? 0 : store->unallocated_bytes);
    }
    return bytes;
}

static keel_status allocate_all(keel_store *store, int64_t more_on_host, keel_error *error) {
    /* Linux would grant more, and kill the process when it is touched. */
    uint64_t held = store_memory(store, ON_HOST).total - (uint64_t)more_on_host;
    memory_limits limits = {store->budget, machine_free_memory() + held};
    TRY(fit_check(store, limits, error));
    TRY(fit_programs(store, limits, store->callers_bytes, error));
    for (size_t i = 0; i < store->entries.count; i++)
        if (!store->entries.items[i]->is_allocated)
            TRY(allocate(store, store->entries.items[i], error));
    for (int replica = 0; replica < store->team.replicas; replica++)
        TRY(workspace_grow(&store->team.work[replica], error));
    store->has_new_programs = false;
    return KEEL_OK;
}

void store_leave_room(keel_store *store, uint64_t bytes) {
    if (bytes > store->callers_bytes) store->callers_bytes = bytes;
}

keel_status store_reserve(keel_store *store, keel_error *error) {
    int64_t more_on_host;
    if (shortfall(store, &more_on_host) == 0 && !store->has_new_programs) return KEEL_OK;
    keel_status status = allocate_all(store, more_on_host, error);
    /* So that a smaller batch can still run. */
    for (int replica = 0; status != KEEL_OK && replica < store->team.replicas; replica++)
        workspace_drop_plans(&store->team.work[replica]);
    return status;
}

keel_status store_initialise(keel_store *store, keel_error *error) {
    TRY(store_reserve(store, error));
    for (size_t i = 0; store->without_value > 0 && i < store->entries.count; i++)
        if (!store->entries.items[i]->has_value)
            TRY(upload(store, store_at(store, i), NULL, error));
    return KEEL_OK;
}

keel_status store_read_replica(keel_store *store, const state_spec *spec, int replica,
                               float *values, keel_error *error) {
    TRY(store_initialise(store, error));
    device *d = store->team.work[replica].device;
    for (int64_t first = 0, total = shape_elements(spec->shape); first < total; first += PIECE) {
        int64_t count = min_i64(PIECE, total - first);
        int32_t indices[PIECE];
        float piece[PIECE];
        state_file_indices(spec, first, count, indices);
        keel_status status =
            d->calls->read(d, store_buffer(spec, replica), first * 4, piece, count * 4, error);
        if (status != KEEL_OK) error_append(error, ", while reading %s", spec->name);
        TRY(status);
        for (int64_t i = 0; i < count; i++) values[indices[i]] = piece[i];
    }
    return KEEL_OK;
}

keel_status store_read(keel_store *store, const state_spec *spec, float *values,
                       keel_error *error) {
    return store_read_replica(store, spec, 0, values, error);
}

keel_status store_write(keel_store *store, const state_spec *spec, const float *values,
                        keel_error *error) {
    TRY(store_reserve(store, error));
    return upload(store, spec, values, error);
}

keel_status store_reset(keel_store *store, const state_spec *spec, keel_error *error) {
    return store_write(store, spec, NULL, error);
}

/* ---- Progress ---- */

int64_t store_steps(const keel_store *store) {
    return store->steps;
}

void store_restart_at(keel_store *store, int64_t steps) {
    store->steps = steps;
    store->unsound = false;
}

void store_note_update(keel_store *store, bool whole) {
    if (whole)
        store->steps++;
    else
        store->unsound = true;
}

keel_status store_check_sound(const keel_store *store, keel_error *error) {
    if (!store->unsound) return KEEL_OK;
    return fail(error, KEEL_ENONFINITE,
                "step %" PRId64
                " failed while it was updating the store; load saved weights to go on",
                store->steps + 1);
}

/* ---- Memory ---- */

void store_add_program(keel_store *store, bound_program *b) {
    store_contents *c = &store->contents;
    b->next = c->programs;
    c->programs = b;
    c->code += b->code.memory.bytes;
    c->compiling = (uint64_t)max_i64((int64_t)c->compiling, (int64_t)b->code.compiling_bytes);
    store->has_new_programs = true;
}

void store_remove_program(keel_store *store, bound_program *b) {
    bound_program **link = &store->contents.programs;
    while (*link != b) link = &(*link)->next;
    *link = b->next;
    store->contents.code -= b->code.memory.bytes;
}

void store_note_graphs(keel_store *store, int64_t more_bytes) {
    store->contents.code += (uint64_t)more_bytes;
}

const store_contents *store_contents_of(const keel_store *store) {
    return &store->contents;
}

engine_memory store_memory(const keel_store *store, int where) {
    return memory_at(&store->team, &store->contents, where);
}
