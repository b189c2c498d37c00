/* Which classes were taken for which. It keeps a pair of classes for each sample, never a cell for
 * each pair of classes, so 100,000 classes cost no more than their samples do. */
#ifndef KEEL_TASKS_CONFUSION_H
#define KEEL_TASKS_CONFUSION_H

#include "base/strbuf.h"
#include "data/schema.h"

typedef struct confusion_cell {
    uint32_t label, answer;
    int64_t count;
} confusion_cell;

/* What so many cells take, while they are merged too. */
size_t confusion_cells_bytes(size_t count);
/* Sorts cells by label and then answer, adds up those of one pair, and returns how many remain. */
size_t confusion_merge(confusion_cell *cells, size_t count);

typedef struct class_score {
    uint32_t class_index;
    int64_t samples, answers, correct;
} class_score;

typedef struct confusion {
    const data_schema *schema;
    int64_t samples, in_top_5;
    /* After confusion_finish(), in the order of the schema's classes: the cells that are not zero,
     * and the classes that are some sample's label or answer. */
    confusion_cell *cells;
    class_score *classes;
    size_t cell_count, class_count;
} confusion;

/* With room for so many samples. NULL when memory runs out. */
confusion *confusion_create(arena *a, const data_schema *schema, size_t samples);
/* `position` is the label's in the ranking of the sample's classes, from 0. */
void confusion_add(confusion *c, size_t label, size_t answer, size_t position);
void confusion_finish(confusion *c);
/* After that. NULL for a class that is no sample's label or answer. */
const class_score *confusion_class(const confusion *c, size_t label);

/* Each is 0 where its divisor is. */
double class_precision(const class_score *s);
double class_recall(const class_score *s);
double class_f1(const class_score *s);

/* Adds "top5_accuracy", "classes" and "confusion" to an object. False when memory runs out. */
bool confusion_to_json(const confusion *c, json_t *object);
/* Appends tables for people: whole while they fit a screen, else their worst rows. */
void confusion_format(const confusion *c, strbuf *text);

#endif
