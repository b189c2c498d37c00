#include <inttypes.h>

#include "base/json_build.h"
#include "base/text.h"
#include "train/verbs/output.h"
#include "train/verbs/preview.h"
#include "train/verbs/verbs.h"

static void format_counts(const dataset *data, strbuf *text) {
    const data_schema *schema = &data->schema;
    strbuf_format(text, "%10s %10s%s\n", "training", "validation",
                  schema->class_count > 0 ? "  class" : "");
    for (size_t c = 0; c < schema->class_count; c++)
        strbuf_format(text, "%10" PRId64 " %10" PRId64 "  %s\n", data->train.class_counts[c],
                      data->val.count > 0 ? data->val.class_counts[c] : 0,
                      show_text(schema->classes[c]).text);
    strbuf_format(text, "%10zu %10zu", data->train.count, data->val.count);
    if (task_marks_photos(schema->task))
        strbuf_format(text, "  (photos; the rows above count %s)",
                      schema->task == DATA_TASK_DETECT ? "boxes" : "pixels");
    else if (schema->class_count > 0)
        strbuf_format(text, "  (all %zu)", schema->class_count);
    strbuf_format(text, "\n");
}

/* NULL when memory runs out. */
static json_t *classes_to_json(const dataset *data) {
    json_t *list = json_array();
    for (size_t c = 0; c < data->schema.class_count; c++) {
        json_int_t train = data->train.class_counts[c];
        json_int_t val = data->val.count > 0 ? data->val.class_counts[c] : 0;
        json_t *item = json_pack("{s:s, s:I, s:I}", "name", data->schema.classes[c], "train", train,
                                 "val", val);
        list = with_item(list, item);
    }
    return list;
}

static keel_status conclude(const job *j, json_t **result, keel_error *error) {
    const dataset *data = j->data;
    // clang-format off
    *result = json_pack("{s:I, s:I, s:o, s:s}",
                        "train", (json_int_t)data->train.count,
                        "val", (json_int_t)data->val.count,
                        "classes", classes_to_json(data),
                        "data_fingerprint", show_hash(data->hash).text);
    // clang-format on
    if (!*result) return fail_memory(error);
    strbuf text = {0}, *shown = j->options->json ? NULL : &text;
    if (shown) format_counts(data, shown);
    keel_status status = j->net.task ? job_review_data(j, *result, shown, error) : KEEL_OK;
    if (shown)
        strbuf_format(shown, "\nready to train on; data fingerprint %s\n",
                      show_hash(data->hash).text);
    if (status == KEEL_OK) status = output_text(j->report, &text, error);
    strbuf_free(&text);
    return status;
}

/* Planning finds the layers and the starting weights that do not fit the data. */
static keel_status check(job *j, json_t **result, keel_error *error) {
    const char *preview = j->options->preview;
    TRY(job_read_recipe(j, error));
    TRY(job_resolve(j, NEEDS_DATA, error));
    TRY(job_load_data(j, NULL, error));
    if (recipe_names_model(&j->recipe)) TRY(job_plan(j, error));
    if (preview) TRY(draw_preview(j, preview, error));
    return conclude(j, result, error);
}

keel_status verb_check(const options *o, reporter *report, json_t **result, keel_error *error) {
    job j = {.options = o, .report = report};
    keel_status status = check(&j, result, error);
    job_free(&j);
    return status;
}
