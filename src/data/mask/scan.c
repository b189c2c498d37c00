/* Photos with masks: from the values that the check found to classes. */
#include <string.h>

#include "data/mask/classes.h"
#include "data/photo/scan.h"

static uint16_t label_of(const data_schema *schema, mask_value v) {
    for (size_t c = 0; c < schema->class_count; c++)
        if (schema->masks.values[c] == v) return (uint16_t)c;
    return NO_LABEL;
}

static void refuse_value(loader *l, const sample_rows *rows, size_t sample, const value_tally *t,
                         size_t others) {
    strbuf more = {0};
    if (others > 0) strbuf_format(&more, ", and so %s %zu more", others > 1 ? "are" : "is", others);
    problem_add(&l->problems, rows->path, rows->lines[sample],
                "%s: the value %s (%u pixel%s) is out of range%s: the %zu classes of %s do not "
                "have it, and it is not ignored%s",
                photo_at(rows, sample)->mask->file.path, show_mask_value(t->value).text, t->pixels,
                t->pixels > 1 ? "s" : "", strbuf_text(&more), l->schema->class_count,
                l->classes ? l->classes : "the training data", l->learning ? " (--ignore)" : "");
    strbuf_free(&more);
}

static void label_mask(loader *l, const sample_rows *rows, size_t sample) {
    const photo_mask *mask = photo_at(rows, sample)->mask;
    const value_tally *commonest = NULL;
    size_t unknown = 0;
    FOR_EACH (value_tally, t, mask->tallies, mask->tally_count) {
        t->label = label_of(l->schema, t->value);
        if (t->label != NO_LABEL || t->value == l->schema->masks.ignored) continue;
        unknown++;
        if (!commonest || t->pixels > commonest->pixels) commonest = t;
    }
    if (commonest) refuse_value(l, rows, sample, commonest, unknown - 1);
}

static bool is_just_0_and_255(const photo_mask *mask) {
    return mask && mask->tally_count == 2 && mask->tallies[0].value == 0 &&
           mask->tallies[1].value == UINT8_MAX;
}

/* Such a mask may be background with a gap, or come from a tool that writes 255 for 1. */
static void warn_of_white_masks(loader *l, const sample_rows *rows) {
    size_t count = 0, first = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (is_just_0_and_255(photo_at(rows, i)->mask) && ++count == 1) first = i;
    if (count == 0) return;
    report_warning(l->reporter,
                   "%zu of the %zu masks of %s %s just 0 and 255, such as %s; 255 is ignored, and "
                   "is no foreground (--ignore)",
                   count, rows->count, rows->path, count > 1 ? "are" : "is",
                   photo_at(rows, first)->mask->file.path);
}

/* Tools that shrink PNG files give each a palette of its own, and number the colours anew. */
static void warn_of_unlike_palettes(loader *l, const sample_rows *rows) {
    struct {
        const char *path;
        rgb colour;
    } first[PALETTE_ENTRIES] = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const photo_mask *mask = photo_at(rows, i)->mask;
        for (size_t k = 0; mask && k < mask->tally_count; k++) {
            const value_tally *t = &mask->tallies[k];
            if (!t->is_index) continue;
            if (!first[t->value].path) {
                first[t->value].path = mask->file.path;
                first[t->value].colour = t->colour;
            }
            if (memcmp(&first[t->value].colour, &t->colour, sizeof t->colour) == 0) continue;
            report_warning(l->reporter,
                           "%s and %s give the index %d different colours; the index is the class, "
                           "so save the masks as RGB if the colours are meant",
                           first[t->value].path, mask->file.path, t->value);
            return;
        }
    }
}

/* A grey photo has too few levels to be refused as a mask. */
static void warn_of_photo_as_mask(loader *l, const sample_rows *rows) {
    enum { MANY_VALUES = 128 };
    for (size_t i = 0; i < rows->count; i++) {
        const photo_mask *mask = photo_at(rows, i)->mask;
        if (!mask || mask->tally_count < MANY_VALUES) continue;
        report_warning(l->reporter,
                       "%s has %zu values, which is many for one mask; if it is the photo, it must "
                       "come first on its line",
                       mask->file.path, (size_t)mask->tally_count);
        return;
    }
}

static keel_status settle(loader *l, const scan *s, mask_census *census, keel_error *error) {
    const sample_rows *rows = s->rows;
    census_take(rows, census);
    if (census->count == 0)
        return fail(error, KEEL_EINPUT, "%s has no mask that can be read", rows->path);
    warn_of_unlike_palettes(l, rows);
    warn_of_photo_as_mask(l, rows);
    TRY(l->learning
            ? mask_classes_learn(l, s, census, error)
            : mask_check_foreground(l, rows->path, census, l->schema->masks.ignored, error));
    if (l->schema->masks.ignored == UINT8_MAX) warn_of_white_masks(l, rows);
    for (size_t i = 0; i < rows->count; i++)
        if (photo_at(rows, i)->mask) label_mask(l, rows, i);
    return KEEL_OK;
}

keel_status scan_masks(loader *l, photo_finder find, byte_source *list, scan *s,
                       keel_error *error) {
    data_task *task = &l->schema->task;
    if (*task != DATA_TASK_AUTO && *task != DATA_TASK_SEGMENT)
        return fail(error, KEEL_EINPUT, "%s holds photos with masks, and %s", s->rows->path,
                    l->learning ? "the task is not segmentation; try --model resnet18-unet"
                                : "the model does not segment");
    *task = DATA_TASK_SEGMENT;
    s->has_masks = true;
    TRY(scan_photos(l, find, list, s, error));
    mask_census census = {0};
    return settle(l, s, &census, error);
}
