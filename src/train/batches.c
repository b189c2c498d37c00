#include "train/batches.h"

#include "kernels/random.h"
#include "tasks/classify.h"

keel_status batches_create(batches *b, arena *a, const job *j, keel_error *error) {
    const dataset *data = j->data;
    *b = (batches){.job = j, .epoch = -1, .order = ARENA_NEW(a, uint32_t, data->train.count)};
    if (!b->order) return fail_memory(error);
    if (!j->recipe.balance) return KEEL_OK;
    float *weights = ARENA_NEW(a, float, data->schema.class_count);
    if (!weights) return fail_memory(error);
    rarity_weights(data->train.class_counts, data->schema.class_count, weights);
    b->class_weights = weights;
    return KEEL_OK;
}

static keel_status load_group(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    (void)error;
    const batches *b = context;
    samples_gather(&b->job->data->train, b->samples + first, (size_t)count, data[INPUT_FEATURES],
                   data[INPUT_TARGETS]);
    if (!b->class_weights) return KEEL_OK;
    const int32_t *labels = data[INPUT_TARGETS];
    float *weights = data[INPUT_LOSS_WEIGHTS];
    for (int64_t i = 0; i < count; i++) weights[i] = b->class_weights[labels[i]];
    return KEEL_OK;
}

batch_source batches_at(batches *b, int64_t step) {
    const job *j = b->job;
    size_t count = j->data->train.count;
    int64_t per_epoch = job_steps_per_epoch(j), first = step % per_epoch * j->recipe.batch;
    if (b->epoch != step / per_epoch) {
        b->epoch = step / per_epoch;
        random_stream shuffle = random_stream_for(j->recipe.seed, "shuffle");
        random_permutation(shuffle, (uint64_t)b->epoch, b->order, count);
    }
    b->samples = b->order + first;
    return (batch_source){.samples = min_i64(j->recipe.batch, (int64_t)count - first),
                          .inputs = j->net.inputs,
                          .input_count = j->net.input_count,
                          .load = load_group,
                          .context = b};
}
