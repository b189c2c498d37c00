/* The card of the confusion matrix: of all classes, or else of those in the commonest mistakes. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tasks/worst_list.h"
#include "train/report/class_tables.h"
#include "train/report/html.h"

enum { MOST_ROOMY_CLASSES = 13, LONGEST_UPRIGHT_NAME = 3 };

typedef struct matrix {
    uint32_t classes[MOST_CLASSES_SHOWN]; /* rising */
    size_t size;
    int64_t counts[MOST_CLASSES_SHOWN][MOST_CLASSES_SHOWN];
    int64_t row_totals[MOST_CLASSES_SHOWN]; /* with the answers that are not shown */
} matrix;

/* ---- Choosing the classes ---- */

/* `size` for one that is not shown. */
static size_t place_of_class(const matrix *m, uint32_t label) {
    size_t place = 0;
    while (place < m->size && m->classes[place] != label) place++;
    return place;
}

static bool shows(const matrix *m, uint32_t label) {
    return place_of_class(m, label) < m->size;
}

static void insert_class(matrix *m, uint32_t label) {
    size_t at = m->size++;
    for (; at > 0 && m->classes[at - 1] > label; at--) m->classes[at] = m->classes[at - 1];
    m->classes[at] = label;
}

/* Adds both of the cell's classes, or if there is no room, neither. */
static bool make_room_for(matrix *m, const confusion_cell *cell) {
    bool adds_label = !shows(m, cell->label);
    bool adds_answer = cell->answer != cell->label && !shows(m, cell->answer);
    if (m->size + adds_label + adds_answer > MOST_CLASSES_SHOWN) return false;
    if (adds_label) insert_class(m, cell->label);
    if (adds_answer) insert_class(m, cell->answer);
    return true;
}

static bool choose_all(matrix *m, const confusion_cell *cells, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!make_room_for(m, &cells[i])) return false;
    return true;
}

static void choose_most_mistaken(matrix *m, const confusion_cell *cells, size_t count) {
    worst_list commonest = {.limit = MOST_WORST_ROWS};
    for (size_t i = 0; i < count; i++)
        if (cells[i].label != cells[i].answer)
            worst_list_offer(&commonest, i, (double)cells[i].count);
    m->size = 0;
    for (size_t i = 0; i < commonest.count; i++)
        (void)make_room_for(m, &cells[commonest.rows[i].item]);
}

static void fill_matrix(matrix *m, const confusion_cell *cells, size_t count) {
    FOR_EACH (const confusion_cell, cell, cells, count) {
        size_t row = place_of_class(m, cell->label), column = place_of_class(m, cell->answer);
        if (row == m->size) continue;
        m->row_totals[row] += cell->count;
        if (column < m->size) m->counts[row][column] = cell->count;
    }
}

/* ---- Writing ---- */

/* In four characters or so, like "9999" or "12k". */
static short_text show_briefly(int64_t count) {
    static const char *const units[] = {"", "k", "M", "G", "T"};
    double amount = (double)count;
    size_t unit = 0;
    for (; count >= 10000 && amount >= 999.5 && unit + 1 < COUNT(units); unit++) amount /= 1000;
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.*f%s", unit > 0 && amount < 9.95, amount,
                   units[unit]);
    return shown;
}

static void write_class(strbuf *html, const data_schema *schema, uint32_t label) {
    if (label < schema->class_count)
        html_name(html, schema->classes[label]);
    else
        html_put(html, "<bdi><em>no object</em></bdi>");
}

/* The root brings out mistakes, which are mostly small shares. */
static void write_cell(strbuf *html, const matrix *m, size_t row, size_t column) {
    int64_t count = m->counts[row][column];
    if (count == 0) {
        html_put(html, "<td>");
        return;
    }
    int shade = (int)(100 * sqrt((double)count / (double)m->row_totals[row]));
    strbuf_format(html, "<td class=%s style=--shade:%d title=%" PRId64 ">%s",
                  row == column ? "right" : "wrong", shade, count, show_briefly(count).text);
}

static bool has_short_names(const data_schema *schema, const matrix *m) {
    for (size_t i = 0; i < m->size; i++)
        if (m->classes[i] == schema->class_count ||
            strlen(schema->classes[m->classes[i]]) > LONGEST_UPRIGHT_NAME)
            return false;
    return true;
}

static void write_matrix(strbuf *html, const data_schema *schema, const matrix *m) {
    strbuf_format(html, "<div class=scroll><table class=\"matrix%s%s\"><thead><tr><th>",
                  m->size > MOST_ROOMY_CLASSES ? " tight" : "",
                  has_short_names(schema, m) ? "" : " turned");
    for (size_t column = 0; column < m->size; column++) {
        html_put(html, "<th>");
        write_class(html, schema, m->classes[column]);
    }
    html_put(html, "<tbody>\n");
    for (size_t row = 0; row < m->size; row++) {
        html_put(html, "<tr><th>");
        write_class(html, schema, m->classes[row]);
        for (size_t column = 0; column < m->size; column++) write_cell(html, m, row, column);
        html_put(html, "\n");
    }
    html_put(html, "</table></div>");
}

void write_confusion(strbuf *html, const data_schema *schema, void *scorer) {
    const task_findings *f = &task_for(schema)->findings;
    size_t count;
    const confusion_cell *cells = f->confusion(scorer, &count);
    matrix m = {0};
    bool shows_all = choose_all(&m, cells, count);
    if (!shows_all) choose_most_mistaken(&m, cells, count);
    fill_matrix(&m, cells, count);
    strbuf_format(html, "<section id=confusion><header><h2>Confusion</h2><p>%s", f->counted);
    html_put(html, ", by truth (rows) and prediction (columns)");
    if (!shows_all) html_put(html, ", for the classes of the commonest mistakes");
    if (f->proviso) strbuf_format(html, "; %s", f->proviso);
    html_put(html, "</p></header>\n");
    if (m.size > 0)
        write_matrix(html, schema, &m);
    else
        html_put(html, "<p>No class was taken for another.</p>");
    html_put(html, "</section>\n");
}
