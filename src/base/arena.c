#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation gets a block of its own, so that overruns show. */
#if defined(__SANITIZE_ADDRESS__)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 16384 };
#endif

typedef struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) char data[];
} arena_block;

static arena_block *add_block(arena *a, size_t bytes) {
    bool shared = bytes <= BLOCK_BYTES / 4;
    size_t size = shared ? BLOCK_BYTES : bytes;
    arena_block *block = calloc(1, sizeof *block + size);
    if (!block) return NULL;
    block->size = size;
    a->bytes += sizeof *block + size;
    /* A large allocation goes behind the first block, which still has room for small ones. */
    arena_block **place = shared || !a->blocks ? &a->blocks : &a->blocks->next;
    block->next = *place;
    *place = block;
    return block;
}

void *arena_array(arena *a, size_t count, size_t size) {
    arena_block *block = NULL;
    size_t bytes = count * size;
    if (size == 0 || count <= SIZE_MAX / 2 / size) {
        block = a->blocks;
        if (!block || block->used + bytes > block->size) block = add_block(a, bytes);
    }
    if (!block) {
        a->failed = true;
        return NULL;
    }
    void *memory = block->data + block->used;
    block->used += (size_t)round_up((int64_t)bytes, alignof(max_align_t));
    return memory;
}

void *arena_copy(arena *a, const void *data, size_t bytes) {
    void *copy = arena_array(a, bytes, 1);
    if (copy && bytes > 0) memcpy(copy, data, bytes);
    return copy;
}

char *arena_text(arena *a, const char *text) {
    return arena_copy(a, text, strlen(text) + 1);
}

char *arena_format(arena *a, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = arena_array(a, length < 0 ? SIZE_MAX : (size_t)length + 1, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(arena *a) {
    for (arena_block *block = a->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *a = (arena){0};
}

bool arena_grow(arena *a, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) return true;
    size_t larger = count < 8 ? 8 : 2 * count;
    void *old, *moved = arena_array(a, larger, size);
    if (!moved) return false;
    memcpy(&old, items, sizeof old);
    if (count > 0) memcpy(moved, old, count * size);
    memcpy(items, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
