/* What a scorer can tell beyond its score, for a run's report. */
#ifndef KEEL_TASKS_FINDINGS_H
#define KEEL_TASKS_FINDINGS_H

#include "data/feeder.h"
#include "tasks/confusion.h"

enum { MOST_CLASS_SCORES = 3, MOST_VALUE_PAIRS = 500, MOST_MARKED_BOXES = 40 };

typedef struct class_figures {
    int64_t count;
    double scores[MOST_CLASS_SCORES]; /* from 0 to 1 */
} class_figures;

/* In the user's units. */
typedef struct value_pair {
    double truth, answer;
} value_pair;

typedef enum box_verdict { BOX_MISSED, BOX_FALSE, BOX_FOUND, BOX_VERDICTS } box_verdict;

/* A missed one is a truth, and has no score. */
typedef struct marked_box {
    detection object;
    box_verdict verdict;
} marked_box;

/* A sample, and what became of it. */
typedef struct mistake {
    uint32_t sample;
    image_size size;          /* at which it is shown; {0} for a table's row */
    short_text truth, answer; /* empty where they are marks */
    short_text remark;
    marked_box boxes[MOST_MARKED_BOXES];
    size_t box_count;
    /* Of each pixel at `size`: a class, or NO_LABEL. */
    uint16_t *true_classes, *answered_classes;
} mistake;

typedef struct task_findings {
    /* These three are optional, and come after finish(). The first is false for a class that the
     * set did not score. */
    bool (*figures_of)(void *scorer, size_t label, class_figures *figures);
    /* No two cells are of one pair. The class after the last stands for no object. */
    const confusion_cell *(*confusion)(void *scorer, size_t *count);
    /* Of samples that are spread evenly over the set. */
    const value_pair *(*value_pairs)(void *scorer, size_t *count);
    const char *counted;                        /* by classes and cells, like "samples" */
    const char *score_names[MOST_CLASS_SCORES]; /* the last that is not NULL ranks the classes */

    /* These two are about the sample that add() has just taken. */
    double (*badness)(const void *scorer);
    void (*explain)(const void *scorer, const sample_truth *truth, mistake *m);
    const char *proviso;      /* NULL, or what holds for the confusion and the mistakes alike */
    const char *badness_name; /* like "loss" */
    size_t mistakes_shown;
    int picture_side;  /* the most pixels along a mistake's longer side */
    bool marks_pixels; /* explain() fills a mistake's classes */
} task_findings;

#endif
