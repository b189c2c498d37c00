/* A public batch is in memory, so its loader only copies. */
#include "keel/run.h"

#include <inttypes.h>
#include <string.h>

#include "base/environment.h"
#include "run/group.h"

keel_status keel_run_create(keel_store *store, const keel_graph *g, keel_run_options options,
                            keel_run **run, keel_error *error) {
    if (run) *run = NULL;
    if (!store || !run)
        return fail(error, KEEL_EINPUT,
                    "keel_run_create: the store or the place for the run is NULL");
    RETURN_SHIELDED(executor_create(store, g, &(executor_options){.run = options}, run, error));
}

void keel_run_destroy(keel_run *run) {
    executor_destroy(run);
}

/* The executor has checked the tensors by now. */
static keel_status copy_group(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    const keel_batch *batch = context;
    for (size_t i = 0; i < batch->feed_count; i++) {
        const keel_feed *feed = &batch->feeds[i];
        const char *name = feed->input->node->origin.layer;
        int64_t bytes = tensor_bytes(feed->input, batch->samples);
        if (!feed->data)
            return fail(error, KEEL_EINPUT, "the data of the feed for \"%s\" is NULL", name);
        if (feed->bytes != (uint64_t)bytes)
            return fail(error, KEEL_EINPUT,
                        "the feed for \"%s\" has %zu bytes, and %s %s for %" PRId64
                        " samples takes %" PRId64,
                        name, feed->bytes, type_name(feed->input->type),
                        show_shape(feed->input->shape).text, batch->samples, bytes);
        memcpy(data[i], (const char *)feed->data + tensor_bytes(feed->input, first),
               (size_t)tensor_bytes(feed->input, count));
    }
    return KEEL_OK;
}

static keel_status run_batch(keel_run *run, run_mode mode, keel_batch *batch, double rate,
                             float *loss, keel_error *error) {
    if (!run) return fail(error, KEEL_EINPUT, "the run is NULL");
    if (batch->feed_count > 0 && !batch->feeds)
        return fail(error, KEEL_EINPUT, "the feeds are NULL");
    keel_tensor *inputs[MAX_FEEDS];
    for (size_t i = 0; i < batch->feed_count && i < MAX_FEEDS; i++)
        inputs[i] = batch->feeds[i].input;
    batch_source source = {batch->samples, inputs,         batch->feed_count, copy_group,
                           batch,          batch->fetches, batch->fetch_count};
    if (mode == RUN_EVALUATE) return executor_evaluate(run, &source, error);
    step_result result;
    keel_status status = executor_train(run, &source, rate, &result, error);
    if (status == KEEL_OK && loss) *loss = (float)(result.loss_sum / result.loss_divisor);
    if (status == KEEL_ENONFINITE && result.fault_count == 1 && batch->samples > 1)
        error_append(error, ", for sample %" PRId64, result.fault_first);
    return status;
}

keel_status keel_run_train(keel_run *run, keel_batch batch, double learning_rate, float *loss,
                           keel_error *error) {
    RETURN_SHIELDED(run_batch(run, RUN_TRAIN, &batch, learning_rate, loss, error));
}

keel_status keel_run_evaluate(keel_run *run, keel_batch batch, keel_error *error) {
    RETURN_SHIELDED(run_batch(run, RUN_EVALUATE, &batch, 0, NULL, error));
}
