#include "data/mask/folders.h"

#include <string.h>
#include <strings.h>

#include "data/annotation/places.h"
#include "data/photo/names.h"

/* ---- The folders ---- */

static const char *photos_folder(arena *a, const char *folder) {
    return first_present(a, folder, PATH_FOLDER, NAMES("images", "Images", "imgs", "JPEGImages"));
}

/* The last names are also those of folders of boxes. */
static const char *masks_folder(arena *a, const char *folder) {
    const char *masks =
        first_present(a, folder, PATH_FOLDER, NAMES("masks", "Masks", "SegmentationClass"));
    if (masks) return masks;
    masks = first_present(a, folder, PATH_FOLDER, NAMES("labels", "annotations"));
    return masks && holds_files(a, masks, ".png") ? masks : NULL;
}

static data_paths parts_within(arena *a, const char *photos) {
    data_paths parts = {first_present(a, photos, PATH_FOLDER, NAMES("train", "training")),
                        first_present(a, photos, PATH_FOLDER, NAMES("val", "valid", "validation"))};
    return parts.train || parts.val ? parts : (data_paths){.train = photos};
}

data_paths masks_find_parts(arena *a, const char *folder) {
    const char *photos = photos_folder(a, folder);
    if (!photos || !masks_folder(a, folder)) return (data_paths){0};
    data_paths parts = parts_within(a, photos);
    return (data_paths){parts.train ? folder : NULL, parts.val ? folder : NULL};
}

/* ---- Pairing ---- */

typedef struct found_mask {
    const char *path;
    bool has_photo;
} found_mask;

typedef struct pairing {
    photo_scan *scan;
    arena memory;
    const char *photos, *masks; /* the part's folders */
    dictionary names;           /* of the masks, as name_below() gives them */
    LIST(found_mask) found;     /* in the same order */
    strbuf name;
    size_t pairs;
} pairing;

/* A file's path from a folder above it, with `ending` for its suffix. Valid until the next call. */
static const char *name_below(pairing *p, const char *folder, const char *path,
                              const char *ending) {
    const char *below = path + strlen(folder) + 1;
    strbuf_clear(&p->name);
    strbuf_format(&p->name, "%.*s%s", stem_length(below), below, ending);
    return strbuf_text(&p->name);
}

static bool is_noted_as_stray(const pairing *p, const char *path) {
    if (seems_picture(path)) return false;
    photo_scan_note_stray(p->scan, path);
    return true;
}

static keel_status add_mask(void *context, const char *path, int64_t line, keel_error *error) {
    pairing *p = context;
    loader *l = p->scan->loader;
    if (is_noted_as_stray(p, path)) return KEEL_OK;
    uint32_t number = dictionary_add(&p->names, name_below(p, p->masks, path, ""));
    if (number == NO_ENTRY || p->name.failed) return fail_memory(error);
    if (number < p->found.count) {
        problem_add(&l->problems, path, line, "%s has the same name; a photo has one mask",
                    p->found.items[number].path);
        return KEEL_OK;
    }
    found_mask mask = {.path = arena_text(l->memory, path)};
    return mask.path && LIST_PUSH(&p->memory, &p->found, mask) ? KEEL_OK : fail_memory(error);
}

/* A photo with no mask gets the path of one, which the check then misses as it would in a list. */
static const char *mask_of(pairing *p, const char *path) {
    uint32_t number = dictionary_find(&p->names, name_below(p, p->photos, path, ""));
    if (number == NO_ENTRY)
        number = dictionary_find(&p->names, name_below(p, p->photos, path, "_mask"));
    if (number == NO_ENTRY)
        return path_join(p->scan->loader->memory, p->masks, name_below(p, p->photos, path, ".png"));
    p->pairs++;
    p->found.items[number].has_photo = true;
    return p->found.items[number].path;
}

static keel_status add_photo(void *context, const char *path, int64_t line, keel_error *error) {
    pairing *p = context;
    if (is_noted_as_stray(p, path)) return KEEL_OK;
    const char *mask = mask_of(p, path);
    if (p->name.failed) return fail_memory(error);
    return photo_scan_add_masked(p->scan, arena_text(p->scan->loader->memory, path), mask, line,
                                 error);
}

static void warn_of_lone_masks(const pairing *p) {
    size_t count = 0, first = 0;
    for (size_t i = 0; i < p->found.count; i++)
        if (!p->found.items[i].has_photo && ++count == 1) first = i;
    if (count > 0)
        report_warning(p->scan->loader->reporter, "ignoring %zu mask%s with no photo, such as %s",
                       count, count > 1 ? "s" : "", p->found.items[first].path);
}

static keel_status choose_folders(pairing *p, keel_error *error) {
    arena *a = &p->memory;
    const scan *s = p->scan->scan;
    const char *photos = photos_folder(a, s->rows->path), *masks = masks_folder(a, s->rows->path);
    data_paths parts = parts_within(a, photos);
    p->photos = s->is_scored || !parts.train ? data_paths_scored(parts) : parts.train;
    p->masks = p->photos == photos ? masks : path_within(a, masks, last_name(p->photos));
    const char *holder = parent_of(a, photos);
    if (a->failed) return fail_memory(error);
    if (!p->photos || !p->masks)
        return fail(error, KEEL_EINPUT, "%s has changed while it was read", s->rows->path);
    TRY(find_classes_beside(p->scan->loader, photos, error));
    /* train/ and val/ share the file of classes that lies beside them. */
    if (strcasecmp(last_name(holder), "train") != 0) return KEEL_OK;
    return find_classes_beside(p->scan->loader, holder, error);
}

static keel_status pair_files(pairing *p, keel_error *error) {
    loader *l = p->scan->loader;
    TRY(choose_folders(p, error));
    if (path_kind_of(p->masks) == PATH_FOLDER) TRY(visit_folder(l, p->masks, add_mask, p, error));
    TRY(visit_folder(l, p->photos, add_photo, p, error));
    if (p->pairs == 0)
        return fail(error, KEEL_EINPUT,
                    "no photo of %s has a mask of its name in %s; give a list with a photo and its "
                    "mask on each line",
                    p->photos, p->masks);
    report_notice(l->reporter, "the masks of %s are in %s", p->photos, p->masks);
    warn_of_lone_masks(p);
    return KEEL_OK;
}

keel_status photos_from_mask_folders(photo_scan *p, byte_source *unused, keel_error *error) {
    (void)unused;
    pairing pairs = {.scan = p};
    keel_status status = pair_files(&pairs, error);
    p->scan->scratch_bytes += pairs.memory.bytes + dictionary_bytes(&pairs.names);
    strbuf_free(&pairs.name);
    dictionary_free(&pairs.names);
    arena_free(&pairs.memory);
    return status;
}
