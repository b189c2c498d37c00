/* Gives every copy of a scratch value an offset in one block, so that a step allocates nothing and
 * its peak is known before it runs. Copies share bytes only if their lifetimes are apart, or if a
 * map can write over an input that it is the last to read. Touches no device. */
#ifndef KEEL_COMPILE_OFFSETS_H
#define KEEL_COMPILE_OFFSETS_H

#include "compile/agenda.h"

typedef struct block_layout {
    struct tenancy *tenancies;
    int tenancy_count, step_count;
    int (*operands)[MAX_OPERANDS]; /* a tenancy, by step and slot */
    int *latest;                   /* a tenancy, by value */

    int64_t *changes; /* of the bytes in use, by step */
    struct tenant *queue, *placed;
} block_layout;

/* Makes room for any agenda of the flow. Check the arena afterwards. */
block_layout layout_create(arena *a, const flow *f);
/* Finds the lifetimes. Returns the most bytes that are in use at once, and is quick. */
int64_t layout_measure(block_layout *l, const agenda *order);
/* Finds the offsets, after layout_measure(). Returns the size of the block, which is no less. */
int64_t layout_place(block_layout *l);

int64_t layout_operand(const block_layout *l, int step, int slot);
/* Where a value is when the program ends. */
int64_t layout_output(const block_layout *l, int id);

#endif
