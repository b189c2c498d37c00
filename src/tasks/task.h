/* What a network is for: its loss, its metric and its predictions. Training, evaluation and
 * prediction read this table and never ask which task it is. */
#ifndef KEEL_TASKS_TASK_H
#define KEEL_TASKS_TASK_H

#include "boxes/nms.h"
#include "data/feeder.h"
#include "graph/outline.h"
#include "tasks/findings.h"

/* All that a task knows of its network. It outlives whatever is made from it. */
typedef struct task_setup {
    const data_schema *schema;
    const prior_set *priors; /* a detector's, like the next */
    nms_options nms;
} task_setup;

/* ---- Training ---- */

/* The graph's inputs for the arrays of feed_arrays. Those that are not fed are NULL. */
typedef struct target_tensors {
    keel_tensor *targets, *offsets, *weights;
} target_tensors;

/* A batch adds up the elements of each, which gives its totals. */
typedef struct objective {
    keel_tensor *loss;
    keel_tensor *tally;   /* NULL if the running metric does not need it */
    keel_tensor *divisor; /* the count; NULL counts the loss's elements */
} objective;

/* Those of several batches add up. Start from {0}. */
typedef struct totals {
    double loss, tally, count;
} totals;

typedef enum weight_use { WEIGHTS_NEVER, WEIGHTS_IF_BALANCED, WEIGHTS_ALWAYS } weight_use;

typedef struct task_training {
    /* One sample's targets. Weights have that shape too, and offsets one more axis. */
    keel_type target_type;
    keel_shape (*target_shape)(const task_setup *setup); /* NULL for a single value */
    bool takes_offsets;
    weight_use weights;
    objective (*build_objective)(keel_graph *g, const task_setup *setup, keel_tensor *outputs,
                                 target_tensors fed, float label_smoothing);

    /* The metric that training gives for free. Both are NULL if there is none. */
    const char *metric_name;
    double (*metric)(const data_schema *schema, totals sums);
} task_training;

/* ---- Scoring ---- */

/* {0} if nothing was scored. */
typedef struct score {
    int64_t samples;
    double loss, metric;
} score;

/* A scorer lives for one pass over a set. It works on the host, in double precision. */
typedef struct task_scoring {
    const char *metric_name;
    bool higher_is_better;

    /* The most that a scorer holds. */
    size_t (*bytes)(const task_setup *setup, const sample_set *set);
    /* NULL when memory runs out. */
    void *(*create)(arena *a, const task_setup *setup, const sample_set *set);
    /* Takes the next sample, whose outputs are finite. False when memory runs out. */
    bool (*add)(void *scorer, const float *outputs, const sample_truth *truth);
    /* Called once, after the last sample. The loss has no smoothing and no class weights. */
    score (*finish)(void *scorer);
    /* Optional, for `eval`, after finish(): adds more, such as scores by class, to a result that
     * has "metrics", and to its text unless that is NULL. False when memory runs out. */
    bool (*describe)(void *scorer, json_t *result, strbuf *text);
} task_scoring;

/* ---- Predicting ---- */

/* The score that a box must beat, unless --threshold gives another. */
#define USUAL_THRESHOLD 0.5

typedef struct prediction_field {
    const char *text; /* NULL for a number */
    double number;
    int digits; /* how many of the number's digits mean something */
} prediction_field;

/* Rows of named fields, one after another. */
typedef struct prediction {
    const prediction_field *fields;
    size_t rows;
} prediction;

/* A reader turns outputs into answers, for one input at a time. */
typedef struct task_prediction {
    const char *list_name; /* of the rows, like "boxes"; NULL if there is always one row */
    /* `top` is how many of the likeliest answers a row holds. Both are NULL for no fields. */
    size_t (*field_count)(const data_schema *schema, size_t top);
    short_text (*field_name)(size_t index);

    /* What a reader holds, beside anything of a photo's size. */
    size_t (*bytes)(const task_setup *setup, size_t top);
    /* NULL when memory runs out. */
    void *(*create)(arena *a, const task_setup *setup, size_t top);
    /* Turns to an input, whose outputs are finite. They and the prediction last until the next
     * call. `photo` is the input's own size, or {0} if it is no photo. */
    prediction (*read)(void *reader, const float *outputs, image_size photo);
    /* For an export: turns outputs into answers in the model itself, and makes those its outputs.
     */
    void (*outline)(outline *o, const task_setup *setup, outline_value *outputs);
    /* Optional, like the next: saves the current answer as a PNG of the photo's size. */
    keel_status (*save_mask)(void *reader, const char *path, keel_error *error);
    /* Draws the current answer on its photo. */
    keel_status (*draw)(void *reader, image *photo, keel_error *error);
} task_prediction;

/* ---- The table ---- */

typedef struct task {
    const char *name; /* like "classification" */
    /* The length of the output's last axis. */
    int64_t (*output_count)(const data_schema *schema);
    task_training training;
    task_scoring scoring;
    task_findings findings;
    task_prediction prediction;

    /* The rest is optional. This one, for a preview, draws what a training sample is to teach on
     * its picture, and gives a caption. `fed` has the sample's targets and weights unless the task
     * takes offsets; the setup may have no priors. */
    const char *(*show_truth)(const task_setup *setup, const sample_truth *truth, feed_arrays fed,
                              image *picture);
    /* Before training, warns of what the network cannot learn from the data. For `check` it adds
     * the figures to `result` and `text`; either may be NULL. */
    keel_status (*review_data)(const task_setup *setup, const dataset *data, reporter *report,
                               json_t *result, strbuf *text, keel_error *error);
    /* After training, warns if a constant answer would reach that metric on the set. */
    void (*review_result)(const data_schema *schema, const sample_set *set, double metric,
                          reporter *report);
} task;

extern const task task_classify, task_regress, task_detect, task_segment;

const task *task_for(const data_schema *schema);

double mean_loss(totals sums);
/* By the metric, then by the loss. */
bool task_prefers(const task *t, score candidate, score holder);
/* Like {"accuracy": 0.97}, or {} for no samples. A new reference, or NULL when memory runs out. */
json_t *metrics_to_json(const task *t, score s);
/* Both are like "loss 0.1032, accuracy 0.9700". */
short_text show_score(const task *t, score s);
short_text show_totals(const data_schema *schema, totals sums);

#endif
