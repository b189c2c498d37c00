/* The worst predictions of a pass over a set, kept as it goes. */
#ifndef KEEL_TASKS_MISTAKES_H
#define KEEL_TASKS_MISTAKES_H

#include "tasks/task.h"
#include "tasks/worst_list.h"

typedef struct mistakes {
    const data_schema *schema;
    worst_list ranking; /* of places in `kept` */
    mistake *kept;
} mistakes;

/* No mistake's size is larger. {0} for a table. */
image_size largest_mistake(const data_schema *schema);

size_t mistakes_bytes(const data_schema *schema);
/* NULL when memory runs out. */
mistakes *mistakes_create(arena *a, const data_schema *schema);
/* Looks at the sample that the scorer has just taken. */
void mistakes_offer(mistakes *all, const void *scorer, uint32_t sample, const sample_truth *truth);

/* The worst has rank 0. */
static inline const mistake *mistake_at(const mistakes *all, size_t rank) {
    return &all->kept[all->ranking.rows[rank].item];
}

#endif
