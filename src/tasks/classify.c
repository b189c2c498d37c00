/* One class for each sample. The network's outputs are logits. */
#include "tasks/classify.h"

#include <stdio.h>

#include "base/text.h"
#include "kernels/portable_math.h"
#include "ops/metrics.h"
#include "ops/ops.h"
#include "tasks/confusion.h"
#include "tasks/task.h"

static int64_t count_classes(const data_schema *schema) {
    return (int64_t)schema->class_count;
}

static objective cross_entropy(keel_graph *g, const task_setup *setup, keel_tensor *logits,
                               target_tensors fed, float label_smoothing) {
    (void)setup;
    keel_tensor *loss = op_smoothed_cross_entropy(g, logits, fed.targets, label_smoothing);
    keel_tensor *tally = op_is_correct(g, logits, fed.targets);
    return (objective){.loss = fed.weights ? keel_multiply(g, loss, fed.weights) : loss,
                       .tally = tally};
}

static double accuracy(const data_schema *schema, totals sums) {
    (void)schema;
    return sums.tally / sums.count;
}

/* ---- Ranking ---- */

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

/* ---- Scoring ---- */

typedef struct class_scorer {
    confusion *confusion;
    totals sums;
    struct {
        size_t answer;
        double divisor, loss; /* the first is softmax's */
    } latest;
} class_scorer;

static size_t scorer_bytes(const task_setup *setup, const sample_set *set) {
    return confusion_cells_bytes(set->count) + setup->schema->class_count * sizeof(class_score);
}

static void *create_scorer(arena *a, const task_setup *setup, const sample_set *set) {
    class_scorer *s = ARENA_NEW(a, class_scorer, 1);
    confusion *c = confusion_create(a, setup->schema, set->count);
    if (a->failed) return NULL;
    *s = (class_scorer){.confusion = c};
    return s;
}

static bool add_sample(void *scorer, const float *logits, const sample_truth *truth) {
    class_scorer *s = scorer;
    size_t classes = s->confusion->schema->class_count, label = (size_t)truth->label;
    size_t answer = next_ranked(logits, classes, classes), position = 0;
    double highest = logits[answer];
    s->latest.answer = answer;
    s->latest.divisor = sum_exponentials(logits, classes, highest);
    s->latest.loss = portable_log(s->latest.divisor) + (highest - logits[label]);
    s->sums.loss += s->latest.loss;
    s->sums.tally += answer == label;
    s->sums.count++;
    for (size_t other = 0; other < classes; other++) position += ranks_before(logits, other, label);
    confusion_add(s->confusion, label, answer, position);
    return true;
}

static score finish_scoring(void *scorer) {
    const class_scorer *s = scorer;
    confusion_finish(s->confusion);
    return (score){s->confusion->samples, mean_loss(s->sums), accuracy(NULL, s->sums)};
}

static bool describe_by_class(void *scorer, json_t *result, strbuf *text) {
    const confusion *c = ((class_scorer *)scorer)->confusion;
    if (text) confusion_format(c, text);
    return confusion_to_json(c, result);
}

/* ---- Findings ---- */

static bool figures_of(void *scorer, size_t label, class_figures *figures) {
    const class_score *s = confusion_class(((class_scorer *)scorer)->confusion, label);
    if (s)
        *figures = (class_figures){s->samples, {class_precision(s), class_recall(s), class_f1(s)}};
    return s != NULL;
}

static const confusion_cell *confusion_cells(void *scorer, size_t *count) {
    const confusion *c = ((class_scorer *)scorer)->confusion;
    *count = c->cell_count;
    return c->cells;
}

static double latest_loss(const void *scorer) {
    return ((const class_scorer *)scorer)->latest.loss;
}

static void explain_answer(const void *scorer, const sample_truth *truth, mistake *m) {
    const class_scorer *s = scorer;
    const char *const *names = s->confusion->schema->classes;
    m->truth = show_text(names[truth->label]);
    m->answer = show_text(names[s->latest.answer]);
    (void)snprintf(m->remark.text, sizeof m->remark.text, "%.1f%% sure, loss %.3g",
                   100 / s->latest.divisor, s->latest.loss);
}

/* ---- Predicting ---- */

typedef struct class_reader {
    const data_schema *schema;
    prediction_field *fields;
    size_t field_count;
} class_reader;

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

static size_t reader_bytes(const task_setup *setup, size_t top) {
    return field_count(setup->schema, top) * sizeof(prediction_field);
}

static void *create_reader(arena *a, const task_setup *setup, size_t top) {
    size_t count = field_count(setup->schema, top);
    class_reader *r = ARENA_NEW(a, class_reader, 1);
    prediction_field *fields = ARENA_NEW(a, prediction_field, count);
    if (a->failed) return NULL;
    *r = (class_reader){setup->schema, fields, count};
    return r;
}

static prediction rank_classes(void *reader, const float *logits, image_size photo) {
    (void)photo;
    const class_reader *r = reader;
    size_t classes = r->schema->class_count, ranked = next_ranked(logits, classes, classes);
    double highest = logits[ranked], divisor = sum_exponentials(logits, classes, highest);
    for (size_t i = 0; i < r->field_count; i += 2) {
        if (i > 0) ranked = next_ranked(logits, classes, ranked);
        double probability = portable_exp(logits[ranked] - highest) / divisor;
        r->fields[i] = (prediction_field){.text = r->schema->classes[ranked]};
        r->fields[i + 1] = (prediction_field){.number = probability, .digits = 7};
    }
    return (prediction){r->fields, 1};
}

void outline_probabilities(outline *o, const task_setup *setup, outline_value *logits) {
    (void)setup;
    outline_output(o, outline_apply(o, (outline_step){STEP_SOFTMAX, .axis = 1}, logits),
                   "probabilities", "of the classes, along axis 1");
}

/* ---- What the user is told ---- */

static const char *name_class(const task_setup *setup, const sample_truth *truth, feed_arrays fed,
                              image *picture) {
    (void)fed, (void)picture;
    return setup->schema->classes[truth->label];
}

static void compare_with_majority(const data_schema *schema, const sample_set *set, double reached,
                                  reporter *report) {
    size_t majority = majority_class(set->class_counts, schema->class_count);
    double share = (double)set->class_counts[majority] / (double)set->count;
    if (reached > share) return;
    report_warning(report,
                   "the run is no better than the majority class: its accuracy is %.4f, and always "
                   "answering \"%s\" gives %.4f; check --label, or try another --lr",
                   reached, show_text(schema->classes[majority]).text, share);
}

const task task_classify = {
    .name = "classification",
    .output_count = count_classes,
    .training = {.target_type = KEEL_I32,
                 .weights = WEIGHTS_IF_BALANCED,
                 .build_objective = cross_entropy,
                 .metric_name = "accuracy",
                 .metric = accuracy},
    .scoring = {.metric_name = "accuracy",
                .higher_is_better = true,
                .bytes = scorer_bytes,
                .create = create_scorer,
                .add = add_sample,
                .finish = finish_scoring,
                .describe = describe_by_class},
    .findings = {.figures_of = figures_of,
                 .confusion = confusion_cells,
                 .counted = "samples",
                 .score_names = {"precision", "recall", "F1"},
                 .badness = latest_loss,
                 .explain = explain_answer,
                 .badness_name = "loss",
                 .mistakes_shown = 12,
                 .picture_side = 160},
    .prediction = {.field_count = field_count,
                   .field_name = field_name,
                   .bytes = reader_bytes,
                   .create = create_reader,
                   .read = rank_classes,
                   .outline = outline_probabilities},
    .show_truth = name_class,
    .review_result = compare_with_majority,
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
