/* Boxes around the objects in a photo, by a single-shot detector. boxes/detector.h has the layout
 * of the network's outputs. */
#include "tasks/detect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "boxes/detector.h"
#include "image/drawing.h"
#include "ops/detection.h"
#include "ops/ops.h"

static int64_t output_count(const data_schema *schema) {
    return (int64_t)outputs_per_prior(schema->class_count);
}

static keel_shape target_shape(const task_setup *setup) {
    return KEEL_SHAPE((int64_t)setup->priors->count);
}

static objective build_objective(keel_graph *g, const task_setup *setup, keel_tensor *outputs,
                                 target_tensors fed, float label_smoothing) {
    prior_tensors answers = {op_slice(g, outputs, 2, BOX_OFFSETS, output_count(setup->schema)),
                             op_slice(g, outputs, 2, 0, BOX_OFFSETS)};
    ssd_options options = USUAL_SSD;
    options.label_smoothing = label_smoothing;
    ssd_loss loss = op_ssd_loss(g, answers, (prior_tensors){fed.targets, fed.offsets}, options);
    return (objective){.loss = loss.sum, .divisor = loss.matched};
}

static const char *show_truth(const task_setup *setup, const sample_truth *truth, feed_arrays fed,
                              image *picture) {
    (void)fed;
    for (size_t i = 0; i < truth->box_count; i++) {
        const truth_box *t = &truth->boxes[i];
        draw_box(picture, t->box, t->label, setup->schema->classes[t->label]);
    }
    return truth->box_count > 0 ? "" : "no objects";
}

/* ---- Predicting ---- */

static const char *const field_names[] = {"class", "score", "xmin", "ymin", "xmax", "ymax"};
enum { FIELDS = COUNT(field_names) };

typedef struct box_reader {
    const data_schema *schema;
    detector *detector;
    detection *listed; /* in its place, if the network lists its boxes */
    const detection *found;
    size_t count;
    prediction_field *fields;
} box_reader;

static size_t field_count(const data_schema *schema, size_t top) {
    (void)schema, (void)top;
    return FIELDS;
}

static short_text field_name(size_t index) {
    short_text name;
    (void)snprintf(name.text, sizeof name.text, "%s", field_names[index]);
    return name;
}

static size_t most_fields(const task_setup *setup) {
    if (!setup->priors) return setup->nms.keep * FIELDS;
    return most_detections(setup->nms, setup->priors->count, setup->schema->class_count) * FIELDS;
}

static size_t reader_bytes(const task_setup *setup, size_t top) {
    (void)top;
    size_t bytes = sizeof(box_reader) + most_fields(setup) * sizeof(prediction_field);
    if (!setup->priors) return bytes + setup->nms.keep * sizeof(detection);
    return bytes + detector_bytes(setup->priors->count, setup->schema->class_count, setup->nms);
}

static void *create_reader(arena *a, const task_setup *setup, size_t top) {
    (void)top;
    box_reader r = {setup->schema, .fields = ARENA_NEW(a, prediction_field, most_fields(setup))};
    if (setup->priors)
        r.detector = detector_create(a, setup->priors, setup->schema->class_count, setup->nms);
    else
        r.listed = ARENA_NEW(a, detection, setup->nms.keep);
    return a->failed ? NULL : arena_copy(a, &r, sizeof r);
}

/* To a hundredth of a pixel. */
static prediction_field edge_field(float share, int pixels) {
    return (prediction_field){.number = round((double)share * pixels * 100) / 100, .digits = 7};
}

static int compare_scores(const void *first, const void *second) {
    const detection *a = first, *b = second;
    if (a->score != b->score) return a->score < b->score ? 1 : -1;
    if (a->label != b->label) return a->label - b->label;
    if (a->box.ymin != b->box.ymin) return a->box.ymin < b->box.ymin ? -1 : 1;
    return (a->box.xmin > b->box.xmin) - (a->box.xmin < b->box.xmin);
}

/* Leaves the list as detector_find() would. */
static void take_list(box_reader *r, const float *outputs) {
    r->found = r->listed;
    r->count = 0;
    for (size_t i = 0; i < (size_t)outputs[0]; i++) {
        const float *row = outputs + box_list_floats(i);
        box edges = box_clipped((box){row[2], row[3], row[4], row[5]});
        bool has_class = row[0] >= 0 && row[0] < (float)r->schema->class_count;
        if (has_class && !box_is_empty(edges))
            r->listed[r->count++] = (detection){edges, (int32_t)row[0], row[1]};
    }
    qsort(r->listed, r->count, sizeof *r->listed, compare_scores);
}

static prediction read_boxes(void *reader, const float *outputs, image_size photo) {
    box_reader *r = reader;
    if (r->detector) {
        detector_read(r->detector, outputs);
        r->found = detector_find(r->detector, &r->count);
    } else {
        take_list(r, outputs);
    }
    prediction_field *next = r->fields;
    FOR_EACH (const detection, d, r->found, r->count) {
        *next++ = (prediction_field){.text = r->schema->classes[d->label]};
        *next++ = (prediction_field){.number = d->score, .digits = 7};
        *next++ = edge_field(d->box.xmin, photo.width);
        *next++ = edge_field(d->box.ymin, photo.height);
        *next++ = edge_field(d->box.xmax, photo.width);
        *next++ = edge_field(d->box.ymax, photo.height);
    }
    return (prediction){r->fields, r->count};
}

/* The likeliest goes on top. */
static keel_status draw_boxes(void *reader, image *photo, keel_error *error) {
    const box_reader *r = reader;
    strbuf caption = {0};
    for (size_t i = r->count; i-- > 0;) {
        const detection *d = &r->found[i];
        strbuf_clear(&caption);
        strbuf_format(&caption, "%s %.2f", r->schema->classes[d->label], d->score);
        draw_box(photo, d->box, d->label, strbuf_text(&caption));
    }
    bool failed = caption.failed;
    strbuf_free(&caption);
    return failed ? fail_memory(error) : KEEL_OK;
}

const task task_detect = {
    .name = "detection",
    .output_count = output_count,
    .training = {.target_type = KEEL_I32,
                 .target_shape = target_shape,
                 .takes_offsets = true,
                 .build_objective = build_objective},
    .scoring = {.metric_name = "map",
                .higher_is_better = true,
                .bytes = box_scorer_bytes,
                .create = box_scorer_create,
                .add = box_scorer_add,
                .finish = box_scorer_finish,
                .describe = box_scorer_describe},
    .findings = {.figures_of = box_scorer_figures,
                 .confusion = box_scorer_confusion,
                 .counted = "boxes",
                 .score_names = {"highest recall", "AP"},
                 .badness = box_scorer_badness,
                 .explain = box_scorer_explain,
                 .proviso = "a box needs a score above 0.5",
                 .badness_name = "missed and false boxes",
                 .mistakes_shown = 6,
                 .picture_side = 320},
    .prediction = {.list_name = "boxes",
                   .field_count = field_count,
                   .field_name = field_name,
                   .bytes = reader_bytes,
                   .create = create_reader,
                   .read = read_boxes,
                   .outline = outline_boxes,
                   .draw = draw_boxes},
    .show_truth = show_truth,
    .review_data = review_boxes,
};
