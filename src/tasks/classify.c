/* One class for each sample. The network's outputs are logits. */
#include "tasks/classify.h"

#include <stdio.h>

#include "kernels/portable_math.h"
#include "ops/metrics.h"
#include "ops/ops.h"
#include "tasks/confusion.h"
#include "tasks/task.h"

static int64_t count_classes(const data_schema *schema) {
    return (int64_t)schema->class_count;
}

static objective cross_entropy(keel_graph *g, keel_tensor *logits, keel_tensor *labels,
                               float label_smoothing) {
    keel_tensor *loss = op_smoothed_cross_entropy(g, logits, labels, label_smoothing);
    return (objective){.loss = loss, .tally = op_is_correct(g, logits, labels)};
}

static bool ranks_before(const float *logits, size_t a, size_t b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
}

/* The class that ranks right after `previous`, or the first of all if that is `classes`. */
static size_t next_ranked(const float *logits, size_t classes, size_t previous) {
    size_t next = classes;
    for (size_t c = 0; c < classes; c++) {
        if (previous < classes && !ranks_before(logits, previous, c)) continue;
        if (next == classes || ranks_before(logits, c, next)) next = c;
    }
    return next;
}

/* Softmax's divisor, after the highest logit is taken from all. */
static double sum_exponentials(const float *logits, size_t classes, double highest) {
    double sum = 0;
    for (size_t c = 0; c < classes; c++) sum += portable_exp(logits[c] - highest);
    return sum;
}

static void score(const data_schema *schema, const float *outputs, const void *targets,
                  size_t samples, totals *sums) {
    const int32_t *labels = targets;
    size_t classes = schema->class_count;
    for (size_t i = 0; i < samples; i++) {
        const float *logits = outputs + i * classes;
        size_t label = (size_t)labels[i], answer = next_ranked(logits, classes, classes);
        double highest = logits[answer];
        sums->loss +=
            portable_log(sum_exponentials(logits, classes, highest)) + (highest - logits[label]);
        sums->tally += answer == label;
        sums->count++;
    }
}

static double accuracy(const data_schema *schema, totals sums) {
    (void)schema;
    return sums.tally / sums.count;
}

static void *create_confusion(arena *a, const data_schema *schema, size_t samples) {
    return confusion_create(a, schema, samples);
}

static void add_to_confusion(void *state, const float *outputs, const void *targets,
                             size_t samples) {
    confusion *c = state;
    const int32_t *labels = targets;
    size_t classes = c->schema->class_count;
    for (size_t i = 0; i < samples; i++) {
        const float *logits = outputs + i * classes;
        size_t label = (size_t)labels[i], position = 0;
        for (size_t other = 0; other < classes; other++)
            position += ranks_before(logits, other, label);
        confusion_add(c, label, next_ranked(logits, classes, classes), position);
    }
}

static bool conclude_confusion(void *state, json_t *result, strbuf *text) {
    confusion_finish(state);
    if (text) confusion_format(state, text);
    return confusion_to_json(state, result);
}

static const breakdown by_class = {create_confusion, add_to_confusion, conclude_confusion};

/* Each rank has a class and its probability. */
static size_t field_count(const data_schema *schema, size_t top) {
    return 2 * (top < schema->class_count ? top : schema->class_count);
}

static short_text field_name(size_t index) {
    const char *word = index % 2 == 0 ? "prediction" : "probability";
    size_t rank = index / 2 + 1;
    short_text name;
    if (rank == 1)
        (void)snprintf(name.text, sizeof name.text, "%s", word);
    else
        (void)snprintf(name.text, sizeof name.text, "%s_%zu", word, rank);
    return name;
}

static void predict(const data_schema *schema, const float *logits, prediction_field *fields,
                    size_t count) {
    size_t classes = schema->class_count, ranked = next_ranked(logits, classes, classes);
    double highest = logits[ranked], divisor = sum_exponentials(logits, classes, highest);
    for (size_t i = 0; i < count; i += 2) {
        if (i > 0) ranked = next_ranked(logits, classes, ranked);
        double probability = portable_exp(logits[ranked] - highest) / divisor;
        fields[i] = (prediction_field){.text = schema->classes[ranked]};
        fields[i + 1] = (prediction_field){.number = probability, .digits = 7};
    }
}

const task task_classify = {
    .metric_name = "accuracy",
    .higher_is_better = true,
    .target_type = KEEL_I32,
    .output_count = count_classes,
    .build_objective = cross_entropy,
    .score = score,
    .metric = accuracy,
    .breakdown = &by_class,
    .field_count = field_count,
    .field_name = field_name,
    .predict = predict,
};

void rarity_weights(const int64_t *counts, size_t classes, float *weights) {
    int64_t samples = 0, present = 0;
    for (size_t c = 0; c < classes; c++) {
        samples += counts[c];
        present += counts[c] > 0;
    }
    for (size_t c = 0; c < classes; c++)
        weights[c] = counts[c] > 0 ? (float)((double)samples / (double)(present * counts[c])) : 0;
}

size_t majority_class(const int64_t *counts, size_t classes) {
    size_t commonest = 0;
    for (size_t c = 1; c < classes; c++)
        if (counts[c] > counts[commonest]) commonest = c;
    return commonest;
}
