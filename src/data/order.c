#include "data/order.h"

#include "kernels/random.h"

const sample_set *feed_set(const feed_plan *plan, feed_pass pass) {
    return pass == FEED_TRAIN ? &plan->data->train : &plan->data->val;
}

static int epochs_held(const feed_plan *plan, feed_pass pass) {
    return pass == FEED_TRAIN && plan->data->schema.photo ? MOST_EPOCHS_HELD : 1;
}

uint64_t order_bytes(const feed_plan *plan, feed_pass pass) {
    return (uint64_t)epochs_held(plan, pass) * feed_set(plan, pass)->count * sizeof(uint32_t);
}

keel_status order_create(arena *a, const feed_plan *plan, feed_pass pass, sample_order *order,
                         keel_error *error) {
    const sample_set *set = feed_set(plan, pass);
    int64_t batch = plan->sizes[pass].batch;
    *order = (sample_order){.set = set,
                            .batch = batch,
                            .steps_per_epoch = ceil_div((int64_t)set->count, batch),
                            .seed = plan->seed,
                            .is_shuffled = pass == FEED_TRAIN,
                            .held = epochs_held(plan, pass)};
    for (int i = 0; i < order->held; i++) {
        order->epochs[i] = order->is_shuffled ? -1 : 0;
        order->samples[i] = ARENA_NEW(a, uint32_t, set->count);
        if (!order->samples[i]) return fail_memory(error);
        for (uint32_t sample = 0; sample < set->count; sample++) order->samples[i][sample] = sample;
    }
    return KEEL_OK;
}

int64_t order_epoch(const sample_order *order, int64_t step) {
    return step / order->steps_per_epoch;
}

void order_turn_to(sample_order *order, int64_t step) {
    order->step = step;
    int64_t first = order_epoch(order, step);
    for (int64_t epoch = first; order->is_shuffled && epoch < first + order->held; epoch++) {
        int64_t at = epoch % order->held;
        if (order->epochs[at] == epoch) continue;
        order->epochs[at] = epoch;
        random_permutation(random_stream_for(order->seed, "shuffle"), (uint64_t)epoch,
                           order->samples[at], order->set->count);
    }
}

feed_batch order_batch(const sample_order *order, int64_t step) {
    int64_t epoch = order_epoch(order, step), at = epoch % order->held;
    if (order->epochs[at] != epoch) return (feed_batch){.set = order->set};
    int64_t first = step % order->steps_per_epoch * order->batch;
    return (feed_batch){order->set, order->samples[at] + first,
                        min_i64(order->batch, (int64_t)order->set->count - first)};
}
