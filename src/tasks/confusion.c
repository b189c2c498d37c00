#include "tasks/confusion.h"

#include <stdlib.h>

#include "base/json_build.h"
#include "tasks/ratio.h"

confusion *confusion_create(arena *a, const data_schema *schema, size_t samples) {
    confusion *c = ARENA_NEW(a, confusion, 1);
    confusion_cell *cells = ARENA_NEW(a, confusion_cell, samples);
    class_score *classes = ARENA_NEW(a, class_score, schema->class_count);
    if (a->failed) return NULL;
    *c = (confusion){.schema = schema, .cells = cells, .classes = classes};
    return c;
}

void confusion_add(confusion *c, size_t label, size_t answer, size_t position) {
    c->cells[c->samples++] = (confusion_cell){(uint32_t)label, (uint32_t)answer, 1};
    c->in_top_5 += position < 5;
    c->classes[label].samples++;
    c->classes[answer].answers++;
    c->classes[label].correct += label == answer;
}

static int compare_cells(const void *first, const void *second) {
    const confusion_cell *a = first, *b = second;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->answer > b->answer) - (a->answer < b->answer);
}

/* The C library may sort through a copy. */
size_t confusion_cells_bytes(size_t count) {
    return 2 * count * sizeof(confusion_cell);
}

size_t confusion_merge(confusion_cell *cells, size_t count) {
    qsort(cells, count, sizeof *cells, compare_cells);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && compare_cells(&cells[kept - 1], &cells[i]) == 0)
            cells[kept - 1].count += cells[i].count;
        else
            cells[kept++] = cells[i];
    }
    return kept;
}

void confusion_finish(confusion *c) {
    c->cell_count = confusion_merge(c->cells, (size_t)c->samples);
    for (uint32_t i = 0; i < c->schema->class_count; i++) {
        class_score s = c->classes[i];
        s.class_index = i;
        if (s.samples > 0 || s.answers > 0) c->classes[c->class_count++] = s;
    }
}

static int compare_classes(const void *first, const void *second) {
    const class_score *a = first, *b = second;
    return (a->class_index > b->class_index) - (a->class_index < b->class_index);
}

const class_score *confusion_class(const confusion *c, size_t label) {
    class_score wanted = {.class_index = (uint32_t)label};
    return bsearch(&wanted, c->classes, c->class_count, sizeof wanted, compare_classes);
}

double class_precision(const class_score *s) {
    return ratio(s->correct, s->answers);
}

double class_recall(const class_score *s) {
    return ratio(s->correct, s->samples);
}

double class_f1(const class_score *s) {
    return ratio(2 * s->correct, s->samples + s->answers);
}

static json_t *classes_to_json(const confusion *c) {
    json_t *list = json_array();
    FOR_EACH (const class_score, s, c->classes, c->class_count) {
        // clang-format off
        json_t *item = json_pack("{s:s, s:I, s:f, s:f, s:f}",
                                 "name", c->schema->classes[s->class_index],
                                 "samples", (json_int_t)s->samples,
                                 "precision", class_precision(s),
                                 "recall", class_recall(s),
                                 "f1", class_f1(s));
        // clang-format on
        list = with_item(list, item);
    }
    return list;
}

static json_t *cells_to_json(const confusion *c) {
    const char *const *names = c->schema->classes;
    json_t *rows = json_object();
    FOR_EACH (const confusion_cell, cell, c->cells, c->cell_count) {
        const char *label = names[cell->label];
        /* If this fails, so does the next. */
        if (!json_object_get(rows, label)) (void)json_object_set_new(rows, label, json_object());
        json_t *row = json_object_get(rows, label);
        if (json_object_set_new(row, names[cell->answer], json_integer(cell->count)) == 0) continue;
        json_decref(rows);
        return NULL;
    }
    return rows;
}

bool confusion_to_json(const confusion *c, json_t *object) {
    double top_5 = ratio(c->in_top_5, c->samples);
    return json_object_set_new(object, "top5_accuracy", json_real(top_5)) == 0 &&
           json_object_set_new(object, "classes", classes_to_json(c)) == 0 &&
           json_object_set_new(object, "confusion", cells_to_json(c)) == 0;
}
