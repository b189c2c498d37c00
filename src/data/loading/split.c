#include "data/loading/split.h"

#include <stdlib.h>

/* A class; in regression, all samples. */
typedef struct stratum {
    int64_t size, wanted, held;
} stratum;

typedef struct splitter {
    const sample_rows *rows;
    stratum *strata;
    uint64_t *keys; /* a hash in the high half, and the sample's index in the low one */
    bool *is_held;
} splitter;

static stratum *stratum_of(const splitter *s, uint32_t sample) {
    bool classify = s->rows->schema->task == DATA_TASK_CLASSIFY;
    return &s->strata[classify ? s->rows->targets[sample].class_index : 0];
}

/* Rounds the running total, so that many small classes still add up to the share. */
static void set_quotas(const splitter *s, size_t strata, double share) {
    for (uint32_t i = 0; i < s->rows->count; i++) stratum_of(s, i)->size++;
    int64_t seen = 0, wanted = 0;
    FOR_EACH (stratum, c, s->strata, strata) {
        seen += c->size;
        int64_t due = max_i64(1, (int64_t)(share * (double)seen + 0.5));
        c->wanted = max_i64(0, min_i64(due - wanted, c->size - 1));
        wanted += c->wanted;
    }
}

/* Holds out a group of equal samples if that brings its classes nearer to their quotas. */
static void consider_group(const splitter *s, const uint64_t *keys, size_t count) {
    int64_t gain = 0;
    bool empties_class = false;
    for (size_t i = 0; i < count; i++) {
        stratum *c = stratum_of(s, (uint32_t)keys[i]);
        gain += ++c->held <= c->wanted ? 1 : -1;
        empties_class |= c->held == c->size;
    }
    for (size_t i = 0; i < count; i++) {
        if (gain > 0 && !empties_class)
            s->is_held[(uint32_t)keys[i]] = true;
        else
            stratum_of(s, (uint32_t)keys[i])->held--;
    }
}

static int compare_keys(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void choose(const splitter *s) {
    size_t count = s->rows->count;
    for (size_t i = 0; i < count; i++) s->keys[i] = sample_likeness(s->rows, i) << 32 | i;
    qsort(s->keys, count, sizeof *s->keys, compare_keys);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && s->keys[end] >> 32 == s->keys[start] >> 32) end++;
        consider_group(s, s->keys + start, end - start);
    }
}

keel_status split_samples(const sample_rows *rows, double share, uint32_t *members,
                          size_t *held_count, keel_error *error) {
    arena scratch = {0};
    size_t strata = (size_t)max_i64(1, (int64_t)rows->schema->class_count);
    splitter s = {rows, ARENA_NEW(&scratch, stratum, strata),
                  ARENA_NEW(&scratch, uint64_t, rows->count),
                  ARENA_NEW(&scratch, bool, rows->count)};
    bool has_room = s.strata && s.keys && s.is_held;
    if (has_room) {
        set_quotas(&s, strata, share);
        choose(&s);
        size_t placed = 0;
        for (uint32_t i = 0; i < rows->count; i++)
            if (!s.is_held[i]) members[placed++] = i;
        *held_count = rows->count - placed;
        for (uint32_t i = 0; i < rows->count; i++)
            if (s.is_held[i]) members[placed++] = i;
    }
    arena_free(&scratch);
    return has_room ? KEEL_OK : fail_memory(error);
}

keel_status count_shared_samples(const sample_set *train, const sample_set *val, size_t *count,
                                 uint32_t *first, keel_error *error) {
    uint64_t *keys = calloc(train->count, sizeof *keys);
    if (!keys) return fail_memory(error);
    for (size_t i = 0; i < train->count; i++)
        keys[i] = sample_likeness(train->rows, train->members[i]);
    qsort(keys, train->count, sizeof *keys, compare_keys);
    *count = 0;
    for (uint32_t i = 0; i < val->count; i++) {
        uint64_t key = sample_likeness(val->rows, val->members[i]);
        if (bsearch(&key, keys, train->count, sizeof *keys, compare_keys) && ++*count == 1)
            *first = i;
    }
    free(keys);
    return KEEL_OK;
}
