/* VOC folders: XML files and photos that pair up by name, in two folders or side by side. */
#include <string.h>

#include "base/text.h"
#include "data/annotation/layouts.h"
#include "data/annotation/places.h"
#include "data/annotation/voc.h"
#include "data/photo/names.h"

typedef struct voc_folder {
    const char *root; /* NULL if this is no VOC folder */
    const char *annotations, *photos;
} voc_folder;

/* ---- Telling one ---- */

static bool has_pair(arena *a, const char *folder) {
    name_list names = names_within(a, folder);
    bool has_xml = false;
    for (size_t i = 0; i < names.count; i++) has_xml |= has_suffix(names.items[i], ".xml");
    for (size_t i = 0; has_xml && i < names.count; i++) {
        const char *name = names.items[i];
        if (!is_named_like_picture(name)) continue;
        const char *xml = arena_format(a, "%s/%.*s.xml", folder, stem_length(name), name);
        if (xml && path_kind_of(xml) == PATH_FILE) return true;
    }
    return false;
}

static voc_folder two_folders(arena *a, const char *root) {
    voc_folder f = {root, first_present(a, root, PATH_FOLDER, NAMES("Annotations", "annotations")),
                    first_present(a, root, PATH_FOLDER, NAMES("JPEGImages", "images", "Images"))};
    return f.annotations && f.photos && holds_files(a, f.annotations, ".xml") ? f : (voc_folder){0};
}

/* Of a folder itself, or of a file in its ImageSets. */
static voc_folder folder_of(arena *a, const char *path) {
    if (path_kind_of(path) == PATH_FOLDER) {
        voc_folder f = two_folders(a, path);
        return f.root || !has_pair(a, path) ? f : (voc_folder){path, path, path};
    }
    const char *sets = parent_of(a, parent_of(a, path));
    if (!sets || strcmp(last_name(sets), "ImageSets") != 0) return (voc_folder){0};
    return two_folders(a, parent_of(a, sets));
}

bool voc_is_part(arena *a, const char *path) {
    return folder_of(a, path).root != NULL;
}

data_paths voc_find_parts(arena *a, const char *folder) {
    static const char *const splits[][2] = {
        {"train.txt", "val.txt"}, {"trainval.txt", "test.txt"}, {"train.txt", "test.txt"}};
    if (!voc_is_part(a, folder)) return (data_paths){0};
    const char *sets = path_within(a, folder, "ImageSets/Main");
    for (size_t i = 0; i < COUNT(splits); i++) {
        data_paths parts = {first_present(a, sets, PATH_FILE, NAMES(splits[i][0])),
                            first_present(a, sets, PATH_FILE, NAMES(splits[i][1]))};
        if (parts.train && parts.val) return parts;
    }
    const char *only = first_present(a, sets, PATH_FILE, NAMES("trainval.txt", "train.txt"));
    return (data_paths){.train = only ? only : folder};
}

/* ---- Pairing ---- */

typedef struct found_photo {
    const char *path;
    const char *namesake; /* another with the same stem, or NULL */
    bool is_paired;
} found_photo;

typedef struct pairing {
    photo_scan *scan;
    annotation_set *set;
    voc_folder folder;
    dictionary stems; /* of the photos' paths within their folder */
    LIST(found_photo) photos;
} pairing;

static const char *below(const char *folder, const char *path) {
    path += strlen(folder);
    return path + (*path == '/');
}

static keel_status index_photo(void *context, const char *path, int64_t line, keel_error *error) {
    (void)line;
    pairing *v = context;
    arena *memory = &v->set->memory;
    if (!is_named_like_picture(path)) return KEEL_OK;
    const char *name = below(v->folder.photos, path), *copy = arena_text(memory, path);
    const char *stem = arena_format(memory, "%.*s", stem_length(name), name);
    uint32_t number = stem && copy ? dictionary_add(&v->stems, stem) : NO_ENTRY;
    if (number == NO_ENTRY) return fail_memory(error);
    if (number == v->photos.count)
        return LIST_PUSH(memory, &v->photos, (found_photo){.path = copy}) ? KEEL_OK
                                                                          : fail_memory(error);
    v->photos.items[number].namesake = copy;
    return KEEL_OK;
}

/* `name` may keep a picture's suffix, as in a.jpg.xml. */
static found_photo *photo_named(pairing *v, const char *name) {
    if (!name) return NULL;
    uint32_t number = dictionary_find(&v->stems, name);
    if (number == NO_ENTRY && is_named_like_picture(name)) {
        const char *stem = arena_format(&v->set->memory, "%.*s", stem_length(name), name);
        if (stem) number = dictionary_find(&v->stems, stem);
    }
    return number == NO_ENTRY ? NULL : &v->photos.items[number];
}

/* Files get renamed or copied and their <filename> stays, so it only serves for a photo that has no
 * XML file of its own name. */
static found_photo *photo_stated(pairing *v, const char *stated) {
    found_photo *found = photo_named(v, stated);
    if (!found) return NULL;
    const char *name = below(v->folder.photos, found->path);
    const char *own = arena_format(&v->set->memory, "%s/%.*s.xml", v->folder.annotations,
                                   stem_length(name), name);
    return own && path_kind_of(own) == PATH_MISSING ? found : NULL;
}

static keel_status add_pair(pairing *v, const char *xml, const char *name, int64_t line,
                            keel_error *error) {
    loader *l = v->scan->loader;
    TRY(voc_read(v->set, xml, error));
    const char *stated = v->set->items.items[newest_annotation(v->set)].photo;
    found_photo *found = photo_named(v, name);
    if (!found) found = photo_stated(v, stated);
    if (v->set->memory.failed) return fail_memory(error);
    if (!found && l->options->skip_bad)
        report_warning(l->reporter, "skipping %s: no photo in %s has its name", xml,
                       v->folder.photos);
    else if (!found)
        problem_add(&l->problems, xml, 0, "no photo in %s has its name", v->folder.photos);
    if (!found) return KEEL_OK;
    const char *path = found->path;
    if (found->namesake && stated && strcmp(stated, last_name(found->namesake)) == 0)
        path = found->namesake;
    else if (found->namesake && !(stated && strcmp(stated, last_name(path)) == 0))
        problem_add(&l->problems, xml, 0, "both %s and %s have its name, and <filename> is neither",
                    path, found->namesake);
    found->is_paired = true;
    return add_annotated_photo(v->scan, arena_text(l->memory, path), newest_annotation(v->set),
                               line, error);
}

static keel_status add_file(void *context, const char *path, int64_t line, keel_error *error) {
    pairing *v = context;
    if (!has_suffix(path, ".xml")) return KEEL_OK;
    const char *name = below(v->folder.annotations, path);
    const char *stem = arena_format(&v->set->memory, "%.*s", stem_length(name), name);
    return add_pair(v, path, stem, line, error);
}

static keel_status add_member(void *context, const char *name, int64_t line, keel_error *error) {
    pairing *v = context;
    arena *memory = &v->set->memory;
    int length = is_named_like_picture(name) ? stem_length(name) : (int)strlen(name);
    const char *stem = path_within(memory, ".", arena_format(memory, "%.*s", length, name));
    const char *xml = stem ? arena_format(memory, "%s/%s.xml", v->folder.annotations, stem) : NULL;
    if (!xml) return fail_memory(error);
    if (path_kind_of(xml) != PATH_MISSING) return add_pair(v, xml, stem, line, error);
    problem_add(v->set->problems, v->scan->scan->rows->path, line, "%s has no file %s.xml",
                v->folder.annotations, show_text(stem).text);
    return KEEL_OK;
}

static void report_unpaired(const pairing *v) {
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < v->photos.count; i++)
        if (!v->photos.items[i].is_paired && ++count == 1) first = v->photos.items[i].path;
    if (first)
        report_warning(v->scan->loader->reporter,
                       "leaving out %zu photo%s with no XML file, such as %s", count,
                       count > 1 ? "s" : "", first);
}

static keel_status add_pairs(pairing *v, const char *part, keel_error *error) {
    loader *l = v->scan->loader;
    const char *inside =
        v->folder.root ? arena_format(&v->set->memory, "%s/", v->folder.root) : NULL;
    if (!inside) return fail_memory(error);
    TRY(find_classes_beside(l, inside, error));
    TRY(visit_folder(l, v->folder.photos, index_photo, v, error));
    if (path_kind_of(part) != PATH_FOLDER) return visit_lines(l, part, add_member, v, error);
    TRY(visit_folder(l, v->folder.annotations, add_file, v, error));
    report_unpaired(v);
    return KEEL_OK;
}

keel_status photos_from_voc(photo_scan *p, byte_source *unused, keel_error *error) {
    (void)unused;
    const char *part = p->scan->rows->path;
    annotation_set *set = p->scan->annotations;
    pairing v = {.scan = p, .set = set, .folder = folder_of(&set->memory, part)};
    keel_status status = add_pairs(&v, part, error);
    p->scan->scratch_bytes += dictionary_bytes(&v.stems);
    dictionary_free(&v.stems);
    return status;
}

keel_status voc_add_listed(photo_scan *p, const char *path, const char *xml, int64_t line,
                           keel_error *error) {
    annotation_set *set = p->scan->annotations;
    if (!xml) return fail_memory(error);
    if (path_kind_of(xml) == PATH_FILE) {
        TRY(voc_read(set, xml, error));
    } else {
        problem_add(set->problems, p->scan->rows->path, line, "there is no XML file %s", xml);
        TRY(annotations_begin(set, xml, error));
    }
    return add_annotated_photo(p, path, newest_annotation(set), line, error);
}
