#include "data/dictionary.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

const char *dictionary_key(const char *text) {
    if (text[0] == 'T' && strcasecmp(text, "true") == 0) return "true";
    if (text[0] == 'F' && strcasecmp(text, "false") == 0) return "false";
    return text;
}

static uint64_t hash_of(const char *text) {
    const char *key = dictionary_key(text);
    return XXH3_64bits(key, strlen(key));
}

const char *dictionary_text(const dictionary *d, uint32_t entry) {
    return d->texts.data + d->starts[entry];
}

/* The slot that holds the text, or the empty one where it belongs. At most half are in use. */
static uint32_t *slot_for(const dictionary *d, const char *text) {
    size_t mask = 2 * (size_t)d->capacity - 1;
    const char *key = dictionary_key(text);
    for (size_t at = hash_of(key);; at++) {
        uint32_t *slot = &d->slots[at & mask];
        if (*slot == NO_ENTRY || strcmp(dictionary_key(dictionary_text(d, *slot)), key) == 0)
            return slot;
    }
}

static bool grow(dictionary *d) {
    size_t capacity = d->capacity > 0 ? 2 * (size_t)d->capacity : 4;
    size_t *starts = capacity < NO_ENTRY ? realloc(d->starts, capacity * sizeof *starts) : NULL;
    if (!starts) return false;
    d->starts = starts;
    uint32_t *slots = realloc(d->slots, 2 * capacity * sizeof *slots);
    if (!slots) return false;
    d->slots = memset(slots, 0xFF, 2 * capacity * sizeof *slots);
    d->capacity = (uint32_t)capacity;
    for (uint32_t i = 0; i < d->count; i++) *slot_for(d, dictionary_text(d, i)) = i;
    return true;
}

uint32_t dictionary_find(const dictionary *d, const char *text) {
    return d->count > 0 ? *slot_for(d, text) : NO_ENTRY;
}

uint32_t dictionary_add(dictionary *d, const char *text) {
    uint32_t entry = dictionary_find(d, text);
    if (entry != NO_ENTRY || d->failed) return entry;
    size_t start = d->texts.length;
    strbuf_append(&d->texts, text, strlen(text) + 1);
    d->failed = d->texts.failed || (d->count == d->capacity && !grow(d));
    if (d->failed) return NO_ENTRY;
    d->starts[d->count] = start;
    *slot_for(d, text) = d->count;
    return d->count++;
}

size_t dictionary_bytes(const dictionary *d) {
    return d->texts.capacity + d->capacity * (sizeof *d->starts + 2 * sizeof *d->slots);
}

void dictionary_free(dictionary *d) {
    strbuf_free(&d->texts);
    free(d->starts);
    free(d->slots);
    *d = (dictionary){0};
}
