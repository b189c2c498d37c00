#include "data/photo/reading.h"

#include <xxhash.h>

#include "base/files.h"
#include "base/transient.h"
#include "data/photo/marks.h"
#include "data/photo/names.h"
#include "data/schema.h"
#include "image/prepare.h"

enum {
    LIKENESS_SIDE = 224,
    ROOM_ALIGNMENT = 16,
    STACK_BYTES = 512 << 10,
    /* The file, the pixels and the half-resized ones, when each is too small to be mapped. */
    MOST_HEAP_BYTES = 3 * TRANSIENT_MAPPED_BYTES,
    /* What a decoder leaves with a thread's allocator; more counts against the limits. */
    USUAL_KEPT_BYTES = 1 << 20,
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

/* ---- Memory ---- */

static size_t aligned(size_t bytes) {
    return (size_t)ceil_div((int64_t)bytes, ROOM_ALIGNMENT) * ROOM_ALIGNMENT;
}

static size_t pixel_room(const photo_order *order) {
    return order->preparation ? aligned(image_bytes(order->preparation->size)) : 0;
}

static size_t marks_room(const photo_order *order) {
    switch (order->marks) {
    case MARKS_TALLIES: return MASK_MAX_VALUES * sizeof(value_tally);
    case MARKS_MATCHES: return matches_bytes(order->priors);
    case MARKS_LABELS: return image_area(order->preparation->size) * sizeof(uint16_t);
    case MARKS_WHOLE_MASK: return image_area(order->scanned->facts.size) * sizeof(uint16_t);
    default: return 0;
    }
}

size_t photo_room_bytes(const photo_order *order) {
    return pixel_room(order) + aligned(marks_room(order));
}

static uint64_t photo_bytes(const photo *p, const photo_order *order) {
    if (order->preparation)
        return p->file_bytes +
               image_prepare_bytes(&p->facts, order->preparation, &order->augmentation);
    image_preparation whole = likeness_of(&p->facts);
    return p->file_bytes + image_bytes(whole.size) +
           image_prepare_bytes(&p->facts, &whole, &(image_augmentation){0});
}

static uint64_t mask_bytes(const photo *file, const photo_order *order) {
    return file->file_bytes + mask_decode_bytes(&file->facts) +
           (order->marks == MARKS_LABELS ? mask_label_bytes(order->preparation->size) : 0);
}

static void add_file_needs(reading_needs *needs, const photo *p, uint64_t bytes, uint64_t extra) {
    if (bytes + extra > needs->alone) needs->alone = bytes + extra;
    uint64_t kept = p->facts.kept_bytes + (bytes < MOST_HEAP_BYTES ? bytes : MOST_HEAP_BYTES);
    if (kept > needs->kept) needs->kept = kept;
    /* A huge photo waits for its turn with its file in hand, unless that is huge too. */
    if (bytes > HUGE_PHOTO_BYTES) bytes = p->file_bytes > HUGE_PHOTO_BYTES ? 0 : p->file_bytes;
    if (bytes + extra > needs->beside) needs->beside = bytes + extra;
}

/* A photo is released before its mask is read. */
void reading_needs_add(reading_needs *needs, const photo *p, const photo_order *order) {
    add_file_needs(needs, p, photo_bytes(p, order),
                   order->marks == MARKS_MATCHES ? matching_bytes(order->priors, p) : 0);
    if (p->mask) add_file_needs(needs, &p->mask->file, mask_bytes(&p->mask->file, order), 0);
}

uint64_t photo_crew_bytes(int threads, reading_needs needs) {
    return needs.alone + (uint64_t)(threads - 1) * needs.beside +
           (uint64_t)threads * (needs.kept + STACK_BYTES);
}

uint64_t limited_crew_bytes(int threads) {
    return photo_crew_bytes(threads, (reading_needs){.kept = MOST_HEAP_BYTES + USUAL_KEPT_BYTES});
}

/* ---- While the job is let go ---- */

/* Of one file. It holds copies of all that it needs of the job. */
typedef struct reading {
    crew_worker *worker;
    photo_order order;
    image_preparation preparation;
    bool is_mask, was_scanned;
    photo scanned;

    photo found;
    image_file file;
    uint64_t bytes;
    bool is_stray;
} reading;

static keel_status make_room(reading *r, uint64_t bytes, keel_error *error) {
    reading_limits limits = r->order.limits;
    if (limits.threads == 0) limits = (reading_limits){HUGE_PHOTO_BYTES, UINT64_MAX, 1};
    /* In time, every thread reads such a photo. */
    int64_t unusual = max_i64((int64_t)r->found.facts.kept_bytes - USUAL_KEPT_BYTES, 0);
    r->bytes = bytes + (uint64_t)(unusual * (limits.threads - 1));
    if (r->bytes > limits.alone)
        return fail(error, KEEL_EINPUT, "%s does not fit in memory", r->found.path);
    if (bytes <= limits.beside || crew_take_floor(r->worker)) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "%s is no longer wanted", r->found.path);
}

static keel_status fail_changed(const reading *r, keel_error *error) {
    return fail(error, KEEL_EINPUT, "%s has changed since the data was scanned", r->found.path);
}

static keel_status fetch(reading *r, keel_error *error) {
    photo *p = &r->found;
    r->is_stray = r->order.may_be_stray && !holds_picture(p->path);
    if (r->is_stray) return KEEL_OK;
    keel_status status = file_size(p->path, &p->file_bytes, error);
    if (status != KEEL_OK && r->was_scanned) error_append(error, "; it was there during the scan");
    TRY(status);
    if (r->was_scanned && p->file_bytes != r->scanned.file_bytes) return fail_changed(r, error);
    TRY(make_room(r, p->file_bytes, error));
    TRY(image_file_read(p->path, &r->file, error));
    p->file_hash = XXH3_64bits(r->file.data, r->file.bytes);
    if (r->was_scanned && p->file_hash != r->scanned.file_hash) return fail_changed(r, error);
    TRY(image_probe(&r->file, &p->facts, error));
    return make_room(r, (r->is_mask ? mask_bytes : photo_bytes)(p, &r->order), error);
}

/* ---- With the job in hand ---- */

image_view photo_view(const photo_order *order, const photo *p) {
    return view_draw(p->facts.size, p->truths, p->truth_count, order->preparation,
                     &order->augmentation, order->key);
}

/* Decoding all of it also proves that training can. */
static keel_status find_likeness(const image_file *file, photo *p, keel_error *error) {
    image_preparation whole = likeness_of(&p->facts);
    image small;
    TRY(image_create(whole.size, &small, error));
    keel_status status = image_prepare(file, &p->facts, &whole, &(image_augmentation){0},
                                       (sample_key){0}, small.pixels, error);
    p->likeness =
        XXH3_64bits_withSeed(small.pixels, image_bytes(whole.size), (uint64_t)whole.size.width);
    image_destroy(&small);
    return status;
}

static keel_status decode_photo(const reading *r, photo_job *job, keel_error *error) {
    const photo_order *o = &job->order;
    if (!o->preparation) return find_likeness(&r->file, &job->described, error);
    const photo *p = o->scanned ? o->scanned : &r->found;
    image_view view = photo_view(o, p);
    TRY(image_render(&r->file, &p->facts, o->preparation, view,
                     colour_draw(&o->augmentation, o->key), job->pixels, error));
    if (o->marks != MARKS_MATCHES) return KEEL_OK;
    return match_in_view(o->priors, p, view, job->marks, error);
}

static keel_status check_mask_size(const reading *r, const photo_job *job, keel_error *error) {
    image_size own = r->found.facts.size, wanted = job->described.facts.size;
    if (own.width == wanted.width && own.height == wanted.height) return KEEL_OK;
    bool was_turned = own.width == wanted.height && own.height == wanted.width &&
                      job->described.facts.orientation > 1;
    return fail(error, KEEL_EINPUT, "%s: the mask is %dx%d, and its photo %s is %dx%d%s",
                r->found.path, own.width, own.height, strbuf_text(&job->path), wanted.width,
                wanted.height, was_turned ? " once turned upright by its EXIF orientation" : "");
}

/* For a mask that looks like a photo. A lossy file in front of it can be no mask itself. */
static void suspect_the_order(const photo_job *job, keel_error *error) {
    if (job->described.facts.pixels != PIXELS_LOSSY)
        error_append(error, "; if it is the photo, it must come first on its line");
}

static keel_status use_mask(const reading *r, const image_mask *pixels, photo_job *job,
                            keel_error *error) {
    const photo_order *o = &job->order;
    if (o->marks == MARKS_LABELS)
        return mask_label_view(pixels, o->scanned->mask, photo_view(o, o->scanned),
                               o->preparation->size, job->marks, error);
    if (o->marks == MARKS_WHOLE_MASK) {
        mask_label_whole(pixels, o->scanned->mask, job->marks);
        return KEEL_OK;
    }
    job->described_mask = (photo_mask){.file = r->found, .tallies = job->marks};
    job->described_mask.file.path = o->mask_path;
    if (mask_tally(pixels, &job->described_mask)) return KEEL_OK;
    keel_status status =
        fail(error, KEEL_EINPUT,
             "%s: the mask has more than %d values, like a photo or a mask with smoothed edges",
             r->found.path, MASK_MAX_VALUES);
    suspect_the_order(job, error);
    return status;
}

static keel_status decode_mask(const reading *r, photo_job *job, keel_error *error) {
    if (!r->was_scanned) TRY(check_mask_size(r, job, error));
    image_mask pixels;
    keel_status status = mask_decode(&r->file, &r->found.facts, &pixels, error);
    if (r->found.facts.pixels == PIXELS_LOSSY) suspect_the_order(job, error);
    TRY(status);
    status = use_mask(r, &pixels, job, error);
    image_destroy(&pixels.stored);
    return status;
}

static void describe(const reading *r, photo_job *job) {
    job->described = r->found;
    job->described.path = NULL;
    job->bytes = r->bytes;
}

/* False if the job has failed or been withdrawn. */
static bool read_file(photo_job *job, crew_worker *worker, const char *path, const photo *scanned,
                      bool is_mask) {
    reading r = {
        .worker = worker, .order = job->order, .is_mask = is_mask, .was_scanned = scanned != NULL};
    if (r.order.preparation) {
        r.preparation = *r.order.preparation;
        r.order.preparation = &r.preparation;
    }
    if (scanned) r.scanned = *scanned;
    r.found.path = crew_let_go(worker, path);
    keel_error error;
    keel_status status = fetch(&r, &error);
    bool is_wanted = crew_take_back(worker);
    if (is_wanted) {
        if (!is_mask) describe(&r, job);
        if (status == KEEL_OK && !r.is_stray)
            status = (is_mask ? decode_mask : decode_photo)(&r, job, &error);
        if (status != KEEL_OK) strbuf_format(&job->problem, "%s", error.message);
        job->status = status;
        job->is_stray = r.is_stray;
    }
    image_file_release(&r.file);
    return is_wanted && status == KEEL_OK;
}

void photo_read(crew_job *link, crew_worker *worker) {
    photo_job *job = (photo_job *)link;
    const photo_order *o = &job->order;
    job->marks = job->pixels + pixel_room(o);
    if (o->marks != MARKS_WHOLE_MASK &&
        !read_file(job, worker, strbuf_text(&job->path), o->scanned, false))
        return;
    if (o->marks == MARKS_TALLIES)
        (void)read_file(job, worker, o->mask_path, NULL, true);
    else if (o->marks == MARKS_LABELS || o->marks == MARKS_WHOLE_MASK)
        (void)read_file(job, worker, o->scanned->mask->file.path, &o->scanned->mask->file, true);
}
