#include "data/sources.h"

#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "data/annotation/layouts.h"
#include "data/annotation/places.h"
#include "data/idx/idx.h"
#include "data/mask/folders.h"
#include "data/photo/list.h"
#include "data/photo/names.h"

typedef struct listed_folder {
    arena *memory;
    const char *path;
    name_list names;
} listed_folder;

/* The entry of this kind that is named `stem` + `suffix`, in any letter case, or NULL. */
static const char *find_entry(const listed_folder *f, const char *stem, const char *suffix,
                              path_kind kind) {
    size_t length = strlen(stem);
    for (size_t i = 0; i < f->names.count; i++) {
        const char *name = f->names.items[i];
        if (strncasecmp(name, stem, length) != 0 || strcasecmp(name + length, suffix) != 0)
            continue;
        const char *path = path_join(f->memory, f->path, name);
        if (path && path_kind_of(path) == kind) return path;
    }
    return NULL;
}

static data_paths find_split(const listed_folder *f, const char *suffix, path_kind kind) {
    static const char *const val_names[] = {"val", "valid", "validation"};
    data_paths found = {.train = find_entry(f, "train", suffix, kind)};
    for (size_t i = 0; !found.val && i < COUNT(val_names); i++)
        found.val = find_entry(f, val_names[i], suffix, kind);
    return found;
}

static bool has_subfolder(arena *a, const char *folder) {
    arena scratch = {0};
    name_list names = names_within(&scratch, folder);
    bool found = false;
    for (size_t i = 0; !found && i < names.count; i++) {
        const char *name = names.items[i];
        if (is_litter(name) || is_named_like_picture(name)) continue;
        const char *path = path_join(&scratch, folder, name);
        found = path && path_kind_of(path) == PATH_FOLDER;
    }
    a->failed |= scratch.failed;
    arena_free(&scratch);
    return found;
}

/* "train" and "valid" are also names of classes, whose folders hold photos and no folders. */
static data_paths find_split_folders(const listed_folder *f) {
    data_paths found = find_split(f, "", PATH_FOLDER);
    if (found.train && found.val) return found;
    const char *only = found.train ? found.train : found.val;
    return only && has_subfolder(f->memory, only) ? found : (data_paths){0};
}

static bool is_found(data_paths paths) {
    return paths.train || paths.val;
}

/* YOLO's train.txt names photos and nothing else. */
static bool lists_labels(arena *a, const char *list) {
    if (!list) return false;
    byte_source *source;
    list_verdict verdict = LIST_NONE;
    keel_status status = source_open(list, &source, NULL);
    if (status == KEEL_OK) status = list_recognise(source, NULL, &verdict, NULL);
    source_close(source);
    a->failed |= status == KEEL_EMEMORY;
    return verdict != LIST_NONE && verdict != LIST_UNLABELLED;
}

/* A part's folder may hold its COCO file. */
static const char *part_within(arena *a, const char *folder) {
    data_paths coco = folder ? coco_find_parts(a, folder) : (data_paths){0};
    return coco.train && !coco.val ? coco.train : folder;
}

static data_paths find_annotated(const listed_folder *f, data_paths folders) {
    arena *a = f->memory;
    data_paths coco = coco_find_parts(a, f->path);
    if (coco.val) return coco; /* its photos are often in train/ and val/ */
    if (is_found(folders))
        return (data_paths){part_within(a, folders.train), part_within(a, folders.val)};
    data_paths voc = voc_find_parts(a, f->path);
    if (is_found(voc)) return voc;
    return yolo_is_part(a, f->path) ? (data_paths){.train = f->path} : coco;
}

static keel_status fail_unknown_folder(const listed_folder *f, keel_error *error) {
    for (size_t i = 0; i < f->names.count; i++)
        if (is_named_like_picture(f->names.items[i]))
            return fail(error, KEEL_EINPUT,
                        "the folder %s has photos and nothing that labels them; give a folder that "
                        "holds a folder for each class, or a list of `path label` lines",
                        f->path);
    return fail(error, KEEL_EINPUT,
                "the folder %s has no IDX files such as train-images-idx3-ubyte, no train.txt, no "
                "data.yaml, no annotations and no class folders; for a table or a list, name its "
                "file",
                f->path);
}

static keel_status search_folder(const listed_folder *f, data_paths *paths, keel_error *error) {
    *paths = find_split(f, ".txt", PATH_FILE);
    const char *description = yolo_find_description(f->memory, f->path);
    if (description && !lists_labels(f->memory, paths->train))
        return yolo_find_parts(description, paths, error);
    if (!is_found(*paths)) *paths = find_annotated(f, find_split_folders(f));
    if (!is_found(*paths)) TRY(idx_find_split(f->memory, f->path, &f->names, paths, error));
    if (!is_found(*paths)) *paths = masks_find_parts(f->memory, f->path);
    if (!is_found(*paths) && has_subfolder(f->memory, f->path)) paths->train = f->path;
    return is_found(*paths) ? KEEL_OK : fail_unknown_folder(f, error);
}

keel_status data_paths_find(arena *a, const char *path, data_paths *paths, keel_error *error) {
    *paths = (data_paths){.train = path};
    if (yolo_is_description(path)) return yolo_find_parts(path, paths, error);
    if (path_kind_of(path) != PATH_FOLDER) return KEEL_OK;
    arena scratch = {0}; /* a listing may be long */
    listed_folder f = {.memory = &scratch, .path = path};
    keel_status status = folder_list(&scratch, path, &f.names, error);
    if (status == KEEL_OK) status = search_folder(&f, paths, error);
    if (scratch.failed) status = fail_memory(error); /* whatever was found, or said to be missing */
    if (paths->train) paths->train = arena_text(a, paths->train);
    if (paths->val) paths->val = arena_text(a, paths->val);
    arena_free(&scratch);
    return status == KEEL_OK && a->failed ? fail_memory(error) : status;
}

const char *data_paths_scored(data_paths paths) {
    return paths.val ? paths.val : paths.train;
}
