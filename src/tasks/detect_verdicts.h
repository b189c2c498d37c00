/* Which objects a detector found, missed, mistook and made up, at predict's usual threshold. By
 * falling score, each detection takes the free truth that it overlaps most, if that is enough:
 * first among those of its class, and then among all. Difficult truths count for nothing. */
#ifndef KEEL_TASKS_DETECT_VERDICTS_H
#define KEEL_TASKS_DETECT_VERDICTS_H

#include "tasks/task.h"

typedef struct box_judge {
    uint32_t nothing; /* the class after the last */
    /* Of the photo at hand. */
    marked_box *marks;
    size_t mark_count, verdicts[BOX_VERDICTS];
    size_t *partners; /* each detection's truth */
    bool *is_taken;
    /* Of all photos. A pair may have several cells until confusion_merge(). */
    confusion_cell *cells;
    size_t cell_count, cell_capacity;
} box_judge;

size_t box_judge_bytes(const task_setup *setup, const sample_set *set);
/* Check the arena afterwards. */
box_judge box_judge_create(arena *a, const task_setup *setup, const sample_set *set);
/* Turns to a photo. `found` is by falling score. */
void box_judge_add(box_judge *j, const detection *found, size_t count, const sample_truth *truth,
                   float least_overlap);
/* Of that photo. Where there are too many boxes, the wrong ones are kept. */
void box_judge_explain(const box_judge *j, mistake *m);

#endif
