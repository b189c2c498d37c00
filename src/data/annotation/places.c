#include "data/annotation/places.h"

#include <string.h>

#include "base/text.h"
#include "data/annotation/annotations.h"
#include "data/walk.h"

enum { FILES_JUDGED = 20 };

const char *last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int stem_length(const char *path) {
    const char *dot = strrchr(last_name(path), '.');
    return (int)(dot ? (size_t)(dot - path) : strlen(path));
}

const char *parent_of(arena *a, const char *path) {
    char *copy = path ? arena_text(a, path) : NULL;
    if (!copy) return NULL;
    for (size_t end = strlen(copy); end > 1 && copy[end - 1] == '/';) copy[--end] = '\0';
    const char *name = last_name(copy);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return path_within(a, copy, "..");
    if (name == copy) return ".";
    return name == copy + 1 ? "/" : arena_format(a, "%.*s", (int)(name - copy - 1), copy);
}

const char *path_within(arena *a, const char *folder, const char *written) {
    char *path = folder && written ? arena_text(a, written) : NULL;
    if (!path) return NULL;
    for (char *at = path; (at = strchr(at, '\\')) != NULL;) *at = '/';
    while (strncmp(path, "./", 2) == 0) path += 2;
    if (!*path || strcmp(path, ".") == 0) return folder;
    return path[0] == '/' || strcmp(folder, ".") == 0 ? path : path_join(a, folder, path);
}

const char *first_present(arena *a, const char *folder, path_kind kind, const char *const *names) {
    for (; *names; names++) {
        const char *path = path_within(a, folder, *names);
        if (path && path_kind_of(path) == kind) return path;
    }
    return NULL;
}

name_list names_within(arena *a, const char *folder) {
    name_list names = {0};
    if (folder && folder_list(a, folder, &names, NULL) == KEEL_EMEMORY) a->failed = true;
    return names;
}

bool holds_files(arena *a, const char *folder, const char *suffix) {
    file_walk walk = {.start = folder};
    walk_entry entry;
    bool found = false;
    for (int i = 0; !found && i < FILES_JUDGED; i++) {
        a->failed |= walk_next(&walk, &entry, NULL) != KEEL_OK;
        if (a->failed || !entry.path) break;
        found = has_suffix(entry.path, suffix);
    }
    walk_end(&walk);
    return found;
}

static keel_status visit_walk(loader *l, file_walk *walk, path_visitor visit, void *context,
                              keel_error *error) {
    for (;;) {
        walk_entry entry;
        TRY(walk_next(walk, &entry, error));
        if (!entry.path) return KEEL_OK;
        if (entry.is_unreadable_folder)
            problem_add(&l->problems, entry.path, 0, "the folder cannot be read");
        else
            TRY(visit(context, entry.path, 0, error));
    }
}

keel_status visit_folder(loader *l, const char *folder, path_visitor visit, void *context,
                         keel_error *error) {
    file_walk walk = {.start = folder};
    keel_status status = visit_walk(l, &walk, visit, context, error);
    walk_end(&walk);
    return status;
}

static keel_status visit_text(loader *l, const char *path, text_reader *text, path_visitor visit,
                              void *context, keel_error *error) {
    for (;;) {
        text_line line;
        TRY(text_next_line(text, &line, error));
        if (!line.text) return KEEL_OK;
        const char *content = without_outer_space(line.text);
        if (line.fault)
            problem_add(&l->problems, path, line.number, "%s", line.fault);
        else if (*content && strncmp(content, "# ", 2) != 0)
            TRY(visit(context, content, line.number, error));
    }
}

keel_status visit_lines(loader *l, const char *path, path_visitor visit, void *context,
                        keel_error *error) {
    byte_source *source;
    TRY(source_open(path, &source, error));
    text_reader *text;
    keel_status status = text_open(source, &text, error);
    if (status == KEEL_OK) status = visit_text(l, path, text, visit, context, error);
    text_close(text);
    source_close(source);
    return status;
}
