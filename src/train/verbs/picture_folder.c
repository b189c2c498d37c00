#include "train/verbs/picture_folder.h"

#include <inttypes.h>
#include <string.h>

#include "base/file_control.h"
#include "base/files.h"
#include "base/paths.h"
#include "data/photo/names.h"

/* This leaves room in a file's name for a number and the suffixes. */
enum { LONGEST_STEM = 200 };

/* Cuts `place`, which is absolute, shorter and shorter. NULL if no input holds it. */
static const char *input_holding(char *place, word_list inputs) {
    for (char *end = place + strlen(place); end; end = strrchr(place, '/')) {
        *end = '\0';
        for (size_t i = 0; i < inputs.count; i++)
            if (paths_are_same(*place ? place : "/", inputs.items[i])) return inputs.items[i];
    }
    return NULL;
}

static bool is_named_like_file(const char *path) {
    return is_named_like_picture(path) || has_suffix(path, ".csv") || has_suffix(path, ".json") ||
           has_suffix(path, ".jsonl");
}

static keel_status check(arena *a, const char *folder, word_list inputs, keel_error *error) {
    path_kind kind = path_kind_of(folder);
    if (kind == PATH_MISSING && is_named_like_file(folder))
        return fail(error, KEEL_EINPUT,
                    "--out %s is named like a file, and a folder for the pictures is wanted; the "
                    "records go to stdout",
                    folder);
    name_list names = {0};
    if (kind == PATH_FOLDER) TRY(folder_list(a, folder, &names, error));
    if (kind == PATH_FILE || names.count > 0)
        return fail(error, KEEL_EINPUT, "--out needs a new or an empty folder, and %s %s", folder,
                    kind == PATH_FILE ? "is a file" : "is not empty");
    char *place = path_absolute(a, folder);
    if (!place) return fail_memory(error);
    const char *input = input_holding(place, inputs);
    if (!input) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "--out %s lies in the input %s, so its pictures would be read as photos; choose a "
                "folder outside it",
                folder, input);
}

keel_status picture_folder_check(const char *folder, word_list inputs, keel_error *error) {
    arena scratch = {0};
    keel_status status = check(&scratch, folder, inputs, error);
    arena_free(&scratch);
    return status;
}

static int stem_length(const char *name) {
    const char *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    if (length <= LONGEST_STEM) return (int)length;
    int cut = LONGEST_STEM;
    while (cut > 0 && (name[cut] & 0xC0) == 0x80) cut--; /* not within a character */
    return cut;
}

const char *picture_folder_path(arena *a, const char *folder, const char *photo, const char *suffix,
                                int64_t number) {
    const char *slash = strrchr(photo, '/'), *name = slash ? slash + 1 : photo;
    for (short_text mark = {""};; number++) {
        char *file = arena_format(a, "%.*s%s%s", stem_length(name), name, mark.text, suffix);
        char *path = file ? path_join(a, folder, file) : NULL;
        if (!path || path_kind_of(path) == PATH_MISSING) return path;
        (void)snprintf(mark.text, sizeof mark.text, "-%" PRId64, number);
    }
}
