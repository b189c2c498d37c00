/* COCO files in a folder, and the folder that their photos' names start from. */
#include <string.h>

#include "data/annotation/coco.h"
#include "data/annotation/layouts.h"
#include "data/annotation/places.h"

enum { PHOTOS_TRIED = 10 };

/* ---- The files ---- */

/* Class folders come with other JSON files, so this asks for a key that is COCO's own. */
static bool is_coco_file(arena *a, const char *path) {
    static const char *const keys[] = {"\"file_name\"", "\"bbox\"", "\"supercategory\"",
                                       "\"image_id\""};
    byte_source *source;
    if (path_kind_of(path) != PATH_FILE) return false;
    keel_status status = source_open(path, &source, NULL);
    a->failed |= status == KEEL_EMEMORY;
    if (status != KEEL_OK) return false;
    size_t count;
    const uint8_t *head = source_head(source, &count);
    bool has_key = false;
    for (size_t i = 0; i < COUNT(keys); i++)
        has_key |= memmem(head, count, keys[i], strlen(keys[i])) != NULL;
    has_key = has_key && coco_recognise(source);
    source_close(source);
    return has_key;
}

static name_list coco_files(arena *a, const char *folder) {
    name_list names = names_within(a, folder), files = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        /* COCO itself keeps these beside its boxes. */
        bool is_other_task = strstr(name, "captions") || strstr(name, "keypoints");
        char *path =
            has_suffix(name, ".json") && !is_other_task ? path_join(a, folder, name) : NULL;
        if (path && is_coco_file(a, path)) (void)LIST_PUSH(a, &files, path);
    }
    return files;
}

/* NULL unless just one has the word, and not the other word, in its name. */
static const char *only_one(const name_list *files, const char *word, const char *other) {
    const char *found = NULL;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = last_name(files->items[i]);
        if (!strcasestr(name, word) || strcasestr(name, other)) continue;
        if (found) return NULL;
        found = files->items[i];
    }
    return found;
}

data_paths coco_find_parts(arena *a, const char *folder) {
    name_list files = coco_files(a, folder);
    if (files.count == 0)
        files = coco_files(
            a, first_present(a, folder, PATH_FOLDER, NAMES("annotations", "Annotations")));
    if (files.count == 1) return (data_paths){.train = files.items[0]};
    const char *train = only_one(&files, "train", "val");
    return (data_paths){train, train ? only_one(&files, "val", "train") : NULL};
}

/* ---- The photos ---- */

static bool holds_photos(annotation_set *set, const char *folder) {
    arena scratch = {0};
    bool found = false;
    for (size_t i = 0; !found && i < set->items.count && i < PHOTOS_TRIED; i++) {
        const char *path = path_within(&scratch, folder, set->items.items[i].photo);
        found = path && path_kind_of(path) == PATH_FILE;
    }
    set->memory.failed |= scratch.failed;
    arena_free(&scratch);
    return found;
}

/* instances_train2017.json goes with train2017. Folders of that name come first, since two splits
 * may give their photos the same names. */
static const char *find_photos(annotation_set *set, const char *json, const char *here) {
    arena *a = &set->memory;
    const char *name = last_name(json), *last_word = strrchr(name, '_');
    name = last_word ? last_word + 1 : name;
    const char *split = arena_format(a, "%.*s", (int)strcspn(name, "."), name);
    const char *bases[] = {here, parent_of(a, here)};
    const char *within[] = {split,
                            path_within(a, "images", split),
                            path_within(a, split, "images"),
                            ".",
                            "images",
                            "JPEGImages",
                            "data"};
    for (size_t b = 0; b < COUNT(bases); b++)
        for (size_t i = 0; i < COUNT(within); i++) {
            const char *folder = path_within(a, bases[b], within[i]);
            if (folder && holds_photos(set, folder)) return folder;
        }
    return here;
}

keel_status photos_from_coco(photo_scan *p, byte_source *source, keel_error *error) {
    loader *l = p->loader;
    annotation_set *set = p->scan->annotations;
    TRY(coco_read(set, source, error));
    const char *json = source_path(source), *here = parent_of(&set->memory, json);
    const char *folder = l->options->root ? l->options->root : find_photos(set, json, here);
    if (set->memory.failed) return fail_memory(error);
    if (!l->options->root && strcmp(folder, here) != 0)
        report_notice(l->reporter, "the photos of %s are in %s (--root)", json, folder);
    for (uint32_t i = 0; i < set->items.count; i++) {
        const annotation *item = &set->items.items[i];
        if (!item->photo) continue;
        const char *path = path_within(&set->memory, folder, item->photo);
        TRY(add_annotated_photo(p, path ? arena_text(l->memory, path) : NULL, i, item->line,
                                error));
    }
    return KEEL_OK;
}
