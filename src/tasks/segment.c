/* One class for each pixel. The network's outputs are logits, [height, width, classes]. */
#include "base/text.h"
#include "base/transient.h"
#include "image/drawing.h"
#include "image/png_save.h"
#include "ops/metrics.h"
#include "ops/ops.h"
#include "tasks/class_map.h"
#include "tasks/classify.h"
#include "tasks/segment_score.h"

static int64_t count_classes(const data_schema *schema) {
    return (int64_t)schema->class_count;
}

/* ---- Training ---- */

static keel_shape pixel_grid(const task_setup *setup) {
    return KEEL_SHAPE(setup->schema->shape.dim[0], setup->schema->shape.dim[1]);
}

/* The divisor counts pixels, not their weights: those of rarity_weights() average 1. */
static objective pixel_cross_entropy(keel_graph *g, const task_setup *setup, keel_tensor *logits,
                                     target_tensors fed, float label_smoothing) {
    (void)setup;
    keel_tensor *no = keel_constant(g, 0), *yes = keel_constant(g, 1);
    keel_tensor *labelled = op_if_less(g, no, fed.weights, yes, no);
    keel_tensor *losses = op_smoothed_cross_entropy(g, logits, fed.targets, label_smoothing);
    keel_tensor *loss = keel_multiply(g, losses, fed.weights);
    keel_tensor *correct = keel_multiply(g, op_is_correct(g, logits, fed.targets), labelled);
    return (objective){.loss = loss, .tally = correct, .divisor = labelled};
}

static double pixel_accuracy(const data_schema *schema, totals sums) {
    (void)schema;
    return sums.count > 0 ? sums.tally / sums.count : 0;
}

/* ---- Predicting ---- */

typedef struct mask_reader {
    const data_schema *schema;
    class_map map;
} mask_reader;

static size_t reader_bytes(const task_setup *setup, size_t top) {
    (void)top;
    return class_map_bytes(setup->schema);
}

static void *create_reader(arena *a, const task_setup *setup, size_t top) {
    (void)top;
    mask_reader *r = ARENA_NEW(a, mask_reader, 1);
    class_map map = class_map_create(a, setup->schema);
    if (a->failed) return NULL;
    *r = (mask_reader){setup->schema, map};
    return r;
}

static prediction read_logits(void *reader, const float *logits, image_size photo) {
    class_map_read(&((mask_reader *)reader)->map, logits, photo);
    return (prediction){.rows = 1};
}

/* Each class is written as it was in the training masks. */
static keel_status save_mask(void *reader, const char *path, keel_error *error) {
    const mask_reader *r = reader;
    image_size size = r->map.photo;
    size_t bytes = image_area(size) * sizeof(mask_value);
    mask_value *values = transient_allocate(bytes), *next = values;
    if (!values) return fail_memory(error);
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++)
            *next++ = r->schema->masks.values[class_map_at(&r->map, x, y)];
    keel_status status = png_save_mask(size, values, path, error);
    transient_release(values, bytes);
    return status;
}

static keel_status draw_answers(void *reader, image *photo, keel_error *error) {
    (void)error;
    const mask_reader *r = reader;
    bool shown[MASK_MAX_CLASSES] = {0};
    for (int y = 0; y < photo->size.height; y++)
        for (int x = 0; x < photo->size.width; x++) {
            int32_t answer = class_map_at(&r->map, x, y);
            tint_pixel(image_at(photo, x, y), answer);
            shown[answer] = true;
        }
    draw_legend(photo, r->schema->classes, shown, r->schema->class_count);
    return KEEL_OK;
}

/* ---- What the user is told ---- */

static const char *draw_labels(const task_setup *setup, const sample_truth *truth, feed_arrays fed,
                               image *picture) {
    (void)truth;
    const int32_t *labels = fed.targets;
    bool shown[MASK_MAX_CLASSES] = {0};
    for (size_t i = 0; i < image_area(picture->size); i++) {
        if (fed.weights[i] == 0) continue;
        tint_pixel(picture->pixels + i * IMAGE_CHANNELS, labels[i]);
        shown[labels[i]] = true;
    }
    draw_legend(picture, setup->schema->classes, shown, setup->schema->class_count);
    return "";
}

/* A constant answer has its share of the pixels as its IoU, and every other class has 0. */
static void compare_with_majority(const data_schema *schema, const sample_set *set, double reached,
                                  reporter *report) {
    int64_t pixels = 0, present = 0;
    for (size_t c = 0; c < schema->class_count; c++) {
        pixels += set->class_counts[c];
        present += set->class_counts[c] > 0;
    }
    if (pixels == 0) return;
    size_t majority = majority_class(set->class_counts, schema->class_count);
    double miou = (double)set->class_counts[majority] / (double)pixels / (double)present;
    if (reached > miou) return;
    report_warning(report,
                   "the run is no better than the majority class: its miou is %.4f, and always "
                   "answering \"%s\" gives %.4f; try --balance, or another --lr",
                   reached, show_text(schema->classes[majority]).text, miou);
}

const task task_segment = {
    .name = "segmentation",
    .output_count = count_classes,
    .training = {.target_type = KEEL_I32,
                 .target_shape = pixel_grid,
                 .weights = WEIGHTS_ALWAYS,
                 .build_objective = pixel_cross_entropy,
                 .metric_name = "accuracy",
                 .metric = pixel_accuracy},
    .scoring = {.metric_name = "miou",
                .higher_is_better = true,
                .bytes = pixel_scorer_bytes,
                .create = pixel_scorer_create,
                .add = pixel_scorer_add,
                .finish = pixel_scorer_finish,
                .describe = pixel_scorer_describe},
    .findings = {.figures_of = pixel_scorer_figures,
                 .confusion = pixel_scorer_confusion,
                 .counted = "pixels",
                 .score_names = {"precision", "recall", "IoU"},
                 .badness = pixel_scorer_badness,
                 .explain = pixel_scorer_explain,
                 .badness_name = "the share of wrong pixels",
                 .mistakes_shown = 4,
                 .picture_side = 224,
                 .marks_pixels = true},
    .prediction = {.bytes = reader_bytes,
                   .create = create_reader,
                   .read = read_logits,
                   .outline = outline_probabilities,
                   .save_mask = save_mask,
                   .draw = draw_answers},
    .show_truth = draw_labels,
    .review_result = compare_with_majority,
};
