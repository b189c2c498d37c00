/* The few worst of many items, found in one pass. */
#ifndef KEEL_TASKS_WORST_LIST_H
#define KEEL_TASKS_WORST_LIST_H

#include "base/common.h"

enum { MOST_WORST_ROWS = 64 };

/* Start from {.limit = N}. Rows are worst first; of equals, the earliest. An item is a number that
 * means something to the caller, such as an index. */
typedef struct worst_list {
    size_t limit, count;
    struct {
        size_t item;
        double badness;
    } rows[MOST_WORST_ROWS + 1];
} worst_list;

static inline bool worst_list_wants(const worst_list *list, double badness) {
    return list->count < list->limit || list->rows[list->count - 1].badness < badness;
}

static inline void worst_list_offer(worst_list *list, size_t item, double badness) {
    size_t at = list->count;
    for (; at > 0 && list->rows[at - 1].badness < badness; at--)
        list->rows[at] = list->rows[at - 1];
    list->rows[at].item = item;
    list->rows[at].badness = badness;
    if (list->count < list->limit) list->count++;
}

#endif
