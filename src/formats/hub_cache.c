#include "formats/hub_cache.h"

#include <string.h>
#include <strings.h>

#include "base/file_control.h"
#include "base/files.h"
#include "base/machine.h"
#include "base/paths.h"
#include "base/text.h"

enum { LONGEST_WORD = 96, LONGEST_REF = 256 };

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The end of the owner's or the repository's name that starts a text, or NULL. */
static const char *skip_word(const char *text) {
    size_t length = strspn(text, ALPHANUMERIC "_-.");
    return length > 0 && length <= LONGEST_WORD && !strchr("-.", text[0]) ? text + length : NULL;
}

bool hub_is_repository_name(const char *name) {
    const char *slash = skip_word(name);
    const char *end = slash && *slash == '/' ? skip_word(slash + 1) : NULL;
    return end && *end == '\0' && !strstr(name, "--") && !strstr(name, "..");
}

bool hub_is_offline(void) {
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = machine_variable("HF_HUB_OFFLINE");
    if (!value || !*value) value = machine_variable("TRANSFORMERS_OFFLINE");
    for (size_t i = 0; value && i < COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0) return true;
    return false;
}

keel_status hub_cache_folder(arena *a, const char *repository, const char **folder,
                             keel_error *error) {
    /* In the order in which the client looks. */
    static const struct {
        const char *variable, *below;
    } places[] = {
        {"HF_HUB_CACHE", ""},
        {"HUGGINGFACE_HUB_CACHE", ""},
        {"HF_HOME", "/hub"},
        {"XDG_CACHE_HOME", "/huggingface/hub"},
        {"HOME", "/.cache/huggingface/hub"},
    };
    int owner = (int)strcspn(repository, "/");
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *root = machine_variable(places[i].variable);
        if (!root || !*root) continue;
        const char *path = arena_format(a, "%s%s/models--%.*s--%s", root, places[i].below, owner,
                                        repository, repository + owner + 1);
        *folder = path ? path_as_meant(a, path, NULL) : NULL;
        return *folder ? KEEL_OK : fail_memory(error);
    }
    return fail(error, KEEL_EINPUT,
                "there is no home folder for the Hugging Face cache: set HF_HOME");
}

const char *hub_cached_file(arena *a, const char *folder, const char *name) {
    const char *ref = path_join(a, folder, "refs/main");
    char *commit = NULL;
    if (!ref || text_read_file(a, ref, LONGEST_REF, &commit, NULL) != KEEL_OK) return NULL;
    int length = (int)strspn(commit, ALPHANUMERIC);
    const char *path = arena_format(a, "%s/snapshots/%.*s/%s", folder, length, commit, name);
    return path && path_kind_of(path) == PATH_FILE ? path : NULL;
}

/* 0 for a file that is gone, as a download is once it gets its final name. */
static int64_t size_of(const char *path) {
    FILE *file = NULL;
    int64_t size = 0;
    if (!path || file_open(path, &file, NULL) != KEEL_OK) return 0;
    if (file_measure(file, path, &size, NULL) != KEEL_OK) size = 0;
    (void)fclose(file);
    return size;
}

int64_t hub_cached_bytes(const char *folder) {
    arena scratch = {0};
    const char *blobs = path_join(&scratch, folder, "blobs");
    name_list names = {0};
    int64_t bytes = 0;
    if (blobs && folder_list(&scratch, blobs, &names, NULL) == KEEL_OK)
        for (size_t i = 0; i < names.count; i++)
            bytes += size_of(path_join(&scratch, blobs, names.items[i]));
    arena_free(&scratch);
    return bytes;
}
