#include "data/photo/marks.h"

#include <stdlib.h>
#include <string.h>

#include "boxes/matching.h"

/* Matches are the priors' classes, then their offsets. */
static size_t class_bytes(const prior_set *priors) {
    return priors->count * sizeof(int32_t);
}

static size_t offset_bytes(const prior_set *priors) {
    return priors->count * BOX_OFFSETS * sizeof(float);
}

size_t matches_bytes(const prior_set *priors) {
    return class_bytes(priors) + offset_bytes(priors);
}

size_t matching_bytes(const prior_set *priors, const photo *p) {
    return p->truth_count * sizeof(truth_box) + match_bytes(priors->count, p->truth_count);
}

keel_status match_in_view(const prior_set *priors, const photo *p, image_view view, void *matches,
                          keel_error *error) {
    truth_box *seen = calloc((size_t)p->truth_count + 1, sizeof *seen);
    if (!seen) return fail_memory(error);
    size_t count = view_boxes(view, p->facts.size, p->truths, p->truth_count, seen);
    prior_targets targets = {matches, (float *)matches + priors->count};
    keel_status status = match_priors(priors, seen, count, USUAL_MATCH_OVERLAP, targets, error);
    free(seen);
    return status;
}

static void copy_matches(const prior_set *priors, const char *matches, size_t index,
                         feed_arrays arrays) {
    size_t first = index * priors->count;
    if (arrays.targets) memcpy((int32_t *)arrays.targets + first, matches, class_bytes(priors));
    if (arrays.offsets)
        memcpy(arrays.offsets + first * BOX_OFFSETS, matches + class_bytes(priors),
               offset_bytes(priors));
}

static void spread_labels(const feed_plan *plan, const uint16_t *labels, size_t index,
                          feed_arrays arrays) {
    size_t area = image_area(plan->data->schema.photo->size), first = index * area;
    int32_t *classes = arrays.targets;
    for (size_t i = 0; classes && i < area; i++)
        classes[first + i] = labels[i] == NO_LABEL ? 0 : labels[i];
    for (size_t i = 0; arrays.weights && i < area; i++)
        arrays.weights[first + i] = labels[i] == NO_LABEL ? 0 : class_weight(plan, labels[i]);
}

void marks_to_arrays(const feed_plan *plan, const void *marks, size_t index, feed_arrays arrays) {
    if (plan->data->schema.task == DATA_TASK_SEGMENT)
        spread_labels(plan, marks, index, arrays);
    else
        copy_matches(plan->priors, marks, index, arrays);
}
