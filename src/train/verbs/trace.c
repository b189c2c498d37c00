#include "train/verbs/trace.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { HASHED_AT_ONCE = 1024 };

/* Processors differ in which NaN they make. */
static uint32_t bits_of(float value) {
    uint32_t bits = UINT32_MAX;
    if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint64_t hash_piece(const watched_piece *piece) {
    uint64_t hash = 0;
    for (int64_t first = 0; first < piece->count; first += HASHED_AT_ONCE) {
        uint32_t bits[HASHED_AT_ONCE];
        int64_t count = min_i64(HASHED_AT_ONCE, piece->count - first);
        for (int64_t i = 0; i < count; i++) bits[i] = bits_of(piece->values[first + i]);
        hash = XXH64(bits, (size_t)count * sizeof *bits, hash);
    }
    return hash;
}

static bool is_as_recorded(const trace *t, size_t index, const watched_piece *piece) {
    return index < t->hashes.count && t->hashes.items[index] == hash_piece(piece);
}

static keel_status stop(trace *t, keel_error *error) {
    if (t->memory.failed) return fail_memory(error);
    t->stopped = true;
    return fail(error, KEEL_ESTOPPED, "stopped at a difference");
}

static keel_status record(void *context, const watched_piece *piece, keel_error *error) {
    trace *t = context;
    t->tensors += piece->first == 0;
    return LIST_PUSH(&t->memory, &t->hashes, hash_piece(piece)) ? KEEL_OK : fail_memory(error);
}

static keel_status compare(void *context, const watched_piece *piece, keel_error *error) {
    trace *t = context;
    t->odd = t->next++;
    if (is_as_recorded(t, t->odd, piece)) return KEEL_OK;
    t->odd_values = arena_copy(&t->memory, piece->values, (size_t)piece->count * sizeof(float));
    t->odd_count = piece->count;
    return stop(t, error);
}

static keel_status revisit(void *context, const watched_piece *piece, keel_error *error) {
    trace *t = context;
    if (t->next++ < t->odd) return KEEL_OK;
    int64_t count = is_as_recorded(t, t->odd, piece) ? min_i64(piece->count, t->odd_count) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (bits_of(piece->values[i]) == bits_of(t->odd_values[i])) continue;
        const char *layer = piece->origin.layer;
        t->found = (difference){.label = arena_text(&t->memory, piece->label),
                                .layer = layer ? arena_text(&t->memory, layer) : NULL,
                                .pass = piece->origin.pass,
                                .element = piece->first + i,
                                .values = {piece->values[i], t->odd_values[i]}};
        break;
    }
    return stop(t, error);
}

static watcher begin(trace *t, watcher watch) {
    t->next = 0;
    t->stopped = false;
    return watch;
}

watcher trace_record(trace *t) {
    return begin(t, (watcher){record, t});
}

watcher trace_compare(trace *t) {
    return begin(t, (watcher){compare, t});
}

watcher trace_revisit(trace *t) {
    return begin(t, (watcher){revisit, t});
}

const difference *trace_difference(const trace *t) {
    return t->found.label ? &t->found : NULL;
}

void trace_free(trace *t) {
    arena_free(&t->memory);
}
