#include "tasks/segment_score.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "kernels/portable_math.h"
#include "tasks/class_map.h"
#include "tasks/ratio.h"

/* Counts of labelled pixels. */
typedef struct class_pixels {
    int64_t labels, answers, correct;
} class_pixels;

typedef struct pixel_scorer {
    const data_schema *schema;
    class_map map;
    confusion_cell *cells; /* for each label and answer; at the finish, those that are not 0 */
    size_t cell_count;
    class_pixels *classes; /* from the finish on */
    class_pixels latest;   /* of all classes, in the last photo */
    int64_t samples;
    totals sums;     /* of the loss */
    double divisors; /* whose logarithm is yet to be added to it */
} pixel_scorer;

size_t pixel_scorer_bytes(const task_setup *setup, const sample_set *set) {
    (void)set;
    size_t classes = setup->schema->class_count;
    return class_map_bytes(setup->schema) +
           classes * (sizeof(class_pixels) + classes * sizeof(confusion_cell));
}

void *pixel_scorer_create(arena *a, const task_setup *setup, const sample_set *set) {
    (void)set;
    pixel_scorer *s = ARENA_NEW(a, pixel_scorer, 1);
    size_t count = setup->schema->class_count;
    class_pixels *classes = ARENA_NEW(a, class_pixels, count);
    confusion_cell *cells = ARENA_NEW(a, confusion_cell, (count * count));
    class_map map = class_map_create(a, setup->schema);
    if (a->failed) return NULL;
    *s = (pixel_scorer){
        .schema = setup->schema, .map = map, .cells = cells, .classes = classes, .divisors = 1};
    return s;
}

/* ---- Adding a photo ---- */

/* For x <= 0, to about seven digits. With a call for each logit, portable_exp() is too slow. */
static inline double rough_exp(double x) {
    static const double ln2 = 0.6931471805599453, log2_e = 1.4426950408889634;
    if (x < -40) return 0;
    int halvings = (int)(0.5 - x * log2_e);
    double r = x + halvings * ln2, r2 = r * r;
    double even = 1 + r2 * (1.0 / 2 + r2 * (1.0 / 24 + r2 * (1.0 / 720)));
    double odd = 1 + r2 * (1.0 / 6 + r2 * (1.0 / 120 + r2 * (1.0 / 5040)));
    return (even + r * odd) / (double)(INT64_C(1) << halvings);
}

static void add_divisors(pixel_scorer *s) {
    s->sums.loss += portable_log(s->divisors);
    s->divisors = 1;
}

/* A cross-entropy is the logarithm of softmax's divisor, plus the label's distance from the highest
 * logit. The divisors are multiplied, so that one logarithm serves many pixels. */
static void add_cross_entropy(pixel_scorer *s, size_t pixel, size_t label) {
    const float *logits = s->map.logits + pixel * s->map.classes;
    double highest = logits[s->map.winners[pixel]], divisor = 0;
    for (size_t c = 0; c < s->map.classes; c++) divisor += rough_exp(logits[c] - highest);
    s->sums.loss += highest - logits[label];
    s->sums.count++;
    s->divisors *= divisor;
    if (s->divisors > 1e30) add_divisors(s);
}

/* The loss is that of training: at the network's size, against the label under each centre. */
static void add_loss(pixel_scorer *s, const sample_truth *truth) {
    image_size size = s->map.size;
    image_view whole = view_centre(truth->size, s->schema->photo);
    view_axis across = view_across(whole, truth->size, size);
    view_axis down = view_down(whole, truth->size, size);
    size_t pixel = 0;
    for (int y = 0; y < size.height; y++) {
        const uint16_t *row =
            truth->labels + (size_t)axis_centre(down, y) * (size_t)truth->size.width;
        for (int x = 0; x < size.width; x++, pixel++) {
            uint16_t label = row[(size_t)axis_centre(across, x)];
            if (label != NO_LABEL) add_cross_entropy(s, pixel, label);
        }
    }
    add_divisors(s);
}

static void count_pixels(pixel_scorer *s, const sample_truth *truth) {
    const uint16_t *label = truth->labels;
    s->latest = (class_pixels){0};
    for (int y = 0; y < truth->size.height; y++)
        for (int x = 0; x < truth->size.width; x++, label++) {
            if (*label == NO_LABEL) continue;
            int32_t answer = class_map_at(&s->map, x, y);
            s->cells[*label * s->map.classes + (size_t)answer].count++;
            s->latest.labels++;
            s->latest.correct += answer == *label;
        }
}

bool pixel_scorer_add(void *scorer, const float *logits, const sample_truth *truth) {
    pixel_scorer *s = scorer;
    class_map_read(&s->map, logits, truth->size);
    add_loss(s, truth);
    count_pixels(s, truth);
    s->samples++;
    return true;
}

/* ---- Results ---- */

static int64_t in_either(class_pixels c) {
    return c.labels + c.answers - c.correct;
}

static double iou(class_pixels c) {
    return ratio(c.correct, in_either(c));
}

static void gather_cells(pixel_scorer *s) {
    const confusion_cell *next = s->cells;
    for (uint32_t label = 0; label < s->map.classes; label++)
        for (uint32_t answer = 0; answer < s->map.classes; answer++) {
            int64_t count = next++->count;
            if (count == 0) continue;
            s->cells[s->cell_count++] = (confusion_cell){label, answer, count};
            s->classes[label].labels += count;
            s->classes[answer].answers += count;
            if (answer == label) s->classes[label].correct = count;
        }
}

score pixel_scorer_finish(void *scorer) {
    pixel_scorer *s = scorer;
    gather_cells(s);
    double sum = 0;
    int64_t present = 0;
    for (size_t c = 0; c < s->schema->class_count; c++) {
        sum += iou(s->classes[c]);
        present += in_either(s->classes[c]) > 0;
    }
    return (score){.samples = s->samples,
                   .loss = s->sums.count > 0 ? mean_loss(s->sums) : 0,
                   .metric = present > 0 ? sum / (double)present : 0};
}

static double pixel_accuracy(const pixel_scorer *s) {
    int64_t labels = 0, correct = 0;
    for (size_t c = 0; c < s->schema->class_count; c++) {
        labels += s->classes[c].labels;
        correct += s->classes[c].correct;
    }
    return ratio(correct, labels);
}

/* Names come last, so that no script or length of theirs can upset the columns. */
static void format_classes(const pixel_scorer *s, strbuf *text) {
    strbuf_format(text, "%-9s %#.6g\n\n", "accuracy", pixel_accuracy(s));
    strbuf_format(text, "%12s %9s %7s %7s  class\n", "pixels", "precision", "recall", "IoU");
    for (size_t i = 0; i < s->schema->class_count; i++) {
        class_pixels c = s->classes[i];
        if (in_either(c) == 0) continue;
        strbuf_format(text, "%12" PRId64 " %9.4f %7.4f %7.4f  %s\n", c.labels,
                      ratio(c.correct, c.answers), ratio(c.correct, c.labels), iou(c),
                      show_text(s->schema->classes[i]).text);
    }
}

static json_t *class_to_json(const char *name, class_pixels c) {
    // clang-format off
    return json_pack("{s:s, s:I, s:f, s:f, s:f}",
                     "name", name,
                     "pixels", (json_int_t)c.labels,
                     "precision", ratio(c.correct, c.answers),
                     "recall", ratio(c.correct, c.labels),
                     "iou", iou(c));
    // clang-format on
}

bool pixel_scorer_describe(void *scorer, json_t *result, strbuf *text) {
    const pixel_scorer *s = scorer;
    if (text) format_classes(s, text);
    json_t *list = json_array();
    if (json_object_set_new(result, "classes", list) != 0) return false;
    for (size_t i = 0; i < s->schema->class_count; i++)
        if (in_either(s->classes[i]) > 0 &&
            json_array_append_new(list, class_to_json(s->schema->classes[i], s->classes[i])) != 0)
            return false;
    json_t *metrics = json_object_get(result, "metrics");
    return json_object_set_new(metrics, "accuracy", json_real(pixel_accuracy(s))) == 0;
}

/* ---- Findings ---- */

bool pixel_scorer_figures(void *scorer, size_t label, class_figures *figures) {
    class_pixels c = ((pixel_scorer *)scorer)->classes[label];
    *figures = (class_figures){c.labels,
                               {ratio(c.correct, c.answers), ratio(c.correct, c.labels), iou(c)}};
    return in_either(c) > 0;
}

const confusion_cell *pixel_scorer_confusion(void *scorer, size_t *count) {
    const pixel_scorer *s = scorer;
    *count = s->cell_count;
    return s->cells;
}

double pixel_scorer_badness(const void *scorer) {
    class_pixels photo = ((const pixel_scorer *)scorer)->latest;
    return ratio(photo.labels - photo.correct, photo.labels);
}

/* Of `count` pixels, the one under the centre of one of `shown`. */
static int pixel_under(int pixel, int shown, int count) {
    return (int)((pixel + 0.5) * count / shown);
}

void pixel_scorer_explain(const void *scorer, const sample_truth *truth, mistake *m) {
    const pixel_scorer *s = scorer;
    size_t pixel = 0;
    for (int row = 0; row < m->size.height; row++) {
        int y = pixel_under(row, m->size.height, truth->size.height);
        const uint16_t *labels = truth->labels + (size_t)y * (size_t)truth->size.width;
        for (int column = 0; column < m->size.width; column++, pixel++) {
            int x = pixel_under(column, m->size.width, truth->size.width);
            m->true_classes[pixel] = labels[x];
            m->answered_classes[pixel] = (uint16_t)class_map_at(&s->map, x, y);
        }
    }
    (void)snprintf(m->remark.text, sizeof m->remark.text, "%.1f%% of its pixels are wrong",
                   100 * pixel_scorer_badness(s));
}
