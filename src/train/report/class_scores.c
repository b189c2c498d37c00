/* The card of scores by class: all in their order, or else the weakest. */
#include "tasks/worst_list.h"
#include "train/report/class_tables.h"
#include "train/report/html.h"

static size_t score_count(const task_findings *f) {
    size_t count = 1;
    while (count < MOST_CLASS_SCORES && f->score_names[count]) count++;
    return count;
}

static void write_row(strbuf *html, const char *name, const class_figures *figures, size_t scores) {
    html_put(html, "<tr><th>");
    html_name(html, name);
    strbuf_format(html, "<td>%s", show_count(figures->count).text);
    for (size_t i = 0; i < scores; i++) strbuf_format(html, "<td>%.3f", figures->scores[i]);
    html_put(html, "<td class=wide>");
    html_bar(html, figures->scores[scores - 1]);
    html_put(html, "\n");
}

void write_class_scores(strbuf *html, const data_schema *schema, void *scorer) {
    const task_findings *f = &task_for(schema)->findings;
    size_t scores = score_count(f);
    worst_list first = {.limit = MOST_CLASSES_SHOWN}, weakest = first;
    int64_t scored = 0;
    class_figures figures;
    for (size_t label = 0; label < schema->class_count; label++) {
        if (!f->figures_of(scorer, label, &figures)) continue;
        scored++;
        worst_list_offer(&first, label, 0);
        /* A class that was only ever an answer has 0 by default, which says little. */
        worst_list_offer(&weakest, label, figures.count > 0 ? -figures.scores[scores - 1] : -2);
    }
    bool shows_all = scored <= MOST_CLASSES_SHOWN;
    html_put(html, "<section id=classes><header><h2>Classes</h2>");
    if (!shows_all)
        strbuf_format(html, "<p>the %d weakest of %s; <code>keel eval --json</code> has all</p>",
                      MOST_CLASSES_SHOWN, show_count(scored).text);
    strbuf_format(html, "</header>\n<div class=scroll><table><thead><tr><th>class<th>%s",
                  f->counted);
    for (size_t i = 0; i < scores; i++) strbuf_format(html, "<th>%s", f->score_names[i]);
    html_put(html, "<th><tbody>\n");
    const worst_list *shown = shows_all ? &first : &weakest;
    for (size_t i = 0; i < shown->count; i++) {
        size_t label = shown->rows[i].item;
        if (f->figures_of(scorer, label, &figures))
            write_row(html, schema->classes[label], &figures, scores);
    }
    html_put(html, "</table></div></section>\n");
}
