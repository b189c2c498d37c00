/* Class folders: each folder names a class, and holds its photos at any depth. */
#include "base/files.h"
#include "data/photo/names.h"
#include "data/photo/scan.h"
#include "data/walk.h"

static keel_status add_files(photo_scan *p, file_walk *walk, uint32_t label, keel_error *error) {
    for (;;) {
        walk_entry entry;
        TRY(walk_next(walk, &entry, error));
        if (!entry.path) return KEEL_OK;
        if (entry.is_unreadable_folder)
            problem_add(&p->loader->problems, entry.path, 0, "the folder cannot be read");
        else
            TRY(photo_scan_add(p, arena_text(p->loader->memory, entry.path), label, 0, error));
    }
}

static keel_status add_class(photo_scan *p, const char *folder, const char *name,
                             keel_error *error) {
    uint32_t label;
    TRY(photo_scan_label(p, name, &label, error));
    file_walk walk = {.start = folder};
    keel_status status = add_files(p, &walk, label, error);
    walk_end(&walk);
    return status;
}

static keel_status report_listing(const photo_scan *p, keel_error *error) {
    reporter *r = p->loader->reporter;
    report_event(r, &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                  .text = "listing photos",
                                  .done = (int64_t)p->scan->rows->count,
                                  .seconds_left = -1});
    if (!r->stop_wanted) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "stopped while listing %s", p->scan->rows->path);
}

static keel_status add_classes(photo_scan *p, arena *scratch, keel_error *error) {
    const char *top = p->scan->rows->path;
    name_list names;
    TRY(folder_list(scratch, top, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_join(scratch, top, name);
        if (!path) return fail_memory(error);
        if (is_litter(name)) continue;
        if (path_kind_of(path) != PATH_FOLDER) {
            photo_scan_note_stray(p, path);
            continue;
        }
        TRY(add_class(p, path, name, error));
        TRY(report_listing(p, error));
    }
    return KEEL_OK;
}

keel_status photos_from_folders(photo_scan *p, byte_source *unused, keel_error *error) {
    (void)unused;
    arena scratch = {0};
    keel_status status = add_classes(p, &scratch, error);
    p->scan->scratch_bytes += scratch.bytes;
    arena_free(&scratch);
    return status;
}
