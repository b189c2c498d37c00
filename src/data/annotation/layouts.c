#include "data/annotation/layouts.h"

#include "data/annotation/truths.h"

enum { PROGRESS_ANNOTATIONS = 256 };

keel_status layout_recognise(const char *path, photo_finder *find, keel_error *error) {
    arena scratch = {0};
    *find = NULL;
    if (voc_is_part(&scratch, path))
        *find = photos_from_voc;
    else if (yolo_is_part(&scratch, path))
        *find = photos_from_yolo;
    bool failed = scratch.failed;
    arena_free(&scratch);
    return failed ? fail_memory(error) : KEEL_OK;
}

keel_status add_annotated_photo(photo_scan *p, const char *path, uint32_t annotation_number,
                                int64_t line, keel_error *error) {
    const sample_rows *rows = p->scan->rows;
    TRY(photo_scan_add(p, path, annotation_number, line, error));
    if (rows->count % PROGRESS_ANNOTATIONS != 0) return KEEL_OK;
    reporter *r = p->loader->reporter;
    report_event(r, &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                  .text = "reading annotations",
                                  .done = (int64_t)rows->count,
                                  .seconds_left = -1});
    if (!r->stop_wanted) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "stopped while reading %s", rows->path);
}

keel_status scan_boxes(loader *l, photo_finder find, byte_source *source, scan *s,
                       keel_error *error) {
    data_task *task = &l->schema->task;
    if (*task != DATA_TASK_AUTO && *task != DATA_TASK_DETECT)
        return fail(error, KEEL_EINPUT, "%s holds photos with boxes, and %s", s->rows->path,
                    l->learning ? "the task is not detection; try --model resnet18-ssd"
                                : "the model does not detect objects");
    *task = DATA_TASK_DETECT;
    annotation_set set = {.problems = &l->problems};
    s->annotations = &set;
    keel_status status = scan_photos(l, find, source, s, error);
    if (status == KEEL_OK) status = truths_settle(l, s, error);
    s->scratch_bytes += annotations_bytes(&set);
    s->annotations = NULL;
    annotations_free(&set);
    return status;
}
