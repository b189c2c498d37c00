#include "tasks/task.h"

#include <stdio.h>

const task *task_for(const data_schema *schema) {
    static const task *const tasks[] = {
        [DATA_TASK_CLASSIFY] = &task_classify,
        [DATA_TASK_REGRESS] = &task_regress,
        [DATA_TASK_DETECT] = &task_detect,
        [DATA_TASK_SEGMENT] = &task_segment,
    };
    return schema->task < COUNT(tasks) ? tasks[schema->task] : &task_classify;
}

double mean_loss(totals sums) {
    return sums.loss / sums.count;
}

bool task_prefers(const task *t, score candidate, score holder) {
    if (candidate.metric == holder.metric) return candidate.loss < holder.loss;
    return (candidate.metric > holder.metric) == t->scoring.higher_is_better;
}

json_t *metrics_to_json(const task *t, score s) {
    return s.samples > 0 ? json_pack("{s:f}", t->scoring.metric_name, s.metric) : json_object();
}

static short_text show_figures(double loss, const char *metric_name, double metric) {
    short_text shown;
    if (metric_name)
        (void)snprintf(shown.text, sizeof shown.text, "loss %#.4g, %s %#.4g", loss, metric_name,
                       metric);
    else
        (void)snprintf(shown.text, sizeof shown.text, "loss %#.4g", loss);
    return shown;
}

short_text show_score(const task *t, score s) {
    return show_figures(s.loss, t->scoring.metric_name, s.metric);
}

short_text show_totals(const data_schema *schema, totals sums) {
    const task_training *t = &task_for(schema)->training;
    return show_figures(mean_loss(sums), t->metric_name, t->metric ? t->metric(schema, sums) : 0);
}
