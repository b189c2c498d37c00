/* The worst rows of a table, with their first inputs as the network had them. */
#include <inttypes.h>

#include "data/loading/samples.h"
#include "train/report/gallery.h"
#include "train/report/html.h"

enum { MOST_COLUMNS_SHOWN = 16 };

static bool is_input(const schema_column *column) {
    return column->role == COLUMN_NUMBER || column->role == COLUMN_CATEGORY;
}

/* Returns how many inputs there are in all. */
static size_t write_names(strbuf *html, const data_schema *schema) {
    size_t inputs = 0;
    html_put(html, "<thead><tr><th>line<th>truth<th>prediction<th>");
    for (size_t i = 0; i < schema->column_count; i++) {
        const schema_column *column = &schema->columns[i];
        if (!is_input(column) || ++inputs > MOST_COLUMNS_SHOWN) continue;
        html_put(html, "<th>");
        if (column->name[0])
            html_name(html, column->name);
        else
            strbuf_format(html, "#%zu", i + 1);
    }
    return inputs;
}

static void write_value(strbuf *html, const schema_column *column, stored_value value) {
    html_put(html, "<td>");
    if (column->role == COLUMN_NUMBER)
        html_put(html,
                 show_unstandardised(value.number, column->scaling, STANDARDISED_DIGITS).text);
    else if (value.category < column->value_count)
        html_name(html, column->values[value.category]);
    else
        html_put(html, "<em>other</em>");
}

static void write_row(strbuf *html, const sample_set *set, const mistake *m) {
    const data_schema *schema = set->rows->schema;
    strbuf_format(html, "<tr><th>%" PRId64 "<td><b>", samples_line(set, m->sample));
    html_name(html, m->truth.text);
    html_put(html, "</b><td><b>");
    html_name(html, m->answer.text);
    strbuf_format(html, "</b><td class=quiet>%s", m->remark.text);
    const stored_value *values = sample_at(set->rows, set->members[m->sample]);
    for (size_t i = 0, shown = 0; i < schema->column_count && shown < MOST_COLUMNS_SHOWN; i++)
        if (is_input(&schema->columns[i])) write_value(html, &schema->columns[i], values[shown++]);
    html_put(html, "\n");
}

void write_worst_rows(strbuf *html, const sample_set *set, const mistakes *worst) {
    html_put(html, "<div class=scroll><table class=rows>");
    size_t inputs = write_names(html, set->rows->schema);
    html_put(html, "<tbody>\n");
    for (size_t rank = 0; rank < worst->ranking.count; rank++)
        write_row(html, set, mistake_at(worst, rank));
    html_put(html, "</table></div>\n");
    if (inputs > MOST_COLUMNS_SHOWN)
        strbuf_format(html, "<p class=quiet>These are the first %d of %s inputs.</p>\n",
                      MOST_COLUMNS_SHOWN, show_count((int64_t)inputs).text);
}
