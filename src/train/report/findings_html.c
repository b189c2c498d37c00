#include "train/report/findings_html.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "train/report/chart.h"
#include "train/report/class_tables.h"
#include "train/report/gallery.h"
#include "train/report/html.h"
#include "train/report/saved_lines.h"

/* Each is a line of its own. Users' text cannot look like one, since its `<` is escaped. */
#define FIRST_LINE "<!-- findings of step "
#define LAST_LINE "<!-- end of findings -->"

/* Under 400 names are shown, each of which escapes to under 700 bytes, and a third as much again
 * is markup. */
enum { TEXT_BYTES = 384 << 10 };

size_t findings_bytes(const data_schema *schema) {
    return TEXT_BYTES + gallery_picture_bytes(schema);
}

static void write_heading(strbuf *html, const network *n, score overall, int64_t step,
                          int64_t steps_per_epoch) {
    bool ends_epoch = step % steps_per_epoch == 0;
    strbuf_format(html, FIRST_LINE "%" PRId64 " -->\n", step);
    strbuf_format(html, "<header><h2>Validation after %s %s</h2>", ends_epoch ? "epoch" : "step",
                  show_count(ends_epoch ? step / steps_per_epoch : step).text);
    strbuf_format(html, "<p>%s on %s sample%s</p></header>\n", show_score(n->task, overall).text,
                  show_count(overall.samples).text, overall.samples == 1 ? "" : "s");
}

static void write_pairs(strbuf *html, const task_findings *f, const scores *result) {
    size_t count;
    const value_pair *pairs = f->value_pairs(result->scorer, &count);
    html_put(html, "<section class=narrow><header><h2>Predictions against the truth</h2>");
    if ((int64_t)count < result->overall.samples)
        strbuf_format(html, "<p>%zu of the samples</p>", count);
    html_put(html, "</header>\n");
    chart_pairs(html, pairs, count);
    html_put(html, "</section>\n");
}

keel_status findings_write(strbuf *html, const network *n, const scores *result, int64_t step,
                           int64_t steps_per_epoch, keel_error *error) {
    const task_findings *f = &n->task->findings;
    strbuf_clear(html);
    write_heading(html, n, result->overall, step, steps_per_epoch);
    html_put(html, "<div class=cards>\n");
    if (f->figures_of) write_class_scores(html, n->setup.schema, result->scorer);
    if (f->confusion) write_confusion(html, n->setup.schema, result->scorer);
    if (f->value_pairs) write_pairs(html, f, result);
    keel_status status = write_gallery(html, n, result->worst, error);
    html_put(html, "</div>\n" LAST_LINE "\n");
    if (status == KEEL_OK && html->failed) status = fail_memory(error);
    if (status != KEEL_OK) strbuf_free(html);
    return status;
}

/* ---- After a resume ---- */

typedef struct recovery {
    strbuf *html;
    int64_t latest_step;
    size_t most_bytes;
    enum { BEFORE, WITHIN, WHOLE, UNUSABLE } state;
} recovery;

static keel_status recover_line(void *context, const char *line, keel_error *error) {
    recovery *r = context;
    if (r->state == BEFORE && strncmp(line, FIRST_LINE, strlen(FIRST_LINE)) == 0)
        r->state =
            strtoll(line + strlen(FIRST_LINE), NULL, 10) <= r->latest_step ? WITHIN : UNUSABLE;
    if (r->state == WITHIN && r->html->length + strlen(line) >= r->most_bytes) r->state = UNUSABLE;
    if (r->state != WITHIN) return KEEL_OK;
    strbuf_format(r->html, "%s\n", line);
    if (strcmp(line, LAST_LINE) == 0) r->state = WHOLE;
    return r->html->failed ? fail_memory(error) : KEEL_OK;
}

keel_status findings_recover(strbuf *html, const char *page_path, const data_schema *schema,
                             int64_t step, keel_error *error) {
    recovery r = {html, step, findings_bytes(schema), BEFORE};
    keel_status status = visit_saved_lines(page_path, recover_line, &r, error);
    if (r.state != WHOLE) strbuf_clear(html);
    return status;
}
