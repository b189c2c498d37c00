/* What a network is for: its loss, its metric and its predictions. Training, evaluation and
 * prediction read this table and never ask which task it is. */
#ifndef KEEL_TASKS_TASK_H
#define KEEL_TASKS_TASK_H

#include "base/strbuf.h"
#include "data/schema.h"

/* Sums over samples, so that those of several batches add up. Start from {0}. */
typedef struct totals {
    double loss, tally, count;
} totals;

/* One value for each sample. */
typedef struct objective {
    keel_tensor *loss;
    keel_tensor *tally; /* NULL if the metric follows from the loss */
} objective;

/* One value of a prediction. */
typedef struct prediction_field {
    const char *text; /* NULL for a number */
    double number;
    int digits; /* how many of the number's digits mean something */
} prediction_field;

/* What `eval` tells beyond the loss and the metric, such as scores by class. */
typedef struct breakdown {
    /* The state that the others take, with room for so many samples. NULL when memory runs out. */
    void *(*create)(arena *a, const data_schema *schema, size_t samples);
    void (*add)(void *state, const float *outputs, const void *targets, size_t samples);
    /* Adds to a result, and to its text unless that is NULL. False when memory runs out. */
    bool (*conclude)(void *state, json_t *result, strbuf *text);
} breakdown;

typedef struct task {
    const char *metric_name;
    bool higher_is_better;
    keel_type target_type;

    /* The network's outputs for one sample. */
    int64_t (*output_count)(const data_schema *schema);
    objective (*build_objective)(keel_graph *g, keel_tensor *outputs, keel_tensor *targets,
                                 float label_smoothing);
    /* Adds up what the objective would with no smoothing, on the host and in double precision. */
    void (*score)(const data_schema *schema, const float *outputs, const void *targets,
                  size_t samples, totals *sums);
    double (*metric)(const data_schema *schema, totals sums);
    const breakdown *breakdown; /* NULL if there is no more to tell */

    /* A prediction is a row of named fields, for the `top` likeliest answers. */
    size_t (*field_count)(const data_schema *schema, size_t top);
    short_text (*field_name)(size_t index);
    void (*predict)(const data_schema *schema, const float *outputs, prediction_field *fields,
                    size_t count);
} task;

extern const task task_classify, task_regress;

const task *task_for(const data_schema *schema);

double mean_loss(totals sums);
/* By the metric, then by the loss. */
bool task_prefers(const data_schema *schema, totals candidate, totals holder);
/* Like {"accuracy": 0.97}, or {} for no samples. A new reference, or NULL when memory runs out. */
json_t *metrics_to_json(const data_schema *schema, totals sums);
/* Like "loss 0.1032, accuracy 0.9700". */
short_text show_scores(const data_schema *schema, totals sums);

#endif
