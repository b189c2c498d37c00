/* From the labels in a file to a task and its classes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "base/text_number.h"
#include "data/loading/loading.h"
#include "data/photo/list.h"
#include "data/table/cells.h"

enum {
    CLASSES_FILE_BYTES = 16 << 20,
    FEW_CLASSES = 20,
    MOST_NUMBERED_CLASSES = 1000, /* when they count from 0 or 1 with no gap */
};

/* ---- The --classes file ---- */

static keel_status list_class(dictionary *listed, const char *path, size_t line, char *text,
                              keel_error *error) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t", text[length - 1])) text[--length] = '\0';
    if (length == 0 || (length > 1 && strspn(text, ",;") == length))
        return KEEL_OK; /* an empty row */
    name_room room;
    const char *name = cell_name((cell){text, (uint32_t)length, false}, (number_style){0}, &room);
    if (dictionary_find(listed, name) != NO_ENTRY)
        return fail(error, KEEL_EINPUT, "%s:%zu: the class \"%s\" is listed twice", path, line,
                    show_text(name).text);
    return dictionary_add(listed, name) == NO_ENTRY ? fail_memory(error) : KEEL_OK;
}

static keel_status read_classes_file(dictionary *listed, const char *path, keel_error *error) {
    arena scratch = {0};
    char *text = NULL;
    keel_status status = text_read_file(&scratch, path, CLASSES_FILE_BYTES, &text, error);
    for (size_t line = 1; status == KEEL_OK && text; line++)
        status = list_class(listed, path, line, strsep(&text, "\n"), error);
    arena_free(&scratch);
    return status;
}

keel_status labels_read_classes(loader *l, scan *s, keel_error *error) {
    if (l->learning && l->classes) {
        if (l->options->task == DATA_TASK_REGRESS)
            return fail(error, KEEL_EINPUT, "--classes does not go with --task regress");
        TRY(read_classes_file(&s->listed_classes, l->classes, error));
        if (s->annotations || s->listed_classes.count >= 2) return KEEL_OK;
        return fail(error, KEEL_EINPUT, "%s must list two classes or more, one on each line",
                    l->classes);
    }
    for (size_t i = 0; i < l->schema->class_count; i++)
        dictionary_add(&s->listed_classes, l->schema->classes[i]);
    return s->listed_classes.failed ? fail_memory(error) : KEEL_OK;
}

/* ---- The task ---- */

/* Names the labels as classes if they are whole numbers with few values. */
static keel_status try_numbers_as_classes(scan *s, bool *are_classes, keel_error *error) {
    const sample_rows *rows = s->rows;
    double least = s->label_numbers[0], most = least;
    *are_classes = false;
    for (size_t i = 0; i < rows->count; i++) {
        double label = s->label_numbers[i];
        if (label != floor(label) || s->label_names.count > MOST_NUMBERED_CLASSES) return KEEL_OK;
        least = fmin(least, label);
        most = fmax(most, label);
        uint32_t name = dictionary_add(&s->label_names, name_of_number(label).text);
        if (name == NO_ENTRY) return fail_memory(error);
        rows->targets[i].class_index = (int32_t)name;
    }
    size_t distinct = s->label_names.count;
    bool numbered = (least == 0 || least == 1) && most - least + 1 == (double)distinct;
    if (distinct <= FEW_CLASSES)
        *are_classes = distinct <= 2 || 2 * distinct <= rows->count;
    else
        *are_classes = numbered && distinct <= MOST_NUMBERED_CLASSES && 5 * distinct <= rows->count;
    return KEEL_OK;
}

static keel_status choose_task(loader *l, scan *s, keel_error *error) {
    bool classify = s->label_numbers == NULL;
    if (!classify && l->schema->task == DATA_TASK_AUTO) {
        TRY(try_numbers_as_classes(s, &classify, error));
        if (classify)
            report_notice(l->reporter,
                          "classifying: the labels are %u whole numbers (--task regress)",
                          s->label_names.count);
        else
            report_notice(l->reporter, "regressing: the labels are quantities (--task classify)");
    }
    l->schema->task = classify ? DATA_TASK_CLASSIFY : DATA_TASK_REGRESS;
    return KEEL_OK;
}

/* ---- The classes ---- */

static bool name_is_number(const char *name, double *value) {
    return parse_number(name, strlen(name), '.', value);
}

/* Numbers by value, then the other names by their bytes. */
static int compare_classes(const void *a, const void *b) {
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    double x, y;
    bool first_is_number = name_is_number(first, &x), second_is_number = name_is_number(second, &y);
    if (first_is_number != second_is_number) return first_is_number ? -1 : 1;
    if (first_is_number && x != y) return x < y ? -1 : 1;
    return strcmp(dictionary_key(first), dictionary_key(second));
}

keel_status labels_take_classes(loader *l, const dictionary *names, const char *path,
                                keel_error *error) {
    if (names->count > DATA_MAX_CLASSES)
        return fail(error, KEEL_EINPUT, "%s has %u classes, and the limit is %d", path,
                    names->count, DATA_MAX_CLASSES);
    const char **classes = ARENA_NEW(l->memory, const char *, names->count);
    for (uint32_t i = 0; classes && i < names->count; i++)
        classes[i] = arena_text(l->memory, dictionary_text(names, i));
    if (l->memory->failed) return fail_memory(error);
    l->schema->classes = classes;
    l->schema->class_count = names->count;
    return KEEL_OK;
}

/* Warns of the first two names that are probably one class, typed in two ways. */
static keel_status warn_of_lookalikes(loader *l, const dictionary *names, keel_error *error) {
    dictionary keys = {0};
    strbuf key = {0};
    for (uint32_t i = 0; i < names->count; i++) {
        const char *name = dictionary_text(names, i);
        uint32_t first = dictionary_add(&keys, loose_name(&key, name));
        if (first == i) continue;
        if (first != NO_ENTRY)
            report_warning(l->reporter, "\"%s\" and \"%s\" look alike, and are two classes",
                           show_text(dictionary_text(names, first)).text, show_text(name).text);
        break;
    }
    bool failed = keys.failed || key.failed;
    dictionary_free(&keys);
    strbuf_free(&key);
    return failed ? fail_memory(error) : KEEL_OK;
}

keel_status labels_take_sorted(loader *l, const dictionary *names, const char *path,
                               keel_error *error) {
    TRY(labels_take_classes(l, names, path, error));
    qsort(l->schema->classes, names->count, sizeof *l->schema->classes, compare_classes);
    return warn_of_lookalikes(l, names, error);
}

static keel_status learn_classes(loader *l, scan *s, keel_error *error) {
    const dictionary *names = &s->label_names;
    const char *path = s->rows->path;
    if (names->count < 2)
        return fail(error, KEEL_EINPUT, "%s: every label is \"%s\", and two classes are needed%s",
                    path, show_text(dictionary_text(names, 0)).text,
                    l->schema->columns ? " (--label)" : "");
    if (l->options->task == DATA_TASK_AUTO && names->count > FEW_CLASSES &&
        10 * (size_t)names->count > 9 * s->rows->count)
        return fail(error, KEEL_EINPUT,
                    "%s: %zu samples have %u different labels, as ids would; %sinsist with --task "
                    "classify",
                    path, s->rows->count, names->count,
                    l->schema->columns ? "choose the column with --label, or " : "");
    if (!s->label_numbers && l->options->task == DATA_TASK_AUTO && l->schema->columns)
        report_notice(l->reporter, "classifying: the labels are %u names", names->count);
    return labels_take_sorted(l, names, path, error);
}

/* Labels are the listed names, or else they count along the list: from 1 if they reach its length,
 * or if that is `usual`, unless one is 0. */
static class_numbering numbering_along(const dictionary *listed, const dictionary *labels,
                                       class_numbering usual) {
    bool all_listed = true, all_numbers = true, has_zero = false, has_count = false;
    for (uint32_t i = 0; i < labels->count; i++) {
        const char *name = dictionary_text(labels, i);
        double value = NAN;
        all_listed &= dictionary_find(listed, name) != NO_ENTRY;
        all_numbers &= name_is_number(name, &value);
        has_zero |= value == 0;
        has_count |= value == (double)listed->count;
    }
    bool lists_numbers = true;
    for (uint32_t i = 0; i < listed->count; i++)
        lists_numbers &= name_is_number(dictionary_text(listed, i), &(double){0});
    if (all_listed || !all_numbers || lists_numbers) return CLASSES_NAMED;
    return (has_count || usual == CLASSES_FROM_1) && !has_zero ? CLASSES_FROM_1 : CLASSES_FROM_0;
}

static void report_numbering(loader *l, const char *file, class_numbering numbering) {
    if (numbering == CLASSES_NAMED) return;
    report_notice(l->reporter, "the labels are positions in %s, counted from %d", file,
                  numbering == CLASSES_FROM_1);
}

static keel_status adopt_listed_classes(loader *l, const scan *s, keel_error *error) {
    TRY(labels_take_classes(l, &s->listed_classes, l->classes, error));
    l->schema->numbering = numbering_along(&s->listed_classes, &s->label_names, CLASSES_FROM_0);
    report_numbering(l, l->classes, l->schema->numbering);
    return KEEL_OK;
}

/* ---- Each sample's class ---- */

static uint32_t class_of(class_numbering numbering, const dictionary *classes, const char *label) {
    double value;
    uint32_t named = dictionary_find(classes, label);
    if (!name_is_number(label, &value)) return named;
    if (numbering == CLASSES_NAMED) /* "07" is also the class 7 */
        return named != NO_ENTRY ? named : dictionary_find(classes, name_of_number(value).text);
    value -= numbering == CLASSES_FROM_1;
    bool in_range = value == floor(value) && value >= 0 && value < (double)classes->count;
    return in_range ? (uint32_t)value : NO_ENTRY;
}

/* A list of photos to validate or score on may count along a file of classes of its own. */
typedef struct own_classes {
    dictionary names;
    class_numbering numbering; /* CLASSES_NAMED if it does not */
} own_classes;

/* Replaces a position in the list's own file by the name there. */
static uint32_t class_by(const own_classes *own, const data_schema *schema,
                         const dictionary *classes, const char **label) {
    if (own->numbering == CLASSES_NAMED) return class_of(schema->numbering, classes, *label);
    uint32_t position = class_of(own->numbering, &own->names, *label);
    if (position == NO_ENTRY) return NO_ENTRY;
    *label = dictionary_text(&own->names, position);
    return dictionary_find(classes, *label);
}

/* The file counts only if it puts a class of the model's in another place. Names that the model
 * lacks prove nothing, since --classes may have renamed them. */
static keel_status read_own_classes(loader *l, const scan *s, const dictionary *classes,
                                    own_classes *own, keel_error *error) {
    const char *list = s->rows->path, *file = NULL;
    if (!l->learning && l->schema->photo && !l->options->classes && path_kind_of(list) == PATH_FILE)
        TRY(list_find_classes(l->memory, list, &file, error));
    if (!file) return KEEL_OK;
    TRY(read_classes_file(&own->names, file, error));
    own->numbering = numbering_along(&own->names, &s->label_names, l->schema->numbering);
    bool moves = false, renames = false;
    for (uint32_t i = 0; i < s->label_names.count; i++) {
        const char *label = dictionary_text(&s->label_names, i);
        uint32_t without = class_of(l->schema->numbering, classes, label);
        uint32_t with = class_by(own, l->schema, classes, &label);
        moves |= with != without && with != NO_ENTRY;
        renames |= with != without && with == NO_ENTRY;
    }
    if (!moves) own->numbering = CLASSES_NAMED;
    if (renames && !moves)
        report_warning(l->reporter, "%s is not used: it has other names than the model's classes",
                       file);
    report_numbering(l, file, own->numbering);
    return KEEL_OK;
}

static void add_unknown_class(loader *l, const scan *s, size_t sample, const char *label) {
    const sample_rows *rows = s->rows;
    if (l->learning)
        problem_add(&l->problems, rows->path, rows->lines[sample],
                    "the label \"%s\" is not one of the %zu classes in %s", show_text(label).text,
                    l->schema->class_count, l->classes);
    else
        problem_add(&l->problems, rows->path, rows->lines[sample],
                    "the class \"%s\" is not in the training data", show_text(label).text);
}

/* Names are numbered as they first come, so each is looked up, and reported, at its first row. */
static keel_status map_labels(loader *l, const scan *s, const dictionary *classes,
                              const own_classes *own, keel_error *error) {
    int32_t *map = calloc(s->label_names.count, sizeof *map);
    uint32_t mapped = 0;
    for (size_t i = 0; map && i < s->rows->count; i++) {
        int32_t *target = &s->rows->targets[i].class_index;
        if ((uint32_t)*target == mapped) {
            const char *label = dictionary_text(&s->label_names, mapped);
            uint32_t found = class_by(own, l->schema, classes, &label);
            if (found == NO_ENTRY) add_unknown_class(l, s, i, label);
            map[mapped++] = found == NO_ENTRY ? 0 : (int32_t)found;
        }
        *target = map[*target];
    }
    keel_status status = map ? KEEL_OK : fail_memory(error);
    free(map);
    return status;
}

static keel_status assign_classes(loader *l, const scan *s, keel_error *error) {
    dictionary classes = {0};
    for (size_t i = 0; i < l->schema->class_count; i++)
        dictionary_add(&classes, l->schema->classes[i]);
    own_classes own = {0};
    keel_status status =
        classes.failed ? fail_memory(error) : read_own_classes(l, s, &classes, &own, error);
    if (status == KEEL_OK) status = map_labels(l, s, &classes, &own, error);
    dictionary_free(&own.names);
    dictionary_free(&classes);
    return status;
}

/* A trained head serves as long as the data has no class that it lacks. */
static keel_status inherit_classes(loader *l, const scan *s, keel_error *error) {
    const data_schema *prior = l->prior;
    dictionary classes = {0};
    for (size_t i = 0; i < prior->class_count; i++) dictionary_add(&classes, prior->classes[i]);
    bool failed = classes.failed;
    l->inherits_classes = !failed && prior->class_count > 0;
    for (uint32_t i = 0; l->inherits_classes && i < s->label_names.count; i++)
        l->inherits_classes =
            class_of(prior->numbering, &classes, dictionary_text(&s->label_names, i)) != NO_ENTRY;
    dictionary_free(&classes);
    if (!l->inherits_classes) return failed ? fail_memory(error) : KEEL_OK;
    l->schema->classes = prior->classes;
    l->schema->class_count = prior->class_count;
    l->schema->numbering = prior->numbering;
    return KEEL_OK;
}

static keel_status choose_classes(loader *l, scan *s, keel_error *error) {
    if (l->classes) return adopt_listed_classes(l, s, error);
    if (l->prior) TRY(inherit_classes(l, s, error));
    return l->inherits_classes ? KEEL_OK : learn_classes(l, s, error);
}

keel_status labels_settle(loader *l, scan *s, keel_error *error) {
    if (task_marks_photos(l->schema->task) && l->schema->photo) return KEEL_OK; /* by its scan */
    if (l->learning) TRY(choose_task(l, s, error));
    s->scratch_bytes += 2 * dictionary_bytes(&s->label_names);
    if (l->schema->task == DATA_TASK_REGRESS) return KEEL_OK;
    if (l->learning) TRY(choose_classes(l, s, error));
    return assign_classes(l, s, error);
}
