#include "data/walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/file_control.h"
#include "base/files.h"
#include "data/photo/names.h"

typedef struct walk_level {
    struct walk_level *above;
    arena memory;
    const char *folder;
    name_list names;
    size_t next;
} walk_level;

static void leave_folder(file_walk *w) {
    walk_level *level = w->level;
    w->level = level->above;
    arena_free(&level->memory);
    free(level);
}

/* KEEL_EMEMORY, or another failure if the folder cannot be read. */
static keel_status enter_folder(file_walk *w, const char *path) {
    for (const walk_level *at = w->level; at; at = at->above)
        if (paths_are_same(path, at->folder)) return KEEL_OK;
    walk_level *level = calloc(1, sizeof *level);
    if (!level) return KEEL_EMEMORY;
    level->above = w->level;
    w->level = level;
    level->folder = arena_text(&level->memory, path);
    keel_status status =
        level->folder ? folder_list(&level->memory, path, &level->names, NULL) : KEEL_EMEMORY;
    if (status != KEEL_OK) leave_folder(w);
    return status;
}

/* Moves w->path on to the next file or folder; false after the last. */
static bool advance(file_walk *w) {
    strbuf_clear(&w->path);
    if (w->start) {
        strbuf_format(&w->path, "%s", w->start);
        w->start = NULL;
        return true;
    }
    while (w->level) {
        walk_level *level = w->level;
        if (level->next == level->names.count) {
            leave_folder(w);
            continue;
        }
        const char *name = level->names.items[level->next++];
        if (is_litter(name)) continue;
        bool has_slash = level->folder[strlen(level->folder) - 1] == '/';
        strbuf_format(&w->path, "%s%s%s", level->folder, has_slash ? "" : "/", name);
        return true;
    }
    return false;
}

keel_status walk_next(file_walk *w, walk_entry *entry, keel_error *error) {
    while (advance(w)) {
        if (w->path.failed) return fail_memory(error);
        const char *path = strbuf_text(&w->path);
        *entry = (walk_entry){.path = path, .was_found = w->level != NULL};
        /* Even asking what a photo is can stall, so that is left to the threads that read it. */
        if (entry->was_found && is_named_like_picture(path)) return KEEL_OK;
        if (path_kind_of(path) != PATH_FOLDER) return KEEL_OK;
        keel_status status = enter_folder(w, path);
        if (status == KEEL_EMEMORY) return fail_memory(error);
        entry->is_unreadable_folder = status != KEEL_OK;
        if (entry->is_unreadable_folder) return KEEL_OK;
    }
    *entry = (walk_entry){0};
    return KEEL_OK;
}

void walk_end(file_walk *w) {
    while (w->level) leave_folder(w);
    strbuf_free(&w->path);
    w->start = NULL;
}
