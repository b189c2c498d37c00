/* Scores of a segmentation: the functions of its task_scoring. A class's IoU is taken over all the
 * labelled pixels of a set, at the masks' own size, and "miou" is the mean over the classes that
 * are some such pixel's label or answer. */
#ifndef KEEL_TASKS_SEGMENT_SCORE_H
#define KEEL_TASKS_SEGMENT_SCORE_H

#include "tasks/task.h"

size_t pixel_scorer_bytes(const task_setup *setup, const sample_set *set);
void *pixel_scorer_create(arena *a, const task_setup *setup, const sample_set *set);
bool pixel_scorer_add(void *scorer, const float *logits, const sample_truth *truth);
score pixel_scorer_finish(void *scorer);
bool pixel_scorer_describe(void *scorer, json_t *result, strbuf *text);

/* Those of its task_findings. */
bool pixel_scorer_figures(void *scorer, size_t label, class_figures *figures);
const confusion_cell *pixel_scorer_confusion(void *scorer, size_t *count);
double pixel_scorer_badness(const void *scorer);
void pixel_scorer_explain(const void *scorer, const sample_truth *truth, mistake *m);

#endif
