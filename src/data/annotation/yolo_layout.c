/* The YOLO layout: data.yaml names folders or lists of photos, and the labels of images/a.jpg are
 * in labels/a.txt. */
#include <string.h>

#include "data/annotation/layouts.h"
#include "data/annotation/places.h"
#include "data/annotation/yolo.h"
#include "data/photo/names.h"

enum { LEVELS_SEARCHED = 3 }; /* images/train, train/ and the folder above both */

/* ---- Telling one ---- */

bool yolo_is_description(const char *path) {
    return (has_suffix(path, ".yaml") || has_suffix(path, ".yml")) &&
           path_kind_of(path) == PATH_FILE;
}

const char *yolo_find_description(arena *a, const char *folder) {
    return first_present(a, folder, PATH_FILE, NAMES("data.yaml", "data.yml", "dataset.yaml"));
}

static const char *description_above(arena *a, const char *folder) {
    const char *found = NULL;
    for (int level = 0; !found && level < LEVELS_SEARCHED; level++) {
        found = yolo_find_description(a, folder);
        folder = parent_of(a, folder);
    }
    return found;
}

/* The path with "labels" for its last folder of photos, or NULL if it has none. */
static const char *among_labels(arena *a, const char *path, int length) {
    static const char *const folders[] = {"images", "Images", "JPEGImages"};
    for (int start = length - 1; start >= 0; start--) {
        if (start > 0 && path[start - 1] != '/') continue;
        int size = (int)strcspn(path + start, "/");
        for (size_t i = 0; start + size <= length && i < COUNT(folders); i++)
            if (strncmp(path + start, folders[i], (size_t)size) == 0 && folders[i][size] == '\0')
                return arena_format(a, "%.*slabels%.*s", start, path, length - start - size,
                                    path + start + size);
    }
    return NULL;
}

static bool holds_labels(arena *a, const char *folder) {
    return folder && path_kind_of(folder) == PATH_FOLDER && holds_files(a, folder, ".txt");
}

/* The folder of photos that a folder stands for, or NULL. */
static const char *photos_of(arena *a, const char *folder) {
    const char *inner = first_present(a, folder, PATH_FOLDER, NAMES("images"));
    if (inner && holds_labels(a, path_within(a, folder, "labels"))) return inner;
    bool has_labels = holds_labels(a, among_labels(a, folder, (int)strlen(folder)));
    return has_labels && description_above(a, folder) ? folder : NULL;
}

bool yolo_is_part(arena *a, const char *path) {
    return path_kind_of(path) == PATH_FOLDER ? photos_of(a, path) != NULL
                                             : yolo_is_description(path);
}

keel_status yolo_find_parts(const char *description, data_paths *paths, keel_error *error) {
    annotation_set set = {0};
    yolo_description d;
    keel_status status = yolo_describe(&set, description, &d, error);
    *paths =
        (data_paths){d.train.count > 0 ? description : NULL, d.val.count > 0 ? description : NULL};
    annotations_free(&set);
    if (status != KEEL_OK || paths->train || paths->val) return status;
    return fail(error, KEEL_EINPUT, "%s must say where the photos are, like train: images/train",
                description);
}

/* ---- Its photos ---- */

typedef struct yolo_scan {
    photo_scan *photos;
    annotation_set *set;
    yolo_description description;
    const char *base; /* where the description's paths start */
    const char *list_folder;
} yolo_scan;

/* Labelling tools also save a photo's labels beside it. */
static const char *labels_of(arena *a, const char *path) {
    int length = stem_length(path);
    const char *stem = among_labels(a, path, length);
    const char *apart = stem ? arena_format(a, "%s.txt", stem) : NULL;
    if (apart && path_kind_of(apart) != PATH_MISSING) return apart;
    return arena_format(a, "%.*s.txt", length, path);
}

static keel_status add_photo(yolo_scan *y, arena *scratch, const char *path, keel_error *error) {
    const char *labels = path ? labels_of(scratch, path) : NULL;
    if (!labels || scratch->failed) return fail_memory(error);
    TRY(yolo_read(y->set, &y->description, labels, error));
    return add_annotated_photo(y->photos, arena_text(y->photos->loader->memory, path),
                               newest_annotation(y->set), 0, error);
}

static keel_status add_found(void *context, const char *path, int64_t line, keel_error *error) {
    (void)line;
    if (!is_named_like_picture(path)) return KEEL_OK;
    arena scratch = {0};
    keel_status status = add_photo(context, &scratch, path, error);
    arena_free(&scratch);
    return status;
}

static bool is_missing(const char *path) {
    return !path || path_kind_of(path) == PATH_MISSING;
}

static keel_status add_listed(void *context, const char *written, int64_t line, keel_error *error) {
    (void)line;
    yolo_scan *y = context;
    arena scratch = {0};
    const char *path = path_within(&scratch, y->list_folder, written);
    const char *from_base = path_within(&scratch, y->base, written);
    if (is_missing(path) && !is_missing(from_base)) path = from_base;
    keel_status status = add_photo(y, &scratch, path, error);
    arena_free(&scratch);
    return status;
}

static keel_status add_place(yolo_scan *y, const setting *entry, keel_error *error) {
    loader *l = y->photos->loader;
    arena *a = &y->set->memory;
    const char *path = path_within(a, y->base, entry->text);
    /* Roboflow writes ../train/images for a folder that lies beside the file. */
    if (strncmp(entry->text, "../", 3) == 0) {
        const char *nearer = path_within(a, y->base, entry->text + 3);
        if (is_missing(path) && !is_missing(nearer)) path = nearer;
    }
    y->list_folder = parent_of(a, path);
    if (a->failed) return fail_memory(error);
    if (path_kind_of(path) == PATH_FOLDER) return visit_folder(l, path, add_found, y, error);
    if (path_kind_of(path) == PATH_FILE) return visit_lines(l, path, add_listed, y, error);
    problem_add(&l->problems, entry->source, entry->line,
                "there is no folder or list %s; --root says where its paths start", path);
    return KEEL_OK;
}

/* `path` often names the place that the data had on another machine. */
static const char *choose_base(const yolo_scan *y) {
    const loader *l = y->photos->loader;
    const yolo_description *d = &y->description;
    if (l->options->root) return l->options->root;
    const char *here = parent_of(&y->set->memory, d->path);
    const char *stated = d->root ? path_within(&y->set->memory, here, d->root) : here;
    if (!is_missing(stated)) return stated;
    if (stated && l->learning)
        report_notice(l->reporter,
                      "%s: there is no folder %s, so its paths start beside it (--root)", d->path,
                      stated);
    return here;
}

static keel_status add_described(yolo_scan *y, const char *path, keel_error *error) {
    const yolo_description *d = &y->description;
    TRY(yolo_describe(y->set, path, &y->description, error));
    y->base = choose_base(y);
    const setting *places = y->photos->scan->is_scored && d->val.count > 0 ? &d->val : &d->train;
    for (size_t i = 0; i < places->count; i++) TRY(add_place(y, &places->items[i], error));
    return KEEL_OK;
}

keel_status photos_from_yolo(photo_scan *p, byte_source *unused, keel_error *error) {
    (void)unused;
    const char *part = p->scan->rows->path;
    yolo_scan y = {.photos = p, .set = p->scan->annotations};
    if (path_kind_of(part) != PATH_FOLDER) return add_described(&y, part, error);
    arena *a = &y.set->memory;
    const char *folder = photos_of(a, part), *description = description_above(a, part);
    if (a->failed) return fail_memory(error);
    if (!folder || !description)
        return fail(error, KEEL_EINPUT,
                    "%s has YOLO's images and labels, and needs a data.yaml with lines like "
                    "\"train: images\" and \"names: [cat, dog]\"",
                    part);
    report_notice(p->loader->reporter, "the labels of %s are named by %s", part, description);
    TRY(yolo_describe(y.set, description, &y.description, error));
    return visit_folder(p->loader, folder, add_found, &y, error);
}
