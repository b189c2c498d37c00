/* A detector's loss and mean average precision over a set. */
#include <inttypes.h>

#include "base/text.h"
#include "boxes/detector.h"
#include "boxes/precision.h"
#include "ops/detection.h"
#include "tasks/detect.h"
#include "tasks/detect_verdicts.h"
#include "tasks/ratio.h"

static const float voc_overlap = 0.5f;

typedef struct box_scorer {
    const task_setup *setup;
    detector *detector;
    precision_tally *tally;
    prior_targets targets;
    int64_t samples;
    picture_loss loss;
    box_judge judge;
    double latest_loss;
} box_scorer;

static size_t detections_in(const task_setup *setup, const sample_set *set) {
    size_t classes = setup->schema->class_count;
    return set->count * most_detections(setup->nms, setup->priors->count, classes);
}

size_t box_scorer_bytes(const task_setup *setup, const sample_set *set) {
    size_t priors = setup->priors->count, classes = setup->schema->class_count;
    return sizeof(box_scorer) + priors * (sizeof(int32_t) + BOX_OFFSETS * sizeof(float)) +
           match_bytes(priors, set->most_boxes) + detector_bytes(priors, classes, setup->nms) +
           precision_bytes(classes, detections_in(setup, set), set->most_boxes) +
           box_judge_bytes(setup, set);
}

void *box_scorer_create(arena *a, const task_setup *setup, const sample_set *set) {
    size_t priors = setup->priors->count, classes = setup->schema->class_count;
    box_scorer s = {
        .setup = setup,
        .detector = detector_create(a, setup->priors, classes, setup->nms),
        .tally = precision_create(a, classes, detections_in(setup, set), set->most_boxes),
        .judge = box_judge_create(a, setup, set),
        .targets = {ARENA_NEW(a, int32_t, priors), ARENA_NEW(a, float, (priors * BOX_OFFSETS))}};
    return a->failed ? NULL : arena_copy(a, &s, sizeof s);
}

bool box_scorer_add(void *scorer, const float *outputs, const sample_truth *truth) {
    box_scorer *s = scorer;
    if (match_priors(s->setup->priors, truth->boxes, truth->box_count, USUAL_MATCH_OVERLAP,
                     s->targets, NULL) != KEEL_OK)
        return false;
    detector_read(s->detector, outputs);
    picture_loss loss = detector_loss(s->detector, s->targets.classes, s->targets.offsets,
                                      USUAL_SSD.negative_ratio, USUAL_SSD.least_negatives);
    s->loss.sum += loss.sum;
    s->loss.matched += loss.matched;
    s->latest_loss = loss.sum;
    s->samples++;
    size_t count;
    const detection *found = detector_find(s->detector, &count);
    box_judge_add(&s->judge, found, count, truth, voc_overlap);
    return precision_add(s->tally, found, count, truth->boxes, truth->box_count);
}

score box_scorer_finish(void *scorer) {
    box_scorer *s = scorer;
    double divisor = s->loss.matched > 0 ? (double)s->loss.matched : 1;
    return (score){s->samples, s->loss.sum / divisor,
                   precision_mean(s->tally, voc_overlap).integral};
}

/* ---- Findings ---- */

bool box_scorer_figures(void *scorer, size_t label, class_figures *figures) {
    const box_scorer *s = scorer;
    average_precision ap = precision_of_class(s->tally, (int32_t)label, voc_overlap);
    *figures = (class_figures){ap.truths, {ratio(ap.hits, ap.truths), ap.integral}};
    return ap.truths > 0;
}

const confusion_cell *box_scorer_confusion(void *scorer, size_t *count) {
    box_judge *j = &((box_scorer *)scorer)->judge;
    *count = j->cell_count = confusion_merge(j->cells, j->cell_count);
    return j->cells;
}

/* The loss only breaks ties. */
double box_scorer_badness(const void *scorer) {
    const box_scorer *s = scorer;
    size_t wrong = s->judge.verdicts[BOX_MISSED] + s->judge.verdicts[BOX_FALSE];
    return (double)wrong + s->latest_loss / (1 + s->latest_loss);
}

void box_scorer_explain(const void *scorer, const sample_truth *truth, mistake *m) {
    (void)truth;
    box_judge_explain(&((const box_scorer *)scorer)->judge, m);
}

/* ---- For `eval` ---- */

enum { ALL_CLASSES = -1 };

typedef struct class_row {
    average_precision voc;
    double recall;
    double strict; /* the mean of the integrals at overlaps of 0.5, 0.55... 0.95 */
} class_row;

static average_precision precision_at(const box_scorer *s, int32_t label, float overlap) {
    return label == ALL_CLASSES ? precision_mean(s->tally, overlap)
                                : precision_of_class(s->tally, label, overlap);
}

static class_row row_of(const box_scorer *s, int32_t label) {
    class_row row = {.voc = precision_at(s, label, voc_overlap)};
    row.recall = ratio(row.voc.hits, row.voc.truths);
    for (int percent = 50; percent < 100; percent += 5)
        row.strict += precision_at(s, label, (float)percent / 100).integral;
    row.strict /= 10;
    return row;
}

static json_t *row_to_json(const class_row *row, const char *name) {
    // clang-format off
    return json_pack("{s:s, s:I, s:I, s:f, s:f, s:f, s:f}",
                     "name", name,
                     "boxes", (json_int_t)row->voc.truths,
                     "detections", (json_int_t)row->voc.detections,
                     "recall", row->recall,
                     "ap", row->voc.integral,
                     "ap_11point", row->voc.eleven_point,
                     "ap50_95", row->strict);
    // clang-format on
}

/* The name comes last, so that no script or length of its can upset the columns. */
static void format_row(const class_row *row, const char *name, strbuf *text) {
    strbuf_format(text, "%8" PRId64 " %10" PRId64 " %7.4f %7.4f %9.4f %8.4f  %s\n", row->voc.truths,
                  row->voc.detections, row->recall, row->voc.integral, row->voc.eleven_point,
                  row->strict, show_text(name).text);
}

bool box_scorer_describe(void *scorer, json_t *result, strbuf *text) {
    const box_scorer *s = scorer;
    const data_schema *schema = s->setup->schema;
    class_row all = row_of(s, ALL_CLASSES);
    json_t *metrics = json_object_get(result, "metrics");
    if (json_object_set_new(metrics, "map_11point", json_real(all.voc.eleven_point)) != 0 ||
        json_object_set_new(metrics, "map50_95", json_real(all.strict)) != 0 ||
        json_object_set_new(result, "classes", json_array()) != 0)
        return false;
    if (text)
        strbuf_format(text, "%-9s %#.6g\n%-9s %#.6g\n\n%8s %10s %7s %7s %9s %8s  class\n",
                      "11-point", all.voc.eleven_point, "mAP50-95", all.strict, "boxes",
                      "detections", "recall", "AP", "11-point", "AP50-95");
    for (int32_t label = 0; (size_t)label < schema->class_count; label++) {
        class_row row = row_of(s, label);
        if (row.voc.truths == 0) continue;
        const char *name = schema->classes[label];
        if (text) format_row(&row, name, text);
        if (json_array_append_new(json_object_get(result, "classes"), row_to_json(&row, name)) != 0)
            return false;
    }
    return true;
}
