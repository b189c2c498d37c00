#include "train/job/batches.h"

#include <xxhash.h>

/* Its address tells threads apart: only the one that called the library may report. */
static _Thread_local char this_thread;

void batches_start(batches *b, const job *j) {
    *b = (batches){.job = j, .reporting_thread = &this_thread};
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
    const network *n = &b->job->net;
    uint64_t hash = XXH3_64bits(place, sizeof place);
    for (size_t i = 0; i < n->input_count; i++)
        hash = XXH3_64bits_withSeed(data[i], count * sample_elements(n->inputs[i]) * sizeof(float),
                                    hash);
    return hash;
}

static keel_status load_group(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    batches *b = context;
    const network *n = &b->job->net;
    report_group(b, count);
    TRY(network_load(n, first, count, network_arrays(n, data), error));
    atomic_fetch_add(&b->hash, hash_group(b, first, (size_t)count, data));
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
