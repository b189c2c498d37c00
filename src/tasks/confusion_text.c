/* Names come last in each row, so that no script or length of theirs can upset the columns. */
#include <inttypes.h>

#include "base/text.h"
#include "tasks/confusion.h"
#include "tasks/worst_list.h"

enum { MOST_CLASSES_LISTED = 50, WORST_ROWS = 20, WIDEST_MATRIX = 100 };

static short_text name_of(const confusion *c, uint32_t class_index) {
    return show_text(c->schema->classes[class_index]);
}

/* ---- Classes ---- */

static void format_class(const confusion *c, const class_score *s, strbuf *text) {
    strbuf_format(text, "%9" PRId64 " %9.4f %7.4f %7.4f  %s\n", s->samples, class_precision(s),
                  class_recall(s), class_f1(s), name_of(c, s->class_index).text);
}

static void format_classes(const confusion *c, strbuf *text) {
    bool lists_all = c->class_count <= MOST_CLASSES_LISTED;
    if (!lists_all)
        strbuf_format(text, "the %d weakest of %zu classes (--json has all)\n", WORST_ROWS,
                      c->class_count);
    strbuf_format(text, "%9s %9s %7s %7s  class\n", "samples", "precision", "recall", "F1");
    worst_list weakest = {.limit = WORST_ROWS};
    double precision = 0, recall = 0, f1 = 0, count = (double)c->class_count;
    FOR_EACH (const class_score, s, c->classes, c->class_count) {
        precision += class_precision(s);
        recall += class_recall(s);
        f1 += class_f1(s);
        if (lists_all)
            format_class(c, s, text);
        else if (s->samples > 0)
            worst_list_offer(&weakest, (size_t)(s - c->classes), -class_f1(s));
    }
    for (size_t i = 0; i < weakest.count; i++)
        format_class(c, &c->classes[weakest.rows[i].item], text);
    strbuf_format(text, "%9s %9.4f %7.4f %7.4f  (the mean of %zu)\n", "", precision / count,
                  recall / count, f1 / count, c->class_count);
}

/* ---- Cells ---- */

/* With the blank in front. */
static int cell_width(const confusion *c) {
    int64_t largest = (int64_t)c->class_count;
    for (size_t i = 0; i < c->cell_count; i++) largest = max_i64(largest, c->cells[i].count);
    int width = 3;
    for (; largest >= 100; largest /= 10) width++;
    return width;
}

static void format_matrix(const confusion *c, int width, strbuf *text) {
    strbuf_format(text, "a row for each true class, a column for each answer\n%4s", "");
    for (size_t column = 0; column < c->class_count; column++)
        strbuf_format(text, "%*zu", width, column + 1);
    strbuf_format(text, "\n");
    const confusion_cell *next = c->cells, *end = c->cells + c->cell_count;
    for (size_t row = 0; row < c->class_count; row++) {
        uint32_t label = c->classes[row].class_index;
        strbuf_format(text, "%3zu:", row + 1);
        FOR_EACH (const class_score, s, c->classes, c->class_count) {
            if (next < end && next->label == label && next->answer == s->class_index)
                strbuf_format(text, "%*" PRId64, width, next++->count);
            else
                strbuf_format(text, "%*s", width, ".");
        }
        strbuf_format(text, "  %s\n", name_of(c, label).text);
    }
}

static void format_mistakes(const confusion *c, strbuf *text) {
    worst_list commonest = {.limit = WORST_ROWS};
    FOR_EACH (const confusion_cell, cell, c->cells, c->cell_count)
        if (cell->label != cell->answer)
            worst_list_offer(&commonest, (size_t)(cell - c->cells), (double)cell->count);
    strbuf_format(text, "%s\n",
                  commonest.count > 0 ? "the commonest mistakes (--json has the whole matrix)"
                                      : "no class was taken for another");
    for (size_t i = 0; i < commonest.count; i++) {
        const confusion_cell *cell = &c->cells[commonest.rows[i].item];
        strbuf_format(text, "%9" PRId64 "  %s, taken for %s\n", cell->count,
                      name_of(c, cell->label).text, name_of(c, cell->answer).text);
    }
}

void confusion_format(const confusion *c, strbuf *text) {
    if (c->schema->class_count > 5)
        strbuf_format(text, "%-9s %#.6g\n", "top-5", (double)c->in_top_5 / (double)c->samples);
    strbuf_format(text, "\n");
    format_classes(c, text);
    strbuf_format(text, "\n");
    int width = cell_width(c);
    if ((size_t)width * c->class_count <= WIDEST_MATRIX)
        format_matrix(c, width, text);
    else
        format_mistakes(c, text);
}
