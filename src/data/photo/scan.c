#include "data/photo/scan.h"

#include "base/files.h"
#include "base/machine.h"
#include "base/text.h"
#include "data/photo/names.h"
#include "data/photo/queue.h"
#include "data/table/cells.h"

enum { JOBS_PER_THREAD = 16 };

/* ---- Candidates ---- */

keel_status photo_scan_label(photo_scan *p, const char *label, uint32_t *number,
                             keel_error *error) {
    strbuf valid = {0};
    text_append_utf8(&valid, label);
    name_room room;
    cell c = {strbuf_text(&valid), (uint32_t)valid.length, false};
    *number = valid.failed ? NO_ENTRY
                           : dictionary_add(&p->labels, cell_name(c, (number_style){0}, &room));
    strbuf_free(&valid);
    return *number == NO_ENTRY ? fail_memory(error) : KEEL_OK;
}

keel_status photo_scan_add(photo_scan *p, const char *path, uint32_t label, int64_t line,
                           keel_error *error) {
    sample_rows *rows = p->scan->rows;
    if (!path) return fail_memory(error);
    if (rows->count == DATA_MAX_SAMPLES || line > DATA_MAX_SAMPLES)
        return fail(error, KEEL_EINPUT, "%s has more photos or lines than the limit of %d",
                    rows->path, DATA_MAX_SAMPLES);
    TRY(samples_reserve(rows, error));
    *photo_at(rows, rows->count) = (photo){.path = path};
    rows->targets[rows->count].class_index = (int32_t)label;
    rows->lines[rows->count++] = (uint32_t)line;
    return scan_progress(p->loader, p->scan, error);
}

keel_status photo_scan_add_masked(photo_scan *p, const char *path, const char *mask, int64_t line,
                                  keel_error *error) {
    const sample_rows *rows = p->scan->rows;
    photo_mask *held = mask ? ARENA_NEW(p->loader->memory, photo_mask, 1) : NULL;
    if (!held) return fail_memory(error);
    held->file.path = mask;
    TRY(photo_scan_add(p, path, 0, line, error));
    photo_at(rows, rows->count - 1)->mask = held;
    return KEEL_OK;
}

void photo_scan_note_stray(photo_scan *p, const char *path) {
    if (p->strays++ == 0) p->first_stray = arena_text(p->loader->memory, path);
}

/* ---- Checking them ---- */

typedef struct checker {
    photo_scan *photos;
    photo_queue queue;
    size_t queued, checked, kept; /* of the candidates, which close up as some are left out */
    size_t bad;
    bool found_a_photo;  /* even a damaged one, or one with a bad mask */
    reading_needs needs; /* of the good ones */
    double start;
} checker;

static keel_status keep(checker *c, photo described, keel_error *error) {
    scan *s = c->photos->scan;
    sample_rows *rows = s->rows;
    uint32_t label = (uint32_t)rows->targets[c->checked].class_index;
    if (!task_marks_photos(rows->schema->task))
        label = dictionary_add(&s->label_names, dictionary_text(&c->photos->labels, label));
    if (label == NO_ENTRY) return fail_memory(error);
    described.path = photo_at(rows, c->checked)->path;
    *photo_at(rows, c->kept) = described;
    rows->targets[c->kept].class_index = (int32_t)label;
    rows->lines[c->kept++] = rows->lines[c->checked];
    return KEEL_OK;
}

static keel_status take_bad(checker *c, const char *problem, keel_error *error) {
    loader *l = c->photos->loader;
    const sample_rows *rows = c->photos->scan->rows;
    c->bad++;
    if (l->options->skip_bad) {
        report_warning(l->reporter, "skipping %s", problem);
        return KEEL_OK;
    }
    problem_add(&l->problems, c->photos->is_list ? rows->path : NULL, rows->lines[c->checked], "%s",
                problem);
    return keep(c, (photo){0}, error); /* so that its label is checked, and its class not missed */
}

static keel_status take_good(checker *c, const photo_job *job, keel_error *error) {
    photo described = job->described;
    photo_mask *mask = described.mask = photo_at(c->photos->scan->rows, c->checked)->mask;
    if (mask) {
        *mask = job->described_mask;
        mask->tallies = arena_copy(c->photos->loader->memory, mask->tallies,
                                   mask->tally_count * sizeof *mask->tallies);
        if (!mask->tallies) return fail_memory(error);
    }
    reading_needs_add(&c->needs, &described, &job->order);
    return keep(c, described, error);
}

static keel_status take_outcome(checker *c, const photo_job *job, keel_error *error) {
    if (job->is_stray) {
        photo_scan_note_stray(c->photos, strbuf_text(&job->path));
        return KEEL_OK;
    }
    c->found_a_photo |= job->described.file_bytes > 0;
    if (job->status != KEEL_OK) return take_bad(c, strbuf_text(&job->problem), error);
    return take_good(c, job, error);
}

static keel_status report_progress(const checker *c, keel_error *error) {
    reporter *r = c->photos->loader->reporter;
    const sample_rows *rows = c->photos->scan->rows;
    double seconds = machine_seconds() - c->start;
    double rate = seconds > 0 ? (double)c->checked / seconds : 0;
    double left = rate > 0 ? (double)(rows->count - c->checked) / rate : -1;
    report_event(r, &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                  .text = "checking photos",
                                  .done = (int64_t)c->checked,
                                  .total = (int64_t)rows->count,
                                  .per_second = rate,
                                  .seconds_left = left});
    if (!r->stop_wanted) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "stopped while checking %s", rows->path);
}

static void queue_next(checker *c) {
    const photo *p = photo_at(c->photos->scan->rows, c->queued++);
    photo_order order = {.may_be_stray = !c->photos->is_list && !c->photos->scan->annotations &&
                                         !is_named_like_picture(p->path)};
    if (p->mask) order = (photo_order){.marks = MARKS_TALLIES, .mask_path = p->mask->file.path};
    photo_queue_add(&c->queue, p->path, order);
}

static keel_status check_in_order(checker *c, keel_error *error) {
    const sample_rows *rows = c->photos->scan->rows;
    TRY(report_progress(c, error));
    while (c->checked < rows->count) {
        while (c->queued < rows->count && !photo_queue_is_full(&c->queue)) queue_next(c);
        const photo_job *job;
        TRY(photo_queue_oldest(&c->queue, &job, error));
        TRY(take_outcome(c, job, error));
        photo_queue_drop_oldest(&c->queue);
        c->checked++;
        TRY(report_progress(c, error));
    }
    return KEEL_OK;
}

static keel_status check_candidates(checker *c, keel_error *error) {
    loader *l = c->photos->loader;
    int threads = photo_threads(l->options->threads);
    size_t capacity = (size_t)threads * JOBS_PER_THREAD;
    size_t room = photo_room_bytes(
        &(photo_order){.marks = c->photos->scan->has_masks ? MARKS_TALLIES : MARKS_NONE});
    photo_crew readers;
    keel_status status = photo_crew_open(&readers, threads, l->reporter, error);
    if (status == KEEL_OK) status = photo_queue_open(&c->queue, &readers, capacity, room, error);
    if (status == KEEL_OK) status = check_in_order(c, error);
    photo_queue_close(&c->queue);
    photo_crew_close(&readers);
    uint64_t bytes = photo_crew_bytes(threads, c->needs) + photo_queue_bytes(capacity, room);
    if (bytes > l->checking_bytes) l->checking_bytes = bytes;
    return status;
}

/* ---- The whole ---- */

static void find_empty_classes(const photo_scan *p) {
    for (uint32_t i = 0; i < p->labels.count; i++) {
        const char *name = dictionary_text(&p->labels, i);
        if (dictionary_find(&p->scan->label_names, name) == NO_ENTRY)
            problem_add(&p->loader->problems, p->scan->rows->path, 0,
                        "the class \"%s\" is empty: it has no photo that can be read",
                        show_text(name).text);
    }
}

static void report_leftovers(const checker *c) {
    const photo_scan *p = c->photos;
    loader *l = p->loader;
    const char *path = p->scan->rows->path;
    if (p->first_stray)
        report_notice(l->reporter, "ignoring %zu stray file%s, such as %s", p->strays,
                      p->strays > 1 ? "s" : "", p->first_stray);
    if (c->bad == 0) return;
    if (p->is_list && !c->found_a_photo)
        report_warning(l->reporter, "no photo of %s can be read; --root says where its paths start",
                       path);
    else if (l->options->skip_bad)
        report_warning(l->reporter, "%s: %zu bad file%s skipped", path, c->bad,
                       c->bad > 1 ? "s were" : " was");
    else
        report_notice(l->reporter, "%s has %zu bad file%s; --skip-bad goes on without such files",
                      path, c->bad, c->bad > 1 ? "s" : "");
}

static keel_status choose_preparation(loader *l, keel_error *error) {
    const image_preparation *chosen = l->options->photo;
    l->inherits_inputs = l->prior && l->prior->photo;
    if (!chosen) chosen = l->inherits_inputs ? l->prior->photo : &usual_preparation;
    if (image_bytes(chosen->size) > DATA_MAX_FEATURES)
        return fail(error, KEEL_EINPUT, "--size %dx%d gives a photo more than %d values",
                    chosen->size.width, chosen->size.height, DATA_MAX_FEATURES);
    l->schema->shape = KEEL_SHAPE(chosen->size.height, chosen->size.width, IMAGE_CHANNELS);
    image_preparation own = *chosen;
    own.stretched = task_marks_photos(l->schema->task);
    l->schema->photo = arena_copy(l->memory, &own, sizeof own);
    return l->schema->photo ? KEEL_OK : fail_memory(error);
}

static keel_status find_and_check(photo_scan *p, photo_finder find, byte_source *list,
                                  keel_error *error) {
    loader *l = p->loader;
    sample_rows *rows = p->scan->rows;
    const char *root = l->options->root;
    if (list && root && path_kind_of(root) != PATH_FOLDER)
        return fail(error, KEEL_EINPUT, "--root: there is no folder %s", root);
    TRY(find(p, list, error));
    TRY(labels_read_classes(l, p->scan, error));
    checker c = {.photos = p, .start = machine_seconds()};
    TRY(check_candidates(&c, error));
    rows->count = c.kept;
    report_leftovers(&c);
    if (rows->count == 0) return fail(error, KEEL_EINPUT, "%s has no photos", rows->path);
    if (l->learning) find_empty_classes(p);
    return KEEL_OK;
}

keel_status scan_photos(loader *l, photo_finder find, byte_source *list, scan *s,
                        keel_error *error) {
    TRY(refuse_table_options(l, s, "photos", error));
    if (l->learning) TRY(choose_preparation(l, error));
    if (!l->schema->photo)
        return fail(error, KEEL_EINPUT, "%s holds photos, and the model takes %s", s->rows->path,
                    schema_input_kind(l->schema));
    if (l->schema->task == DATA_TASK_DETECT && !s->annotations)
        return fail(error, KEEL_EINPUT,
                    "%s has no boxes, and the model detects objects; give an `image xml` list, a "
                    "VOC folder, COCO JSON or YOLO's data.yaml",
                    s->rows->path);
    if (l->schema->task == DATA_TASK_SEGMENT && !s->has_masks)
        return fail(error, KEEL_EINPUT,
                    "%s has no masks, and the model segments photos; give a folder with images/ "
                    "and masks/, or a list with a photo and its mask on each line",
                    s->rows->path);
    s->rows->row_bytes = sizeof(photo);
    photo_scan p = {.loader = l, .scan = s, .is_list = list != NULL};
    keel_status status = find_and_check(&p, find, list, error);
    s->scratch_bytes += dictionary_bytes(&p.labels);
    dictionary_free(&p.labels);
    return status;
}
