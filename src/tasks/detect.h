/* The parts of the detection task that have files of their own. Each is a slot of task.h. */
#ifndef KEEL_TASKS_DETECT_H
#define KEEL_TASKS_DETECT_H

#include "tasks/task.h"

/* A network that does its own NMS has no priors in its setup. Its outputs for a photo are a count
 * of up to `nms.keep` rows, and then the rows: a class, a score and a box. */
enum { BOX_ROW = 6 };

static inline size_t box_list_floats(size_t rows) {
    return 1 + rows * BOX_ROW;
}

/* ---- detect_scoring.c ---- */

size_t box_scorer_bytes(const task_setup *setup, const sample_set *set);
void *box_scorer_create(arena *a, const task_setup *setup, const sample_set *set);
bool box_scorer_add(void *scorer, const float *outputs, const sample_truth *truth);
score box_scorer_finish(void *scorer);
bool box_scorer_describe(void *scorer, json_t *result, strbuf *text);
bool box_scorer_figures(void *scorer, size_t label, class_figures *figures);
const confusion_cell *box_scorer_confusion(void *scorer, size_t *count);
double box_scorer_badness(const void *scorer);
void box_scorer_explain(const void *scorer, const sample_truth *truth, mistake *m);

/* ---- detect_review.c ---- */

keel_status review_boxes(const task_setup *setup, const dataset *data, reporter *report,
                         json_t *result, strbuf *text, keel_error *error);

/* Gives two outputs: the boxes, [N, priors, 4], then the scores, [N, priors, classes]. */
void outline_boxes(outline *o, const task_setup *setup, outline_value *outputs);

#endif
