/* Things by name. Start from {0}; the table is in the arena, and the names are not copied. */
#ifndef KEEL_FLUID_NAMES_H
#define KEEL_FLUID_NAMES_H

#include "base/arena.h"

typedef struct name_table {
    struct name_entry *entries;
    size_t count, capacity;
} name_table;

/* NULL if there is none. */
void *names_find(const name_table *t, const char *name);
/* Replaces what had that name. False when memory runs out. */
bool names_put(arena *a, name_table *t, const char *name, void *thing);

#endif
