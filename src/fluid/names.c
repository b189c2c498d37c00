#include "fluid/names.h"

#include <string.h>
#include <xxhash.h>

typedef struct name_entry {
    const char *name;
    void *thing;
} name_entry;

/* Where the name is, or would go. */
static name_entry *entry_for(const name_table *t, const char *name) {
    size_t at = XXH3_64bits(name, strlen(name)) % t->capacity;
    while (t->entries[at].name && strcmp(t->entries[at].name, name) != 0)
        at = (at + 1) % t->capacity;
    return &t->entries[at];
}

void *names_find(const name_table *t, const char *name) {
    return t->capacity > 0 ? entry_for(t, name)->thing : NULL;
}

static bool grow(arena *a, name_table *t) {
    name_table larger = {.count = t->count, .capacity = 2 * t->capacity + 16};
    larger.entries = ARENA_NEW(a, name_entry, larger.capacity);
    if (!larger.entries) return false;
    for (size_t i = 0; i < t->capacity; i++)
        if (t->entries[i].name) *entry_for(&larger, t->entries[i].name) = t->entries[i];
    *t = larger;
    return true;
}

bool names_put(arena *a, name_table *t, const char *name, void *thing) {
    if (!name || (2 * t->count >= t->capacity && !grow(a, t))) return false;
    name_entry *e = entry_for(t, name);
    t->count += !e->name;
    *e = (name_entry){name, thing};
    return true;
}
