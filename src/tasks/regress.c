/* One number for each sample. Outputs, targets and the loss are standardised; the metric and the
 * predictions are in the user's units. */
#include <float.h>
#include <math.h>

#include "tasks/task.h"

static int64_t one_output(const data_schema *schema) {
    (void)schema;
    return 1;
}

static objective squared_error(keel_graph *g, keel_tensor *outputs, keel_tensor *targets,
                               float label_smoothing) {
    (void)label_smoothing;
    keel_tensor *values = keel_reshape(g, outputs, KEEL_SHAPE(KEEL_BATCH));
    return (objective){.loss = keel_squared_error(g, values, targets)};
}

static void score(const data_schema *schema, const float *outputs, const void *targets,
                  size_t samples, totals *sums) {
    (void)schema;
    const float *values = targets;
    for (size_t i = 0; i < samples; i++) {
        double miss = (double)outputs[i] - values[i];
        sums->loss += miss * miss;
        sums->count++;
    }
}

static double rmse(const data_schema *schema, totals sums) {
    return sqrt(mean_loss(sums)) * schema->target.scale;
}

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

static void predict(const data_schema *schema, const float *outputs, prediction_field *fields,
                    size_t count) {
    (void)count;
    double value = outputs[0] * schema->target.scale + schema->target.mean;
    fields[0] = (prediction_field){.number = value,
                                   .digits = meaningful_digits(value, schema->target.scale)};
}

const task task_regress = {
    .metric_name = "rmse",
    .higher_is_better = false,
    .target_type = KEEL_F32,
    .output_count = one_output,
    .build_objective = squared_error,
    .score = score,
    .metric = rmse,
    .field_count = field_count,
    .field_name = field_name,
    .predict = predict,
};
