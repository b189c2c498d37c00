#include "base/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

bool has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path), size = strlen(suffix);
    return length > size && strcasecmp(path + length - size, suffix) == 0;
}

/* The length of the folder part, with its slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

char *path_folder(arena *a, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? arena_format(a, "%.*s", (int)max_i64(slash - path, 1), path)
                 : arena_text(a, ".");
}

char *path_beside(arena *a, const char *holder, const char *path) {
    return arena_format(a, "%.*s%s", path[0] == '/' ? 0 : folder_length(holder), holder, path);
}

char *path_as_meant(arena *a, const char *path, const char *holder) {
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0) return path_join(a, home, path + 2);
    if (!holder || path[0] == '/') return arena_text(a, path);
    char *beside = path_beside(a, holder, path);
    if (beside && path_kind_of(beside) == PATH_MISSING && path_kind_of(path) != PATH_MISSING)
        return arena_text(a, path);
    return beside;
}

char *path_absolute(arena *a, const char *path) {
    if (path[0] == '/') return arena_text(a, path);
    int length = folder_length(path);
    const char *folder = arena_format(a, "%.*s.", length, path);
    if (!folder) return NULL;
    char place[PATH_MAX];
    if (realpath(folder, place)) return path_join(a, place, path + length);
    return getcwd(place, sizeof place) ? path_join(a, place, path) : arena_text(a, path);
}

void append_shell_path(strbuf *s, const char *path) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
    if (*path == '-') strbuf_format(s, "./");
    if (path[strspn(path, plain)] == '\0') {
        strbuf_format(s, "%s", path);
        return;
    }
    /* Only within $'' does a shell read the escapes of a path that is not UTF-8. */
    bool escaped = !text_is_utf8(path, strlen(path));
    strbuf_format(s, "%s'", escaped ? "$" : "");
    while (*path) {
        if (escaped && (*path == '\'' || *path == '\\')) strbuf_format(s, "\\");
        bool ends_quote = !escaped && *path == '\'';
        strbuf_format(s, ends_quote ? "'\\%s'" : "%s", text_take_character(&path).text);
    }
    strbuf_format(s, "'");
}
