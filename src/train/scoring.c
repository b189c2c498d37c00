#include "train/scoring.h"

#include <inttypes.h>

#include "base/machine.h"
#include "train/ranks.h"

enum { MAX_SAMPLES_NAMED = 10 };

void error_append_samples(keel_error *error, const data_schema *schema, const sample_set *set,
                          const uint32_t *samples, int64_t count) {
    if (count == 0) return;
    int64_t named = min_i64(count, MAX_SAMPLES_NAMED);
    error_append(error, "\ninput: %s, %s%s", set->path, schema->column_count ? "line" : "image",
                 count > 1 ? "s" : "");
    for (int64_t i = 0; i < named; i++)
        error_append(error, "%s %" PRId64, i > 0 ? "," : "", samples_line(set, samples[i]));
    if (count > named) error_append(error, " and %" PRId64 " more", count - named);
}

static void gather(network *n, const sample_set *set, uint32_t sample, size_t slot) {
    samples_gather(set, &sample, 1, n->features + slot * schema_features(n->schema),
                   (float *)n->targets + slot);
}

/* Replays the sample alone, so that the layer named is the one where this sample went wrong. */
static keel_status fail_sample(network *n, const sample_set *set, uint32_t sample,
                               keel_error *error) {
    gather(n, set, sample, 0);
    keel_status status = network_find_fault(n, 1, error);
    if (status == KEEL_OK) status = fail(error, KEEL_ENONFINITE, "an output is not finite");
    if (status == KEEL_ENONFINITE) error_append_samples(error, n->schema, set, &sample, 1);
    return status;
}

static keel_status score_chunk(network *n, const sample_set *set, int64_t first, int64_t count,
                               scores *result, keel_error *error) {
    for (int64_t i = 0; i < count; i++) gather(n, set, (uint32_t)(first + i), (size_t)i);
    TRY(network_infer(n, count, error));
    for (int64_t i = 0; i < count; i++)
        if (!network_outputs_are_finite(n, i))
            return fail_sample(n, set, (uint32_t)(first + i), error);
    n->task->score(n->schema, n->outputs, n->targets, (size_t)count, &result->sums);
    if (result->breakdown)
        n->task->breakdown->add(result->breakdown, n->outputs, n->targets, (size_t)count);
    return KEEL_OK;
}

keel_status score_samples(network *n, const sample_set *set, reporter *report, keel_event progress,
                          scores *result, keel_error *error) {
    progress.kind = KEEL_EVENT_PROGRESS;
    progress.total = (int64_t)set->count;
    double start = machine_seconds();
    for (progress.done = 0; progress.done < progress.total;) {
        TRY(ranks_agree_on_stopping(store_team(n->store)->cluster, report, error));
        if (report->stop_wanted) return fail(error, KEEL_ESTOPPED, "stopped");
        int64_t count = min_i64(n->chunk, progress.total - progress.done);
        TRY(score_chunk(n, set, progress.done, count, result, error));
        progress.done += count;
        double seconds = machine_seconds() - start;
        progress.per_second = seconds > 0 ? (double)progress.done / seconds : 0;
        report_event(report, &progress);
    }
    return KEEL_OK;
}
