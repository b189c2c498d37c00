#include "tasks/task.h"

#include <stdio.h>

const task *task_for(const data_schema *schema) {
    return schema->task == DATA_TASK_REGRESS ? &task_regress : &task_classify;
}

double mean_loss(totals sums) {
    return sums.loss / sums.count;
}

bool task_prefers(const data_schema *schema, totals candidate, totals holder) {
    const task *t = task_for(schema);
    double ours = t->metric(schema, candidate), theirs = t->metric(schema, holder);
    if (ours == theirs) return mean_loss(candidate) < mean_loss(holder);
    return (ours > theirs) == t->higher_is_better;
}

json_t *metrics_to_json(const data_schema *schema, totals sums) {
    const task *t = task_for(schema);
    if (sums.count == 0) return json_object();
    return json_pack("{s:f}", t->metric_name, t->metric(schema, sums));
}

short_text show_scores(const data_schema *schema, totals sums) {
    const task *t = task_for(schema);
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "loss %#.4g, %s %#.4g", mean_loss(sums),
                   t->metric_name, t->metric(schema, sums));
    return shown;
}
