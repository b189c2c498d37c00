#include "base/paths.h"
#include "train/job/staffing.h"
#include "train/report/html.h"
#include "train/report/page.h"

/* A longer one, of a great many layers, is left to its file. */
enum { MOST_RECIPE_BYTES = 12 << 10 };

/* Appends a text that was just built, and frees it. */
static void take_text(strbuf *html, strbuf *text) {
    html_text(html, strbuf_text(text));
    html->failed |= text->failed;
    strbuf_free(text);
}

/* ---- Memory ---- */

/* MEMORY_KINDS stands for the total. */
static void write_kind(strbuf *html, const memory_plan *plan, size_t kind) {
    bool is_total = kind == MEMORY_KINDS;
    uint64_t bytes = is_total ? plan->total : plan->kinds[kind].bytes;
    strbuf_format(html, "%s<tr><th>%s<td>%s<td class=wide>", is_total ? "<tfoot>" : "",
                  is_total ? "total" : plan->kinds[kind].name, show_bytes(bytes).text);
    if (!is_total) html_bar(html, (double)bytes / (double)plan->total);
    FOR_EACH (const gpu_plan, gpu, plan->gpus, plan->gpu_count) {
        html_put(html, "<td>");
        if (is_total || kind < ENGINE_KINDS)
            html_put(html, show_bytes(is_total ? gpu->total : gpu->kinds[kind]).text);
    }
    html_put(html, "\n");
}

static void write_memory(strbuf *html, const job *j) {
    const memory_plan *plan = &j->plan;
    html_put(html, "<section id=memory><header><h2>Memory plan</h2><p>on ");
    strbuf devices = {0};
    append_devices(j, &devices);
    take_text(html, &devices);
    html_put(html, "</p></header>\n<div class=scroll><table>");
    if (plan->gpu_count > 0) html_put(html, "<thead><tr><th><th>host<th>");
    for (int i = 0; i < plan->gpu_count; i++) {
        html_put(html, "<th>");
        html_text(html, plan->gpus[i].device->name.text);
    }
    html_put(html, "<tbody>\n");
    for (size_t kind = 0; kind <= MEMORY_KINDS; kind++) write_kind(html, plan, kind);
    html_put(html, "</table></div>\n<p class=quiet>");
    if (plan->recomputation > 0)
        strbuf_format(html, "Recomputing activations takes %s. ", memory_plan_cost(plan).text);
    strbuf_format(html, "The smallest budget is <code>%s</code>.</p></section>\n",
                  memory_plan_least_option(plan).text);
}

/* ---- Making it again ---- */

static keel_status write_reproduction(strbuf *html, const job *j, const char *recipe_path,
                                      keel_error *error) {
    html_put(html, "<section id=again><header><h2>Reproduce</h2></header>\n<pre>keel train ");
    strbuf text = {0};
    append_shell_path(&text, recipe_path);
    take_text(html, &text);
    strbuf_format(html,
                  "</pre>\n<p class=quiet>With Keel " KEEL_VERSION
                  " and data of fingerprint <code>%s</code>, that %s.</p>\n",
                  show_hash(j->data->hash).text,
                  j->recipe.engine == ENGINE_OWN
                      ? "gives the same weights, bit for bit"
                      : "trains alike, but a vendor's kernels do not promise the same bits");
    keel_status status = recipe_write(&j->recipe, &text, error);
    if (text.length > MOST_RECIPE_BYTES) {
        strbuf_free(&text);
    } else {
        html_put(html, "<pre id=recipe>");
        take_text(html, &text);
        html_put(html, "</pre>");
    }
    html_put(html, "</section>\n");
    return status;
}

keel_status write_page_bottom(strbuf *html, const job *j, const char *recipe_path,
                              keel_error *error) {
    if (j->data->val.count == 0)
        html_put(html, "<p class=quiet>This run has no validation data, and so no scores by class, "
                       "confusion matrix or worst predictions.</p>\n");
    html_put(html, "<div class=cards>\n");
    write_memory(html, j);
    TRY(write_reproduction(html, j, recipe_path, error));
    html_put(html, "</div>\n</main>\n</html>\n");
    return html->failed ? fail_memory(error) : KEEL_OK;
}
