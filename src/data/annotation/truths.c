#include "data/annotation/truths.h"

#include <inttypes.h>
#include <math.h>

#include "data/annotation/box_classes.h"

enum {
    /* Corners go to the nearest sixteenth of a pixel. That undoes YOLO's rounding to six decimals,
     * so that the same boxes are the same data in every format. */
    STEPS_PER_PIXEL = 16,
    PLACES_NAMED = 5,
};

/* Things of one kind that were mended, and where the first few are. */
typedef struct tally {
    size_t count;
    strbuf places;
} tally;

typedef struct settling {
    loader *loader;
    scan *scan;
    annotation_set *set;
    uint32_t *rows; /* of each annotation; NO_ENTRY if its photo was left out */
    tally dropped, clipped, misstated, turned;
} settling;

static void note(tally *t, const annotation *item, int64_t line, const photo *p) {
    if (++t->count > PLACES_NAMED) return;
    strbuf_format(&t->places, "%s%s", t->count > 1 ? ", " : "", item->file);
    if (line > 0) strbuf_format(&t->places, ":%" PRId64, line);
    if (item->line > 0) strbuf_format(&t->places, " (%s)", p->path);
}

static void warn(const settling *t, tally *found, const char *one, const char *many) {
    if (found->count > 0)
        report_warning(t->loader->reporter, "%zu %s: %s%s", found->count,
                       found->count > 1 ? many : one, strbuf_text(&found->places),
                       found->count > PLACES_NAMED ? " and more" : "");
    strbuf_free(&found->places);
}

/* ---- Shapes ---- */

static void check_stated_size(settling *t, const annotation *item, const photo *p) {
    image_size stated = item->stated_size, size = p->facts.size;
    if (stated.width == 0 || stated.height == 0 || size.width == 0) return;
    if (stated.width == size.width && stated.height == size.height) return;
    enum { FIRST_SIDEWAYS_ORIENTATION = 5 };
    bool is_turned = p->facts.orientation >= FIRST_SIDEWAYS_ORIENTATION &&
                     stated.width == size.height && stated.height == size.width;
    note(is_turned ? &t->turned : &t->misstated, item, item->line, p);
}

static float share_of(const annotation_set *set, float written, int side) {
    double pixels = set->in_shares ? (double)written * side : (double)written;
    double steps = floor(pixels * STEPS_PER_PIXEL + 0.5);
    return (float)(steps / ((double)side * STEPS_PER_PIXEL));
}

/* Leaves shares of the photo's sides in the box. False if nothing is left of it. */
static bool shape_box(settling *t, written_box *w, const photo *p) {
    const annotation *item = &t->set->items.items[w->owner];
    image_size size = p->facts.size;
    if (size.width == 0) return true; /* the photo is bad, and only the class is still checked */
    box whole = {share_of(t->set, w->left, size.width), share_of(t->set, w->top, size.height),
                 share_of(t->set, w->right, size.width), share_of(t->set, w->bottom, size.height)};
    box inside = box_clipped(whole);
    if (box_is_empty(inside)) {
        note(&t->dropped, item, w->line, p);
        return false;
    }
    if (whole.xmin < 0 || whole.ymin < 0 || whole.xmax > 1 || whole.ymax > 1)
        note(&t->clipped, item, w->line, p);
    w->left = inside.xmin, w->top = inside.ymin, w->right = inside.xmax, w->bottom = inside.ymax;
    return true;
}

static void refuse_shares(const settling *t) {
    const annotation_set *set = t->set;
    bool has_area = false;
    FOR_EACH (const written_box, w, set->boxes, set->box_count) {
        if (set->in_shares || w->right >= 2 || w->bottom >= 2) return;
        has_area |= w->left < w->right && w->top < w->bottom;
    }
    if (has_area)
        problem_add(set->problems, t->scan->rows->path, 0,
                    "every box lies in its photo's first pixels; this format counts pixels, not "
                    "shares of the sides");
}

static void shape_boxes(settling *t) {
    annotation_set *set = t->set;
    if (set->box_count > 0) refuse_shares(t);
    size_t kept = 0;
    for (size_t i = 0; i < set->box_count; i++) {
        written_box w = set->boxes[i];
        uint32_t row = t->rows[w.owner];
        if (row != NO_ENTRY && shape_box(t, &w, photo_at(t->scan->rows, row)))
            set->boxes[kept++] = w;
    }
    set->box_count = kept;
    warn(t, &t->dropped, "box is empty, inverted or outside its photo, and is dropped",
         "boxes are empty, inverted or outside their photo, and are dropped");
    warn(t, &t->clipped, "box crosses its photo's edge, and is clipped",
         "boxes cross their photo's edge, and are clipped");
}

/* ---- Each photo's truths ---- */

static keel_status find_rows(settling *t, keel_error *error) {
    annotation_set *set = t->set;
    sample_rows *rows = t->scan->rows;
    t->rows = ARENA_NEW(&set->memory, uint32_t, set->items.count);
    if (!t->rows) return fail_memory(error);
    for (size_t i = 0; i < set->items.count; i++) t->rows[i] = NO_ENTRY;
    for (uint32_t row = 0; row < rows->count; row++) {
        int32_t *number = &rows->targets[row].class_index;
        t->rows[*number] = row;
        check_stated_size(t, &set->items.items[*number], photo_at(rows, row));
        *number = 0;
    }
    warn(t, &t->misstated, "photo has another size than is stated, and its own is used",
         "photos have another size than is stated, and their own is used");
    warn(t, &t->turned,
         "photo was perhaps labelled sideways, without its EXIF orientation; see check --preview",
         "photos were perhaps labelled sideways, without their EXIF orientation; see check "
         "--preview");
    return KEEL_OK;
}

static keel_status give_truths(const settling *t, keel_error *error) {
    const annotation_set *set = t->set;
    const sample_rows *rows = t->scan->rows;
    truth_box *truths = ARENA_NEW(t->loader->memory, truth_box, set->box_count);
    if (!truths) return fail_memory(error);
    for (size_t i = 0; i < set->box_count; i++)
        photo_at(rows, t->rows[set->boxes[i].owner])->truth_count++;
    for (size_t row = 0, start = 0; row < rows->count; row++) {
        photo *p = photo_at(rows, row);
        p->truths = truths + start;
        start += p->truth_count;
        p->truth_count = 0;
    }
    for (size_t i = 0; i < set->box_count; i++) {
        const written_box *w = &set->boxes[i];
        photo *p = photo_at(rows, t->rows[w->owner]);
        truths[(size_t)(p->truths - truths) + p->truth_count++] =
            (truth_box){{w->left, w->top, w->right, w->bottom}, (int32_t)w->name, w->difficult};
    }
    return KEEL_OK;
}

static void report_backgrounds(const settling *t) {
    const sample_rows *rows = t->scan->rows;
    reporter *r = t->loader->reporter;
    size_t count = 0, first = 0;
    for (size_t row = 0; row < rows->count; row++)
        if (photo_at(rows, row)->truth_count == 0 && ++count == 1) first = row;
    if (count == rows->count)
        report_warning(r, "none of the %zu photos of %s has a box, such as %s", count, rows->path,
                       photo_at(rows, first)->path);
    else if (count > 0)
        report_notice(r, "%zu of %zu photos %s no box, and count%s as background, such as %s",
                      count, rows->count, count > 1 ? "have" : "has", count > 1 ? "" : "s",
                      photo_at(rows, first)->path);
}

keel_status truths_settle(loader *l, scan *s, keel_error *error) {
    settling t = {.loader = l, .scan = s, .set = s->annotations};
    TRY(find_rows(&t, error));
    shape_boxes(&t);
    TRY(box_classes_settle(l, s, error));
    TRY(give_truths(&t, error));
    if (l->problems.count == 0) report_backgrounds(&t);
    return KEEL_OK;
}
