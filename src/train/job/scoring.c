#include "train/job/scoring.h"

#include "base/machine.h"
#include "train/job/ranks.h"

void error_append_samples(keel_error *error, feed_batch batch, int64_t first, int64_t count) {
    if (count == 0) return;
    strbuf names = {0};
    samples_name(batch.set, batch.samples + first, (size_t)count, &names);
    error_append(error, "\ninput: %s", strbuf_text(&names));
    strbuf_free(&names);
}

/* Replays the sample alone, so that the layer named is the one where this sample went wrong. */
static keel_status fail_sample(network *n, feed_batch chunk, int64_t sample, keel_error *error) {
    keel_status status = network_find_fault(n, sample, error);
    if (status == KEEL_OK) status = fail(error, KEEL_ENONFINITE, "an output is not finite");
    if (status == KEEL_ENONFINITE) error_append_samples(error, chunk, sample, 1);
    return status;
}

static keel_status score_chunk(network *n, feed_batch chunk, scores *result, keel_error *error) {
    TRY(network_infer(n, chunk.count, error));
    for (int64_t i = 0; i < chunk.count; i++) {
        if (!network_outputs_are_finite(n, i)) return fail_sample(n, chunk, i, error);
        sample_truth truth;
        TRY(feeder_truth(n->feeder, i, &truth, error));
        if (!n->task->scoring.add(result->scorer, network_outputs_of(n, i), &truth))
            return fail_memory(error);
        if (result->worst) mistakes_offer(result->worst, result->scorer, chunk.samples[i], &truth);
    }
    return KEEL_OK;
}

keel_status score_samples(network *n, reporter *report, keel_event progress, scores *result,
                          keel_error *error) {
    const sample_set *set = &n->feed.data->val;
    result->scorer = n->task->scoring.create(&result->memory, &n->setup, set);
    if (result->wants_mistakes) result->worst = mistakes_create(&result->memory, n->setup.schema);
    if (result->memory.failed) return fail_memory(error);
    progress.kind = KEEL_EVENT_PROGRESS;
    progress.total = (int64_t)set->count;
    bool is_whole_job = progress.seconds_left < 0;
    double start = machine_seconds();
    for (int64_t index = 0; progress.done < progress.total; index++) {
        report_event(report, &progress);
        TRY(ranks_agree_on_stopping(store_team(n->store)->cluster, report, error));
        if (report->stop_wanted) return fail(error, KEEL_ESTOPPED, "stopped");
        feed_batch chunk = feeder_begin(n->feeder, FEED_VAL, index);
        TRY(score_chunk(n, chunk, result, error));
        progress.done += chunk.count;
        double seconds = machine_seconds() - start, done = (double)progress.done;
        progress.per_second = seconds > 0 ? done / seconds : 0;
        if (is_whole_job) progress.seconds_left = ((double)progress.total - done) * seconds / done;
    }
    result->overall = n->task->scoring.finish(result->scorer);
    return KEEL_OK;
}
