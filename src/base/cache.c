#include "base/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/files.h"

/* An entry is named by its key's hash, and holds the content and then a checksum. */
typedef struct entry {
    char folder[PATH_MAX - 64], path[PATH_MAX - 16];
    uint64_t seed; /* of the checksum, which ties the content to the key */
} entry;

static bool locate(const char *key, entry *e) {
    const char *root = getenv("XDG_CACHE_HOME"), *rest = "keel";
    if (!root || *root != '/') {
        root = getenv("HOME");
        rest = ".cache/keel";
    }
    if (!root || *root != '/') return false;
    int length = snprintf(e->folder, sizeof e->folder, "%s/%s", root, rest);
    XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
    e->seed = hash.low64;
    (void)snprintf(e->path, sizeof e->path, "%s/%016" PRIx64 "%016" PRIx64, e->folder, hash.high64,
                   hash.low64);
    return length < (int)sizeof e->folder;
}

static uint64_t checksum(const entry *e, const strbuf *content) {
    return XXH3_64bits_withSeed(content->data, content->length, e->seed);
}

static bool remove_checksum(const entry *e, strbuf *content) {
    uint64_t stored;
    if (content->failed || content->length < sizeof stored) return false;
    content->length -= sizeof stored;
    memcpy(&stored, content->data + content->length, sizeof stored);
    content->data[content->length] = '\0';
    return stored == checksum(e, content);
}

bool cache_read(const char *key, strbuf *content) {
    entry e;
    strbuf_free(content);
    FILE *file = locate(key, &e) ? fopen(e.path, "rbe") : NULL;
    if (!file) return false;
    char piece[16384];
    for (size_t count; (count = fread(piece, 1, sizeof piece, file)) > 0;)
        strbuf_append(content, piece, count);
    (void)fclose(file);
    if (remove_checksum(&e, content)) return true;
    strbuf_free(content);
    return false;
}

/* Each writer has a file of its own until the rename. The checksum makes a sync needless. */
void cache_write(const char *key, const strbuf *content) {
    entry e;
    if (!locate(key, &e) || folder_make(e.folder, NULL, NULL) != KEEL_OK) return;
    char partial[PATH_MAX];
    (void)snprintf(partial, sizeof partial, "%s.XXXXXX", e.path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0) return;
    uint64_t sum = checksum(&e, content);
    bool written = write(file, content->data, content->length) == (ssize_t)content->length &&
                   write(file, &sum, sizeof sum) == (ssize_t)sizeof sum;
    if (close(file) != 0 || !written || rename(partial, e.path) != 0) (void)unlink(partial);
}
