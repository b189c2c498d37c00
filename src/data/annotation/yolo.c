#include "data/annotation/yolo.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "base/text_number.h"
#include "data/schema.h"
#include "data/table/cells.h"

enum {
    BOX_NUMBERS = 4,
    LEAST_POLYGON_NUMBERS = 6,
    LARGEST_SHARE = 2, /* a box may cross the edge, but beyond this it is written in pixels */
};

/* ---- data.yaml ---- */

static bool read_whole(const char *text, size_t limit, size_t *number) {
    double value;
    if (!text || read_coordinate(text, &value)) return false;
    if (value != floor(value) || value < 0 || value >= (double)limit) return false;
    *number = (size_t)value;
    return true;
}

static setting read_paths(setting_reader *r, const setting *s) {
    if (!s) return (setting){0};
    setting list = s->kind == SETTING_LIST ? *s : (setting){.items = s, .count = 1};
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].kind != SETTING_TEXT)
            setting_reject(r, &list.items[i], "%s must be a path, or a list of paths", s->key);
    return list;
}

/* The texts by class number, with NULL in the gaps of a map. */
static const char **number_names(setting_reader *r, const setting *names, size_t *count) {
    size_t *numbers = ARENA_NEW(r->memory, size_t, names->count);
    *count = 0;
    for (size_t i = 0; numbers && i < names->count; i++) {
        const setting *item = &names->items[i];
        numbers[i] = i;
        if (names->kind == SETTING_MAP && !read_whole(item->key, DATA_MAX_CLASSES, &numbers[i]))
            setting_reject(r, item, "names: the key '%s' must be a class number below %d",
                           show_text(item->key).text, DATA_MAX_CLASSES);
        if (!item->text || !item->text[strspn(item->text, " \t")])
            setting_reject(r, item, "names: class %zu needs a name", numbers[i]);
        if (numbers[i] >= *count) *count = numbers[i] + 1;
    }
    const char **texts = numbers ? ARENA_NEW(r->memory, const char *, *count) : NULL;
    for (size_t i = 0; texts && i < names->count; i++) {
        const setting *item = &names->items[i];
        if (texts[numbers[i]] && r->problems.count == 0)
            setting_reject(r, item, "names: class %zu is named twice", numbers[i]);
        texts[numbers[i]] = item->text;
    }
    return texts;
}

/* With `nc` alone, each class is named by its number. */
static const char **read_names(setting_reader *r, const setting *root, size_t *count) {
    const setting *names = setting_find(root, "names"), *nc = setting_find(root, "nc");
    if (nc && !read_whole(nc->text, DATA_MAX_CLASSES + 1, count)) {
        setting_reject(r, nc, "nc must be a count of classes, up to %d", DATA_MAX_CLASSES);
    } else if (names ? names->count == 0 : !nc) {
        setting_reject(r, names ? names : &(setting){.source = root->source},
                       "names must list the classes, like names: [cat, dog]");
    } else if (names && nc && *count != names->count) {
        setting_reject(r, nc, "nc is %zu, and there are %zu names", *count, names->count);
    } else if (names) {
        return number_names(r, names, count);
    } else {
        const char **texts = ARENA_NEW(r->memory, const char *, *count);
        for (size_t i = 0; texts && i < *count; i++) texts[i] = arena_format(r->memory, "%zu", i);
        return texts;
    }
    return NULL;
}

static const char **read_description(setting_reader *r, const char *text, yolo_description *d) {
    setting root;
    if (!setting_from_yaml(r, text, d->path, true, &root)) return NULL;
    if (root.kind != SETTING_MAP) {
        setting_reject(r, &root, "a data set's YAML file needs the keys train and names");
        return NULL;
    }
    const setting *base = setting_find(&root, "path");
    if (base && !base->text) setting_reject(r, base, "path must be a folder");
    d->root = base ? base->text : NULL;
    d->train = read_paths(r, setting_find(&root, "train"));
    static const char *const val_keys[] = {"val", "valid", "validation"};
    for (size_t i = 0; d->val.count == 0 && i < COUNT(val_keys); i++)
        d->val = read_paths(r, setting_find(&root, val_keys[i]));
    d->has_keypoints = setting_find(&root, "kpt_shape") != NULL;
    return read_names(r, &root, &d->number_count);
}

keel_status yolo_describe(annotation_set *set, const char *path, yolo_description *d,
                          keel_error *error) {
    *d = (yolo_description){.path = arena_text(&set->memory, path)};
    if (!d->path) return fail_memory(error);
    char *text;
    TRY(text_read_file(&set->memory, path, ANNOTATION_MAX_BYTES, &text, error));
    setting_reader r = {.memory = &set->memory};
    const char **texts = read_description(&r, text, d);
    TRY(setting_reader_finish(&r, error));
    d->names = ARENA_NEW(&set->memory, uint32_t, d->number_count);
    if (!texts || !d->names) return fail_memory(error);
    set->declares_names = set->in_shares = true;
    for (size_t i = 0; i < d->number_count; i++) {
        d->names[i] = NO_ENTRY;
        if (texts[i]) TRY(annotations_name(set, texts[i], &d->names[i], error));
    }
    return KEEL_OK;
}

/* ---- Label files ---- */

typedef struct label_line {
    annotation_set *set;
    const char *path;
    int64_t number;
    char *rest;
} label_line;

static PRINTF_LIKE(2, 3) bool complain(const label_line *l, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_add_list(l->set->problems, l->path, l->number, format, arguments);
    va_end(arguments);
    return false;
}

static const char *next_field(label_line *l) {
    const char *field = NULL;
    while (l->rest && (!field || !*field)) field = strsep(&l->rest, " \t");
    return field && *field ? field : NULL;
}

static bool read_class(const label_line *l, const yolo_description *d, const char *field,
                       uint32_t *name) {
    size_t number;
    if (read_whole(field, d->number_count, &number) && d->names[number] != NO_ENTRY) {
        *name = d->names[number];
        return true;
    }
    if (read_coordinate(field, &(double){0}))
        return complain(l,
                        "the line starts with \"%s\"; a class number is wanted, then x, y, width "
                        "and height, with blanks between",
                        show_text(field).text);
    return complain(l, "the class %s has no name in %s, whose numbers end at %zu",
                    show_text(field).text, d->path, d->number_count - 1);
}

/* No share reaches a thousand, so a comma can only be a decimal mark. */
static bool read_share(const label_line *l, const char *field, double *value) {
    size_t length = strlen(field);
    if (!parse_number(field, length, '.', value) && !parse_number(field, length, ',', value))
        return complain(l, "\"%s\" %s", show_text(field).text, CELL_NOT_A_NUMBER);
    if (fabs(*value) <= LARGEST_SHARE) return true;
    return complain(l, "%s is no share of the photo's side; YOLO's values lie between 0 and 1",
                    show_text(field).text);
}

/* A centre and a size, or else the points of an outline, which gives the box around them. */
static bool read_corners(label_line *l, const yolo_description *d, written_box *written) {
    double first[BOX_NUMBERS], least[] = {INFINITY, INFINITY}, most[] = {-INFINITY, -INFINITY};
    size_t count = 0;
    for (const char *field; (field = next_field(l)) != NULL; count++) {
        if (d->has_keypoints && count == BOX_NUMBERS) break;
        double value;
        if (!read_share(l, field, &value)) return false;
        if (count < BOX_NUMBERS) first[count] = value;
        least[count % 2] = fmin(least[count % 2], value);
        most[count % 2] = fmax(most[count % 2], value);
    }
    if (count != BOX_NUMBERS && (count < LEAST_POLYGON_NUMBERS || count % 2 != 0))
        return complain(l,
                        "the class is followed by %zu numbers; x, y, width and height are "
                        "wanted, or the points of an outline",
                        count);
    for (size_t axis = 0; count == BOX_NUMBERS && axis < 2; axis++) {
        least[axis] = first[axis] - first[axis + 2] / 2;
        most[axis] = first[axis] + first[axis + 2] / 2;
    }
    written->left = (float)least[0], written->top = (float)least[1];
    written->right = (float)most[0], written->bottom = (float)most[1];
    return true;
}

static keel_status read_lines(annotation_set *set, const yolo_description *d, const char *path,
                              char *text, keel_error *error) {
    for (int64_t number = 1; text; number++) {
        label_line l = {set, path, number, strsep(&text, "\n")};
        written_box written = {.owner = newest_annotation(set), .line = (uint32_t)number};
        const char *first = next_field(&l);
        if (first && *first != '#' && read_class(&l, d, first, &written.name) &&
            read_corners(&l, d, &written))
            TRY(annotations_add_box(set, written, error));
    }
    return KEEL_OK;
}

keel_status yolo_read(annotation_set *set, const yolo_description *d, const char *path,
                      keel_error *error) {
    TRY(annotations_begin(set, path, error));
    if (path_kind_of(path) == PATH_MISSING) return KEEL_OK;
    arena scratch = {0};
    char *text;
    keel_error cause;
    keel_status status = text_read_file(&scratch, path, ANNOTATION_MAX_BYTES, &text, &cause);
    status = status == KEEL_OK ? read_lines(set, d, path, text, error)
                               : annotations_tolerate(set, status, &cause, error);
    arena_free(&scratch);
    return status;
}
