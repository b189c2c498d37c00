/* One number for each sample. Outputs, targets and the loss are standardised; the metric and the
 * predictions are in the user's units. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "tasks/task.h"

static int64_t one_output(const data_schema *schema) {
    (void)schema;
    return 1;
}

static objective squared_error(keel_graph *g, const task_setup *setup, keel_tensor *outputs,
                               target_tensors fed, float label_smoothing) {
    (void)setup, (void)label_smoothing;
    keel_tensor *values = keel_reshape(g, outputs, KEEL_SHAPE(KEEL_BATCH));
    return (objective){.loss = keel_squared_error(g, values, fed.targets)};
}

static double rmse(const data_schema *schema, totals sums) {
    return sqrt(mean_loss(sums)) * schema->target.scale;
}

/* ---- Scoring ---- */

typedef struct value_scorer {
    const data_schema *schema;
    totals sums;
    float latest_output;
    double latest_miss;
    int64_t samples_per_pair;
    value_pair pairs[MOST_VALUE_PAIRS];
    size_t pair_count;
} value_scorer;

static size_t scorer_bytes(const task_setup *setup, const sample_set *set) {
    (void)setup, (void)set;
    return sizeof(value_scorer);
}

static void *create_scorer(arena *a, const task_setup *setup, const sample_set *set) {
    value_scorer *s = ARENA_NEW(a, value_scorer, 1);
    if (!s) return NULL;
    s->schema = setup->schema;
    s->samples_per_pair = ceil_div((int64_t)set->count, MOST_VALUE_PAIRS);
    return s;
}

static bool add_sample(void *scorer, const float *outputs, const sample_truth *truth) {
    value_scorer *s = scorer;
    double miss = (double)outputs[0] - truth->value;
    scaling target = s->schema->target;
    if ((int64_t)s->sums.count % s->samples_per_pair == 0)
        s->pairs[s->pair_count++] =
            (value_pair){unstandardise(truth->value, target), unstandardise(outputs[0], target)};
    s->latest_output = outputs[0];
    s->latest_miss = miss;
    s->sums.loss += miss * miss;
    s->sums.count++;
    return true;
}

static score finish_scoring(void *scorer) {
    const value_scorer *s = scorer;
    return (score){(int64_t)s->sums.count, mean_loss(s->sums), rmse(s->schema, s->sums)};
}

/* ---- Findings ---- */

static const value_pair *value_pairs(void *scorer, size_t *count) {
    const value_scorer *s = scorer;
    *count = s->pair_count;
    return s->pairs;
}

static double latest_error(const void *scorer) {
    return fabs(((const value_scorer *)scorer)->latest_miss);
}

static void explain_value(const void *scorer, const sample_truth *truth, mistake *m) {
    const value_scorer *s = scorer;
    scaling target = s->schema->target;
    m->truth = show_unstandardised(truth->value, target, STANDARDISED_DIGITS);
    m->answer = show_unstandardised(s->latest_output, target, 3);
    (void)snprintf(m->remark.text, sizeof m->remark.text, "%.4g too %s",
                   latest_error(s) * target.scale, s->latest_miss > 0 ? "high" : "low");
}

/* ---- Predicting ---- */

typedef struct value_reader {
    scaling target;
    prediction_field field;
} value_reader;

static size_t field_count(const data_schema *schema, size_t top) {
    (void)schema, (void)top;
    return 1;
}

static short_text field_name(size_t index) {
    (void)index;
    return (short_text){"prediction"};
}

/* A float's seven digits describe the spread. A value far from zero, such as a time stamp, needs
 * more in front of them. */
static int meaningful_digits(double value, double spread) {
    int digits = 7;
    for (; digits < DBL_DECIMAL_DIG && spread < fabs(value); digits++) spread *= 10;
    return digits;
}

static size_t reader_bytes(const task_setup *setup, size_t top) {
    (void)setup, (void)top;
    return sizeof(value_reader);
}

static void *create_reader(arena *a, const task_setup *setup, size_t top) {
    (void)top;
    value_reader *r = ARENA_NEW(a, value_reader, 1);
    if (r) *r = (value_reader){.target = setup->schema->target};
    return r;
}

static prediction read_value(void *reader, const float *outputs, image_size photo) {
    (void)photo;
    value_reader *r = reader;
    double value = unstandardise(outputs[0], r->target);
    r->field =
        (prediction_field){.number = value, .digits = meaningful_digits(value, r->target.scale)};
    return (prediction){&r->field, 1};
}

static void outline_prediction(outline *o, const task_setup *setup, outline_value *y) {
    scaling target = setup->schema->target;
    y = outline_combine(o, STEP_MULTIPLY, y, outline_number(o, "scale", (float)target.scale));
    y = outline_combine(o, STEP_ADD, y, outline_number(o, "mean", (float)target.mean));
    outline_output(o, y, "prediction", "in the units of the labels");
}

const task task_regress = {
    .name = "regression",
    .output_count = one_output,
    .training = {.target_type = KEEL_F32,
                 .build_objective = squared_error,
                 .metric_name = "rmse",
                 .metric = rmse},
    .scoring = {.metric_name = "rmse",
                .bytes = scorer_bytes,
                .create = create_scorer,
                .add = add_sample,
                .finish = finish_scoring},
    .findings = {.value_pairs = value_pairs,
                 .badness = latest_error,
                 .explain = explain_value,
                 .badness_name = "error",
                 .mistakes_shown = 12,
                 .picture_side = 160},
    .prediction = {.field_count = field_count,
                   .field_name = field_name,
                   .bytes = reader_bytes,
                   .create = create_reader,
                   .read = read_value,
                   .outline = outline_prediction},
};
