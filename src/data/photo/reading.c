#include "data/photo/reading.h"

#include <xxhash.h>

#include "base/files.h"
#include "base/transient.h"
#include "data/photo/names.h"
#include "data/schema.h"
#include "image/prepare.h"

enum {
    LIKENESS_SIDE = 224,
    STACK_BYTES = 512 << 10,
    /* The file, the pixels and the half-resized ones, when each is too small to be mapped. */
    MOST_HEAP_BYTES = 3 * TRANSIENT_MAPPED_BYTES,
};

/* All of the photo, made small. It is the same for every model, so that the validation split is. */
static image_preparation likeness_of(const image_facts *facts) {
    image_size size = facts->size;
    int64_t shorter = min_i64(size.width, size.height), side = min_i64(shorter, LIKENESS_SIDE);
    image_preparation whole = usual_preparation;
    whole.size =
        (image_size){(int)(size.width * side / shorter), (int)(size.height * side / shorter)};
    whole.crop_share = 1;
    return whole;
}

static uint64_t read_bytes(const photo *p, const photo_order *order) {
    if (order->preparation)
        return p->file_bytes +
               image_prepare_bytes(&p->facts, order->preparation, &order->augmentation);
    image_preparation whole = likeness_of(&p->facts);
    return p->file_bytes + image_bytes(whole.size) +
           image_prepare_bytes(&p->facts, &whole, &(image_augmentation){0});
}

void reading_needs_add(reading_needs *needs, const photo *p, const photo_order *order) {
    uint64_t bytes = read_bytes(p, order);
    if (bytes > needs->alone) needs->alone = bytes;
    uint64_t kept = p->facts.kept_bytes + (bytes < MOST_HEAP_BYTES ? bytes : MOST_HEAP_BYTES);
    if (kept > needs->kept) needs->kept = kept;
    /* A huge photo waits for its turn with its file in hand, unless that is huge too. */
    if (bytes > HUGE_PHOTO_BYTES) bytes = p->file_bytes > HUGE_PHOTO_BYTES ? 0 : p->file_bytes;
    if (bytes > needs->beside) needs->beside = bytes;
}

uint64_t photo_crew_bytes(int threads, reading_needs needs) {
    return needs.alone + (uint64_t)(threads - 1) * needs.beside +
           (uint64_t)threads * (needs.kept + STACK_BYTES);
}

/* ---- While the job is let go ---- */

/* Holds copies of all that it needs of the job. */
typedef struct reading {
    crew_worker *worker;
    photo_order order;
    image_preparation preparation;
    photo scanned;

    photo found;
    image_file file;
    bool is_stray;
} reading;

static keel_status make_room(const reading *r, uint64_t bytes, keel_error *error) {
    if (bytes <= HUGE_PHOTO_BYTES || crew_take_floor(r->worker)) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "%s is no longer wanted", r->found.path);
}

static keel_status fail_changed(const reading *r, keel_error *error) {
    return fail(error, KEEL_EINPUT, "%s has changed since the data was scanned", r->found.path);
}

static keel_status fetch(reading *r, keel_error *error) {
    photo *p = &r->found;
    const photo *scanned = r->order.scanned;
    r->is_stray = r->order.may_be_stray && !holds_picture(p->path);
    if (r->is_stray) return KEEL_OK;
    keel_status status = file_size(p->path, &p->file_bytes, error);
    if (status != KEEL_OK && scanned) error_append(error, "; it was there during the scan");
    TRY(status);
    if (scanned && p->file_bytes != scanned->file_bytes) return fail_changed(r, error);
    TRY(make_room(r, p->file_bytes, error));
    TRY(image_file_read(p->path, &r->file, error));
    p->file_hash = XXH3_64bits(r->file.data, r->file.bytes);
    if (scanned && p->file_hash != scanned->file_hash) return fail_changed(r, error);
    TRY(image_probe(&r->file, &p->facts, error));
    return make_room(r, read_bytes(p, &r->order), error);
}

/* ---- With the job in hand ---- */

/* Decoding all of it also proves that training can. */
static keel_status describe(const reading *r, photo *described, keel_error *error) {
    image_preparation whole = likeness_of(&r->found.facts);
    image small;
    TRY(image_create(whole.size, &small, error));
    keel_status status = image_prepare(&r->file, &r->found.facts, &whole, &(image_augmentation){0},
                                       (sample_key){0}, small.pixels, error);
    *described = r->found;
    described->path = NULL;
    described->likeness =
        XXH3_64bits_withSeed(small.pixels, image_bytes(whole.size), (uint64_t)whole.size.width);
    image_destroy(&small);
    return status;
}

static keel_status decode(const reading *r, photo_job *job, keel_error *error) {
    const photo_order *o = &r->order;
    if (!o->preparation) return describe(r, &job->described, error);
    return image_prepare(&r->file, &r->found.facts, o->preparation, &o->augmentation, o->key,
                         job->pixels, error);
}

void photo_read(crew_job *link, crew_worker *worker) {
    photo_job *job = (photo_job *)link;
    reading r = {.worker = worker, .order = job->order};
    if (r.order.preparation) {
        r.preparation = *r.order.preparation;
        r.order.preparation = &r.preparation;
    }
    if (r.order.scanned) {
        r.scanned = *r.order.scanned;
        r.order.scanned = &r.scanned;
    }
    r.found.path = crew_let_go(worker, strbuf_text(&job->path));
    keel_error error;
    keel_status status = fetch(&r, &error);
    if (crew_take_back(worker)) {
        if (status == KEEL_OK && !r.is_stray) status = decode(&r, job, &error);
        if (status != KEEL_OK) strbuf_format(&job->problem, "%s", error.message);
        job->status = status;
        job->is_stray = r.is_stray;
    }
    image_file_release(&r.file);
}
