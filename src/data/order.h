/* Which samples each step of a pass has. A training epoch uses every sample once, in an order that
 * depends only on the seed and the epoch, so any step's batch can be made again. */
#ifndef KEEL_DATA_ORDER_H
#define KEEL_DATA_ORDER_H

#include "data/feeder.h"

enum { MOST_EPOCHS_HELD = 2 };

typedef struct sample_order {
    const sample_set *set;
    int64_t batch, steps_per_epoch;
    uint64_t seed;
    bool is_shuffled;
    int64_t step; /* the current one */
    /* Epoch e is at e % held. The next one is held too for photos, which are read ahead. */
    int held;
    int64_t epochs[MOST_EPOCHS_HELD];
    uint32_t *samples[MOST_EPOCHS_HELD];
} sample_order;

const sample_set *feed_set(const feed_plan *plan, feed_pass pass);

uint64_t order_bytes(const feed_plan *plan, feed_pass pass);
keel_status order_create(arena *a, const feed_plan *plan, feed_pass pass, sample_order *order,
                         keel_error *error);
void order_turn_to(sample_order *order, int64_t step);
int64_t order_epoch(const sample_order *order, int64_t step);
/* It is empty for a step whose epoch is not held. */
feed_batch order_batch(const sample_order *order, int64_t step);

#endif
