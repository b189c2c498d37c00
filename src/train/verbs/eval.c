#include <inttypes.h>

#include "train/job/scoring.h"
#include "train/job/trained.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

typedef struct evaluation {
    const options *options;
    reporter *report;
    trained model;
    dataset *data;
    scores scores;
} evaluation;

static keel_status conclude(const evaluation *e, json_t **result, keel_error *error) {
    const task *t = task_for(&e->data->schema);
    score s = e->scores.overall;
    *result = json_pack("{s:I, s:f, s:o}", "samples", (json_int_t)s.samples, "loss", s.loss,
                        "metrics", metrics_to_json(t, s));
    if (!*result) return fail_memory(error);
    strbuf text = {0}, *shown = e->options->json ? NULL : &text;
    if (shown)
        strbuf_format(shown, "%-9s %" PRId64 "\n%-9s %#.6g\n%-9s %#.6g\n", "samples", s.samples,
                      "loss", s.loss, t->scoring.metric_name, s.metric);
    if (t->scoring.describe && !t->scoring.describe(e->scores.scorer, *result, shown))
        text.failed = true;
    return output_text(e->report, &text, error);
}

static keel_status evaluate(evaluation *e, json_t **result, keel_error *error) {
    const options *o = e->options;
    TRY(trained_open(&e->model, o, e->report, error));
    data_options source = {.data = o->data,
                           .spelling = o->spelling,
                           .root = o->root,
                           .skip_bad = o->skip_bad,
                           .threads = (int)o->threads};
    TRY(dataset_load_for_scoring(&source, &e->model.file.schema, e->report, &e->data, error));
    TRY(trained_build(&e->model, o, e->report, error));
    TRY(network_plan_scoring(&e->model.net, e->data, error));
    TRY(trained_load(&e->model, o, error));
    keel_event activity = {.text = "evaluating", .seconds_left = -1};
    TRY(score_samples(&e->model.net, e->report, activity, &e->scores, error));
    network_retire(&e->model.net); /* to make room for the result */
    return conclude(e, result, error);
}

keel_status verb_eval(const options *o, reporter *report, json_t **result, keel_error *error) {
    evaluation e = {.options = o, .report = report};
    keel_status status = evaluate(&e, result, error);
    trained_close(&e.model);
    dataset_destroy(e.data);
    arena_free(&e.scores.memory);
    return status;
}
