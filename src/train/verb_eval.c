#include "train/output.h"
#include "train/scoring.h"
#include "train/trained.h"
#include "train/verbs.h"

static keel_status print_scores(const network *n, totals sums, reporter *report,
                                keel_error *error) {
    strbuf text = {0};
    strbuf_format(&text, "%-9s %.0f\n%-9s %#.6g\n%-9s %#.6g\n", "samples", sums.count, "loss",
                  mean_loss(sums), n->task->metric_name, n->task->metric(n->schema, sums));
    return output_text(report, &text, error);
}

static keel_status evaluate(trained *t, const dataset *data, const options *o, reporter *report,
                            json_t **result, keel_error *error) {
    TRY(trained_load(t, o, data, error));
    totals sums;
    keel_event activity = {.text = "evaluating", .seconds_left = -1};
    TRY(score_samples(&t->net, &data->val, report, activity, &sums, error));
    *result = json_pack("{s:I, s:f, s:o}", "samples", (json_int_t)sums.count, "loss",
                        mean_loss(sums), "metrics", metrics_to_json(t->net.schema, sums));
    if (!*result) return fail_memory(error);
    return o->json ? KEEL_OK : print_scores(&t->net, sums, report, error);
}

keel_status verb_eval(const options *o, reporter *report, json_t **result, keel_error *error) {
    trained t = {0};
    dataset *data = NULL;
    keel_status status = trained_open(&t, o, report, error);
    if (status == KEEL_OK)
        status = dataset_load_for_eval(o->data, o->spelling, &t.file.schema, report, &data, error);
    if (status == KEEL_OK) status = evaluate(&t, data, o, report, result, error);
    dataset_destroy(data);
    trained_close(&t);
    return status;
}
