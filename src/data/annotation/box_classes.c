#include "data/annotation/box_classes.h"

#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"

enum { NAMES_SHOWN = 5, MOST_SUGGESTIONS = 20 };

typedef struct name_use {
    size_t boxes;
    const written_box *first;
    uint32_t class_index; /* NO_ENTRY if it has none */
} name_use;

typedef struct naming {
    loader *loader;
    scan *scan;
    annotation_set *set;
    name_use *uses; /* for each of the set's names */
    dictionary classes;
} naming;

static bool has_boxes(const naming *n, const char *name) {
    uint32_t number = dictionary_find(&n->set->names, name);
    return number != NO_ENTRY && n->uses[number].boxes > 0;
}

/* ---- Choosing them ---- */

static bool is_background(const char *name) {
    static const char *const names[] = {"background", "_background_", "__background__"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0) return true;
    return false;
}

static keel_status take_names(naming *n, const dictionary *names, bool is_ordered,
                              keel_error *error) {
    const char *path = n->scan->rows->path;
    dictionary taken = {0};
    for (uint32_t i = 0; i < names->count; i++) {
        const char *name = dictionary_text(names, i);
        if (has_boxes(n, name) || (is_ordered && !is_background(name)))
            dictionary_add(&taken, name);
    }
    keel_status status = taken.failed ? fail_memory(error)
                         : is_ordered ? labels_take_classes(n->loader, &taken, path, error)
                                      : labels_take_sorted(n->loader, &taken, path, error);
    dictionary_free(&taken);
    return status;
}

static keel_status index_classes(naming *n, const data_schema *schema, keel_error *error) {
    dictionary_free(&n->classes);
    for (size_t i = 0; i < schema->class_count; i++)
        dictionary_add(&n->classes, schema->classes[i]);
    for (uint32_t i = 0; i < n->set->names.count; i++)
        n->uses[i].class_index = dictionary_find(&n->classes, dictionary_text(&n->set->names, i));
    return n->classes.failed ? fail_memory(error) : KEEL_OK;
}

/* A trained head serves as long as the data has no class that it lacks. */
static keel_status inherit_classes(naming *n, keel_error *error) {
    loader *l = n->loader;
    TRY(index_classes(n, l->prior, error));
    for (uint32_t i = 0; i < n->set->names.count; i++)
        if (n->uses[i].boxes > 0 && n->uses[i].class_index == NO_ENTRY) return KEEL_OK;
    l->inherits_classes = true;
    l->schema->classes = l->prior->classes;
    l->schema->class_count = l->prior->class_count;
    return KEEL_OK;
}

static keel_status choose_classes(naming *n, keel_error *error) {
    loader *l = n->loader;
    if (n->set->box_count == 0)
        return fail(error, KEEL_EINPUT, "%s has no box to learn from", n->scan->rows->path);
    l->schema->ignores_other_classes = l->options->classes != NULL;
    if (l->classes) return take_names(n, &n->scan->listed_classes, true, error);
    if (l->prior && l->prior->task == DATA_TASK_DETECT) TRY(inherit_classes(n, error));
    if (l->inherits_classes) return KEEL_OK;
    return take_names(n, &n->set->names, n->set->declares_names, error);
}

/* ---- Where names and classes do not meet ---- */

/* A name in a list that matches nothing is most likely mistyped. */
static void refuse_boxless(const naming *n) {
    loader *l = n->loader;
    for (size_t i = 0; i < l->schema->class_count; i++)
        if (!has_boxes(n, l->schema->classes[i]))
            problem_add(&l->problems, l->classes, 0, "the class \"%s\" has no box in %s",
                        show_text(l->schema->classes[i]).text, n->scan->rows->path);
    if (l->schema->class_count == 0)
        problem_add(&l->problems, l->classes, 0, "no class is listed but the background");
}

static void refuse_unknown(const naming *n, const char *name, const name_use *use) {
    loader *l = n->loader;
    suggestion near = {.word = name};
    for (size_t i = 0; l->problems.count < MOST_SUGGESTIONS && i < l->schema->class_count; i++)
        suggestion_offer(&near, l->schema->classes[i], l->schema->classes[i]);
    strbuf hint = {0};
    if (near.best)
        strbuf_format(&hint, "; is it \"%s\"?", show_text(near.best).text);
    else if (l->learning)
        strbuf_format(&hint, "; with --classes, other objects are dropped");
    problem_add(&l->problems, n->set->items.items[use->first->owner].file, use->first->line,
                "the class \"%s\" (%zu box%s) is not in %s%s", show_text(name).text, use->boxes,
                use->boxes > 1 ? "es" : "", l->classes ? l->classes : "the training data",
                strbuf_text(&hint));
    strbuf_free(&hint);
}

static void report_others(const naming *n) {
    loader *l = n->loader;
    strbuf shown = {0};
    size_t boxes = 0, names = 0;
    for (uint32_t i = 0; i < n->set->names.count; i++) {
        const name_use *use = &n->uses[i];
        const char *name = dictionary_text(&n->set->names, i);
        if (use->boxes == 0 || use->class_index != NO_ENTRY) continue;
        boxes += use->boxes;
        if (!l->schema->ignores_other_classes)
            refuse_unknown(n, name, use);
        else if (names++ < NAMES_SHOWN)
            strbuf_format(&shown, "%s%zu \"%s\"", names > 1 ? ", " : "", use->boxes,
                          show_text(name).text);
    }
    if (names > 0)
        report_notice(l->reporter, "%s: dropping %zu box%s of other classes: %s%s (--classes)",
                      n->scan->rows->path, boxes, boxes > 1 ? "es" : "", strbuf_text(&shown),
                      names > NAMES_SHOWN ? " and more" : "");
    strbuf_free(&shown);
}

/* ---- The whole ---- */

static keel_status settle(naming *n, keel_error *error) {
    loader *l = n->loader;
    annotation_set *set = n->set;
    bool is_whole = l->problems.count == 0; /* else a class may only seem to have no box */
    for (size_t i = 0; i < set->box_count; i++) {
        name_use *use = &n->uses[set->boxes[i].name];
        if (use->boxes++ == 0) use->first = &set->boxes[i];
    }
    if (l->learning) TRY(choose_classes(n, error));
    TRY(index_classes(n, l->schema, error));
    report_others(n);
    if (l->learning && l->classes && is_whole) refuse_boxless(n);
    size_t kept = 0;
    for (size_t i = 0; i < set->box_count; i++) {
        written_box w = set->boxes[i];
        w.name = n->uses[w.name].class_index;
        if (w.name != NO_ENTRY) set->boxes[kept++] = w;
    }
    set->box_count = kept;
    return KEEL_OK;
}

keel_status box_classes_settle(loader *l, scan *s, keel_error *error) {
    annotation_set *set = s->annotations;
    naming n = {.loader = l,
                .scan = s,
                .set = set,
                .uses = ARENA_NEW(&set->memory, name_use, set->names.count)};
    keel_status status = n.uses ? settle(&n, error) : fail_memory(error);
    dictionary_free(&n.classes);
    return status;
}
