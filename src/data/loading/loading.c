#include "data/loading/loading.h"

#include <stdlib.h>

#include "data/annotation/coco.h"
#include "data/annotation/layouts.h"
#include "data/idx/idx.h"
#include "data/mask/folders.h"
#include "data/photo/list.h"

enum { PROGRESS_SAMPLES = 1 << 16 };

keel_status scan_progress(loader *l, const scan *s, keel_error *error) {
    if (s->rows->count % PROGRESS_SAMPLES != 0) return KEEL_OK;
    report_event(l->reporter, &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                            .text = "reading",
                                            .done = (int64_t)s->rows->count,
                                            .seconds_left = -1});
    if (!l->reporter->stop_wanted) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "stopped while reading %s", s->rows->path);
}

void scan_free(scan *s) {
    for (size_t i = 0; i < s->column_count; i++) dictionary_free(&s->columns[i].names);
    free(s->columns);
    free(s->label_numbers);
    dictionary_free(&s->label_names);
    dictionary_free(&s->listed_classes);
    *s = (scan){0};
}

static const char *table_option(const data_options *options) {
    if (options->label) return "--label";
    if (options->drop.count > 0) return "--drop";
    if (options->categorical.count > 0) return "--categorical";
    return options->task == DATA_TASK_REGRESS ? "--task regress" : NULL;
}

keel_status refuse_table_options(const loader *l, const scan *s, const char *content,
                                 keel_error *error) {
    const char *option = l->learning ? table_option(l->options) : NULL;
    if (!option) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is for tables, and %s holds %s", option, s->rows->path,
                content);
}

keel_status find_classes_beside(loader *l, const char *file, keel_error *error) {
    if (!l->learning || l->classes) return KEEL_OK;
    TRY(list_find_classes(l->memory, file, &l->classes, error));
    if (l->classes) report_notice(l->reporter, "class names are in %s (--classes)", l->classes);
    return KEEL_OK;
}

static keel_status scan_file(loader *l, byte_source *source, scan *s, keel_error *error) {
    if (idx_recognise(source)) return scan_images(l, source, s, error);
    if (coco_recognise(source)) return scan_boxes(l, photos_from_coco, source, s, error);
    list_verdict verdict;
    TRY(list_recognise(source, l->options->root, &verdict, error));
    if (verdict == LIST_OF_XML) return scan_boxes(l, photos_from_list, source, s, error);
    if (verdict == LIST_OF_MASKS) return scan_masks(l, photos_from_list, source, s, error);
    if (verdict == LIST_PLAIN || verdict == LIST_UNLABELLED)
        return scan_photos(l, photos_from_list, source, s, error);
    if (verdict == LIST_TOO_WIDE)
        report_warning(
            l->reporter,
            "%s is taken for a table; a list of photos has just a path and a label on each line",
            s->rows->path);
    if (l->schema->photo)
        return fail(error, KEEL_EINPUT,
                    "%s lists no photos, and the model takes photos; a list has a path and a label "
                    "on each line",
                    s->rows->path);
    TRY(labels_read_classes(l, s, error));
    return scan_table(l, source, s, error);
}

static keel_status scan_folder(loader *l, scan *s, keel_error *error) {
    arena scratch = {0};
    bool has_masks = data_paths_scored(masks_find_parts(&scratch, s->rows->path)) != NULL;
    bool failed = scratch.failed;
    arena_free(&scratch);
    if (failed) return fail_memory(error);
    return has_masks ? scan_masks(l, photos_from_mask_folders, NULL, s, error)
                     : scan_photos(l, photos_from_folders, NULL, s, error);
}

keel_status scan_source(loader *l, scan *s, keel_error *error) {
    photo_finder find;
    TRY(layout_recognise(s->rows->path, &find, error));
    if (find) return scan_boxes(l, find, NULL, s, error);
    if (path_kind_of(s->rows->path) == PATH_FOLDER) return scan_folder(l, s, error);
    byte_source *source;
    TRY(source_open(s->rows->path, &source, error));
    keel_status status = scan_file(l, source, s, error);
    source_close(source);
    return status;
}
