#include "data/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/file_control.h"
#include "data/idx/idx.h"
#include "data/photo/list.h"
#include "data/photo/names.h"
#include "data/photo/queue.h"
#include "data/stream.h"
#include "data/walk.h"
#include "image/prepare.h"

enum {
    FEWEST_PHOTOS_AHEAD = 16,
    PHOTOS_PER_THREAD = 2,
    /* No scan tells the photos' sizes. So reading gets this, which suits a camera's JPEGs, and all
     * that is spare. The threads divide one of so many shares, and one large photo has the rest. */
    LEAST_READING_BYTES = 32 << 20,
    READING_SHARES = 4,
};

struct input_stream {
    input_request request;
    reporter *reporter;

    size_t paths_begun;
    file_walk walk;
    bool path_is_barren; /* the one being walked has given no file yet */
    list_walk *list;     /* if that one is a list of photos */

    /* Tables and IDX files are read one at a time. */
    sample_stream *file;
    const char *file_path;
    keel_error fault;

    /* Photos are read ahead. */
    photo_crew readers;
    photo_queue photos;
    photo_order order;
    bool oldest_was_given;
};

/* ---- Files ---- */

typedef struct input_file {
    const char *path; /* NULL after the last */
    const char *problem;
} input_file;

static bool is_passed_over(const input_stream *s, const walk_entry *entry) {
    const input_request *r = &s->request;
    if (!entry->was_found) return false;
    if (r->schema->photo) return !seems_picture(entry->path);
    if (r->schema->channels && idx_is_named_labels(entry->path)) return true;
    return r->output && paths_are_same(entry->path, r->output);
}

static keel_status begin_path(input_stream *s, keel_error *error) {
    const input_request *r = &s->request;
    const char *path = r->paths[s->paths_begun++];
    if (r->schema->photo && !seems_picture(path))
        TRY(list_walk_open(path, r->root, r->spelling.header, &s->list, error));
    s->walk.start = s->list ? NULL : path;
    s->path_is_barren = !s->list;
    return KEEL_OK;
}

static keel_status next_listed(input_stream *s, input_file *file, keel_error *error) {
    listed_photo next;
    TRY(list_walk_next(s->list, &next, error));
    *file = (input_file){next.path, next.problem};
    if (next.path) return KEEL_OK;
    list_walk_close(s->list);
    s->list = NULL;
    return KEEL_OK;
}

static keel_status next_file(input_stream *s, input_file *file, keel_error *error) {
    const input_request *r = &s->request;
    for (*file = (input_file){0};;) {
        if (s->list) TRY(next_listed(s, file, error));
        if (file->path) return KEEL_OK;
        walk_entry entry;
        TRY(walk_next(&s->walk, &entry, error));
        if (entry.is_unreadable_folder) {
            *file = (input_file){.path = entry.path, .problem = "the folder cannot be read"};
        } else if (entry.path) {
            if (is_passed_over(s, &entry)) continue;
            file->path = entry.path;
        } else if (s->path_is_barren) {
            file->path = r->paths[s->paths_begun - 1];
            file->problem =
                r->schema->photo ? "the folder holds no photo" : "the folder holds no file";
        } else if (s->paths_begun < r->path_count) {
            TRY(begin_path(s, error));
            continue;
        }
        s->path_is_barren = false;
        return KEEL_OK;
    }
}

static keel_status walk_to(file_walk *walk, const char *file, bool *included, keel_error *error) {
    walk_entry entry;
    do {
        TRY(walk_next(walk, &entry, error));
        *included = entry.path && paths_are_same(entry.path, file);
    } while (entry.path && !*included);
    return KEEL_OK;
}

keel_status inputs_include(const input_request *request, const char *file, bool *included,
                           keel_error *error) {
    *included = false;
    /* Among photos, an earlier job's results are a stray file, and not read. */
    bool is_stray = request->schema->photo && !seems_picture(file);
    for (size_t i = 0; !*included && i < request->path_count; i++) {
        file_walk walk = {.start = request->paths[i]};
        keel_status status = KEEL_OK;
        if (is_stray)
            *included = paths_are_same(walk.start, file);
        else
            status = walk_to(&walk, file, included, error);
        walk_end(&walk);
        TRY(status);
    }
    return KEEL_OK;
}

/* ---- Tables and IDX files ---- */

/* A file that cannot be read, or no further, is one bad input. */
static keel_status blame_file(input_stream *s, keel_status status, input_record *record,
                              keel_error *error) {
    if (status != KEEL_EINPUT && status != KEEL_ESYSTEM)
        return fail(error, status, "%s", s->fault.message);
    *record = (input_record){.path = s->file_path, .problem = s->fault.message, .kept = ""};
    return KEEL_OK;
}

static keel_status next_stored(input_stream *s, float *features, input_record *record,
                               keel_error *error) {
    const input_request *r = &s->request;
    for (;;) {
        if (!s->file) {
            input_file file;
            TRY(next_file(s, &file, error));
            *record = (input_record){!file.path, file.path, .problem = file.problem, .kept = ""};
            if (!file.path || file.problem) return KEEL_OK;
            s->file_path = file.path;
            keel_status status = stream_open(file.path, r->schema, r->spelling, r->keep,
                                             s->reporter, &s->file, &s->fault);
            if (status != KEEL_OK) return blame_file(s, status, record, error);
        }
        stream_record next;
        keel_status status = stream_next(s->file, features, &next, &s->fault);
        *record = (input_record){
            .path = s->file_path, .line = next.line, .problem = next.problem, .kept = next.kept};
        if (status == KEEL_OK && !next.end) return KEEL_OK;
        stream_close(s->file);
        s->file = NULL;
        if (status != KEEL_OK) return blame_file(s, status, record, error);
    }
}

/* ---- Photos ---- */

static size_t photos_ahead(const input_request *r) {
    return (size_t)max_i64(FEWEST_PHOTOS_AHEAD,
                           (int64_t)PHOTOS_PER_THREAD * photo_threads(r->threads));
}

static reading_limits limits_of(const input_request *r) {
    int threads = photo_threads(r->threads);
    uint64_t portion = (LEAST_READING_BYTES + r->spare) / READING_SHARES;
    uint64_t each = portion / (uint64_t)threads;
    return (reading_limits){.beside = each < HUGE_PHOTO_BYTES ? each : HUGE_PHOTO_BYTES,
                            .alone = portion * (READING_SHARES - 1),
                            .threads = threads};
}

uint64_t inputs_photo_limit(const input_request *request) {
    return limits_of(request).alone;
}

uint64_t inputs_spare_for(uint64_t photo_bytes) {
    int64_t portion = ceil_div((int64_t)photo_bytes, READING_SHARES - 1);
    return (uint64_t)max_i64(portion * READING_SHARES - LEAST_READING_BYTES, 0);
}

static keel_status open_photos(input_stream *s, keel_error *error) {
    const input_request *r = &s->request;
    if (r->keep)
        return fail(error, KEEL_EINPUT, "--keep is for tables, and the model takes photos");
    s->order = (photo_order){.preparation = r->schema->photo, .limits = limits_of(r)};
    TRY(photo_crew_open(&s->readers, s->order.limits.threads, s->reporter, error));
    return photo_queue_open(&s->photos, &s->readers, photos_ahead(r), photo_room_bytes(&s->order),
                            error);
}

static keel_status queue_photos(input_stream *s, keel_error *error) {
    while (!photo_queue_is_full(&s->photos)) {
        input_file file;
        TRY(next_file(s, &file, error));
        if (!file.path) break;
        if (file.problem)
            photo_queue_add_problem(&s->photos, file.path, file.problem);
        else
            photo_queue_add(&s->photos, file.path, s->order);
    }
    return KEEL_OK;
}

static keel_status next_photo(input_stream *s, float *features, input_record *record,
                              keel_error *error) {
    if (s->oldest_was_given) photo_queue_drop_oldest(&s->photos);
    s->oldest_was_given = false;
    TRY(queue_photos(s, error));
    *record = (input_record){.end = s->photos.count == 0, .kept = ""};
    if (record->end) return KEEL_OK;
    const photo_job *job;
    TRY(photo_queue_oldest(&s->photos, &job, error));
    s->oldest_was_given = true;
    record->path = strbuf_text(&job->path);
    record->facts = job->described.facts;
    record->file_bytes = job->described.file_bytes;
    record->reading_bytes = job->bytes;
    if (job->status == KEEL_OK)
        image_to_floats(job->pixels, s->request.schema->photo, features);
    else
        record->problem = strbuf_text(&job->problem);
    return KEEL_OK;
}

/* ---- Either kind ---- */

uint64_t inputs_bytes(const input_request *request) {
    const image_preparation *preparation = request->schema->photo;
    if (!preparation) return 0;
    return photo_queue_bytes(photos_ahead(request), image_bytes(preparation->size)) +
           limited_crew_bytes(photo_threads(request->threads)) + LEAST_READING_BYTES;
}

keel_status inputs_open(const input_request *request, reporter *r, input_stream **stream,
                        keel_error *error) {
    *stream = NULL;
    input_stream *s = calloc(1, sizeof *s);
    if (!s) return fail_memory(error);
    s->request = *request;
    s->reporter = r;
    keel_status status = request->schema->photo ? open_photos(s, error) : KEEL_OK;
    if (status == KEEL_OK)
        *stream = s;
    else
        inputs_close(s);
    return status;
}

keel_status inputs_next(input_stream *stream, float *features, input_record *record,
                        keel_error *error) {
    const data_schema *schema = stream->request.schema;
    TRY(schema->photo ? next_photo(stream, features, record, error)
                      : next_stored(stream, features, record, error));
    if (record->problem) memset(features, 0, schema_features(schema) * sizeof *features);
    return KEEL_OK;
}

keel_status inputs_rest(input_stream *stream, keel_error *error) {
    return photo_queue_finish(&stream->photos, error);
}

void inputs_close(input_stream *stream) {
    if (!stream) return;
    photo_queue_close(&stream->photos);
    photo_crew_close(&stream->readers);
    stream_close(stream->file);
    list_walk_close(stream->list);
    walk_end(&stream->walk);
    free(stream);
}
