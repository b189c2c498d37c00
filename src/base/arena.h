/* Memory that is freed all at once. Start from {0}. A failed allocation returns NULL and sets
 * `failed` for good, so code that only stores the results can check once, at the end. */
#ifndef KEEL_BASE_ARENA_H
#define KEEL_BASE_ARENA_H

#include "base/common.h"

typedef struct arena {
    struct arena_block *blocks;
    size_t bytes; /* taken from the system */
    bool failed;
} arena;

/* Zeroed, and aligned for any scalar. */
void *arena_array(arena *a, size_t count, size_t size);
#define ARENA_NEW(a, type, count) ((type *)arena_array(a, count, sizeof(type)))

void *arena_copy(arena *a, const void *data, size_t bytes);
char *arena_text(arena *a, const char *text);
char *arena_format(arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_free(arena *a);

/* A growing array in an arena: `LIST(node *) nodes = {0};`. Growth moves the items, and the old
 * copies stay until the arena goes, so this is for small things. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, capacity;                                                                    \
    }

/* Appends a value, and is false when memory runs out. */
#define LIST_PUSH(a, list, ...)                                                                    \
    (arena_grow(a, &(list)->items, (list)->count, &(list)->capacity,                               \
                sizeof(__typeof__(*(list)->items)))                                                \
         ? ((list)->items[(list)->count++] = (__VA_ARGS__), true)                                  \
         : false)

/* Makes room for one more item in the array that `items` points to. */
bool arena_grow(arena *a, void *items, size_t count, size_t *capacity, size_t size);

#endif
