#include "run/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/arena.h"
#include "base/machine.h"
#include "device/choice.h"
#include "graph/shape.h"

/* Layouts are converted in pieces this long, so that no tensor needs a second copy. */
enum { PIECE = 2048 };

typedef struct entry {
    state_spec spec; /* first, so that a spec of the store's leads back to its entry */
    device_buffer *buffer;
} entry;

struct keel_store {
    arena memory;
    LIST(entry *) entries; /* in name order */
    int64_t unallocated_bytes;
    workspace work;
    uint64_t seed, budget;
    int64_t steps;
    bool unsound;
};

keel_status store_create(keel_store_options options, keel_store **store, keel_error *error) {
    keel_store *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    made->seed = options.seed;
    made->budget = options.memory;
    device_set set;
    keel_status status = devices_open(
        &(device_request){.names = options.device, .threads = options.threads}, &set, error);
    made->work.device = set.at[0];
    if (status == KEEL_OK)
        *store = made;
    else
        free(made);
    return status;
}

void store_destroy(keel_store *store) {
    if (!store) return;
    device *d = store->work.device;
    for (size_t i = 0; i < store->entries.count; i++)
        if (store->entries.items[i]->buffer) d->calls->release(d, store->entries.items[i]->buffer);
    workspace_free(&store->work);
    d->calls->close(d);
    arena_free(&store->memory);
    free(store);
}

const char *store_device_text(const keel_store *store) {
    return store->work.device->description.text;
}

workspace *store_workspace(keel_store *store) {
    return &store->work;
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

device_buffer *store_buffer(const state_spec *spec) {
    return ((const entry *)spec)->buffer;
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
    if (!added || !name || !LIST_PUSH(&store->memory, &store->entries, added))
        return fail_memory(error);
    entry **entries = store->entries.items;
    memmove(entries + at + 1, entries + at, (store->entries.count - 1 - at) * sizeof(entry *));
    entries[at] = added;
    added->spec = *spec;
    added->spec.name = name;
    store->unallocated_bytes += state_bytes(spec);
    return KEEL_OK;
}

/* ---- Contents ---- */

/* From `values`, or with NULL from the initialiser. */
static keel_status upload(keel_store *store, const state_spec *spec, const float *values,
                          keel_error *error) {
    device *d = store->work.device;
    for (int64_t first = 0, total = shape_elements(spec->shape); first < total; first += PIECE) {
        int64_t count = min_i64(PIECE, total - first);
        int32_t indices[PIECE];
        float piece[PIECE];
        state_file_indices(spec, first, count, indices);
        if (!values) state_initial_values(spec, store->seed, indices, count, piece);
        for (int64_t i = 0; values && i < count; i++) piece[i] = values[indices[i]];
        TRY(d->calls->write(d, store_buffer(spec), first * 4, piece, count * 4, error));
    }
    return KEEL_OK;
}

static keel_status allocate_entry(keel_store *store, entry *e, keel_error *error) {
    device *d = store->work.device;
    int64_t bytes = state_bytes(&e->spec);
    TRY(d->calls->allocate(d, bytes, &e->buffer, error));
    store->unallocated_bytes -= bytes;
    return upload(store, &e->spec, NULL, error);
}

static keel_status check_room(keel_store *store, int64_t more, keel_error *error) {
    uint64_t total = store_memory(store).total;
    if (store->budget > 0 && total > store->budget)
        return fail(error, KEEL_EMEMORY,
                    "this needs %s (%" PRIu64
                    " bytes) and the budget is %s; a smaller group needs less",
                    show_bytes(total).text, total, show_bytes(store->budget).text);
    /* Linux would grant it, and kill the process when it is touched. */
    uint64_t available = machine_free_memory();
    if ((uint64_t)more > available)
        return fail(error, KEEL_EMEMORY,
                    "this needs %s more and the machine has %s free; a smaller group needs less",
                    show_bytes((uint64_t)more).text, show_bytes(available).text);
    return KEEL_OK;
}

keel_status store_reserve(keel_store *store, keel_error *error) {
    int64_t more = store->unallocated_bytes + workspace_shortfall(&store->work);
    if (more == 0) return KEEL_OK;
    keel_status status = check_room(store, more, error);
    for (size_t i = 0; i < store->entries.count && status == KEEL_OK; i++)
        if (!store->entries.items[i]->buffer)
            status = allocate_entry(store, store->entries.items[i], error);
    if (status == KEEL_OK) return workspace_grow(&store->work, error);
    /* So that a smaller batch can still run. */
    workspace_drop_plans(&store->work);
    return status;
}

keel_status store_read(keel_store *store, const state_spec *spec, float *values,
                       keel_error *error) {
    TRY(store_reserve(store, error));
    device *d = store->work.device;
    for (int64_t first = 0, total = shape_elements(spec->shape); first < total; first += PIECE) {
        int64_t count = min_i64(PIECE, total - first);
        int32_t indices[PIECE];
        float piece[PIECE];
        state_file_indices(spec, first, count, indices);
        TRY(d->calls->read(d, store_buffer(spec), first * 4, piece, count * 4, error));
        for (int64_t i = 0; i < count; i++) values[indices[i]] = piece[i];
    }
    return KEEL_OK;
}

keel_status store_write(keel_store *store, const state_spec *spec, const float *values,
                        keel_error *error) {
    TRY(store_reserve(store, error));
    return upload(store, spec, values, error);
}

keel_status store_reset(keel_store *store, const state_spec *spec, keel_error *error) {
    return store_write(store, spec, NULL, error);
}

static keel_status hash_tensor(keel_store *store, const state_spec *spec, uint64_t *hash,
                               keel_error *error) {
    size_t bytes = (size_t)state_bytes(spec);
    float *values = calloc(bytes, 1);
    keel_status status = values ? store_read(store, spec, values, error) : fail_memory(error);
    if (status == KEEL_OK) {
        /* Processors differ in which NaN they make. */
        for (size_t i = 0; i < bytes / sizeof *values; i++)
            if (isnan(values[i])) values[i] = NAN;
        *hash = XXH64(values, bytes, XXH64(spec->name, strlen(spec->name), *hash));
    }
    free(values);
    return status;
}

keel_status store_fingerprint(keel_store *store, uint64_t *fingerprint, keel_error *error) {
    uint64_t hash = 0;
    for (size_t i = 0; i < store->entries.count; i++)
        TRY(hash_tensor(store, store_at(store, i), &hash, error));
    *fingerprint = hash;
    return KEEL_OK;
}

/* ---- Progress ---- */

int64_t store_steps(const keel_store *store) {
    return store->steps;
}

void store_restart_at(keel_store *store, int64_t steps) {
    store->steps = steps;
    store->unsound = false;
}

void store_note_update(keel_store *store, bool finite) {
    if (finite)
        store->steps++;
    else
        store->unsound = true;
}

keel_status store_check_sound(const keel_store *store, keel_error *error) {
    if (!store->unsound) return KEEL_OK;
    return fail(error, KEEL_ENONFINITE,
                "step %" PRId64
                " left a NaN or an infinity in the store; load saved weights to go on",
                store->steps + 1);
}

engine_memory store_memory(const keel_store *store) {
    const int64_t *planned = store->work.planned;
    engine_memory m = {
        .activations = (uint64_t)planned[WORK_SCRATCH],
        .feeds = (uint64_t)(planned[WORK_STAGING] + planned[WORK_FEED] + planned[WORK_CONTROL]),
        .kernels = (uint64_t)(planned[WORK_DEVICE] + store->work.program_bytes),
    };
    for (int level = 0; level < MAX_TREE_DEPTH; level++)
        m.gradients += (uint64_t)planned[WORK_TREE + level];
    for (size_t i = 0; i < store->entries.count; i++) {
        const state_spec *spec = store_at(store, i);
        *(spec->role == STATE_SLOT ? &m.slots : &m.weights) += (uint64_t)state_bytes(spec);
    }
    m.total = m.weights + m.slots + m.gradients + m.activations + m.feeds + m.kernels;
    return m;
}
