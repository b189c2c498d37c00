#include "train/batches.h"

#include <xxhash.h>

#include "tasks/classify.h"

/* Its address tells threads apart: only the one that called the library may report. */
static _Thread_local char this_thread;

keel_status batches_create(batches *b, arena *a, const job *j, keel_error *error) {
    const dataset *data = j->data;
    *b = (batches){.job = j, .reporting_thread = &this_thread};
    if (!j->recipe.balance) return KEEL_OK;
    float *weights = ARENA_NEW(a, float, data->schema.class_count);
    if (!weights) return fail_memory(error);
    rarity_weights(data->train.class_counts, data->schema.class_count, weights);
    b->class_weights = weights;
    return KEEL_OK;
}

/* The other ranks are taken to be as far as this one. */
static void report_group(batches *b, int64_t count) {
    int64_t fed = atomic_fetch_add(&b->fed, count);
    if (b->reporting_thread != &this_thread) return;
    keel_event progress = b->progress;
    progress.done += min_i64(fed * cluster_place_of(b->job->cluster).ranks, b->current.count);
    report_event(b->job->report, &progress);
}

static uint64_t hash_group(const batches *b, int64_t first, size_t count, void *const *data) {
    const int64_t place[] = {b->step, first};
    size_t features = count * schema_features(b->job->net.schema);
    uint64_t hash = XXH3_64bits(place, sizeof place);
    hash = XXH3_64bits_withSeed(data[INPUT_FEATURES], features * sizeof(float), hash);
    return XXH3_64bits_withSeed(data[INPUT_TARGETS], count * sizeof(float), hash);
}

static keel_status load_group(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    batches *b = context;
    report_group(b, count);
    TRY(network_load(&b->job->net, first, count, data[INPUT_FEATURES], error));
    samples_targets(b->current.set, b->current.samples + first, (size_t)count, data[INPUT_TARGETS]);
    atomic_fetch_add(&b->hash, hash_group(b, first, (size_t)count, data));
    if (!b->class_weights) return KEEL_OK;
    const int32_t *labels = data[INPUT_TARGETS];
    float *weights = data[INPUT_LOSS_WEIGHTS];
    for (int64_t i = 0; i < count; i++) weights[i] = b->class_weights[labels[i]];
    return KEEL_OK;
}

batch_source batches_at(batches *b, int64_t step, keel_event progress) {
    const network *n = &b->job->net;
    b->step = step;
    b->current = feeder_begin(n->feeder, FEED_TRAIN, step);
    b->progress = progress;
    b->hash = 0;
    b->fed = 0;
    return (batch_source){.samples = b->current.count,
                          .inputs = n->inputs,
                          .input_count = n->input_count,
                          .load = load_group,
                          .context = b};
}
