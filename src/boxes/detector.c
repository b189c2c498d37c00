#include "boxes/detector.h"

/* Only exact functions come from here: fabs, fmax. */
#include <math.h>
#include <stdlib.h>

#include "boxes/coding.h"
#include "kernels/portable_math.h"

struct detector {
    const prior_set *priors;
    size_t classes;
    float threshold;
    suppressor *nms;
    const float *outputs;
    /* For each prior: */
    float *scores;      /* the probability of each class but the background */
    double *log_totals; /* of the exponentials of its logits */
    box *boxes;
    double *negatives;
};

size_t detector_bytes(size_t priors, size_t classes, nms_options nms) {
    /* The C library may sort through a copy. */
    size_t each = classes * sizeof(float) + sizeof(box) + 3 * sizeof(double);
    return sizeof(detector) + priors * each + suppressor_bytes(nms, priors, classes);
}

detector *detector_create(arena *a, const prior_set *priors, size_t classes, nms_options nms) {
    size_t count = priors->count;
    detector d = {.priors = priors,
                  .classes = classes,
                  .threshold = nms.threshold,
                  .nms = suppressor_create(a, nms, count, classes),
                  .scores = arena_array(a, count, classes * sizeof(float)),
                  .log_totals = ARENA_NEW(a, double, count),
                  .boxes = ARENA_NEW(a, box, count),
                  .negatives = ARENA_NEW(a, double, count)};
    return a->failed ? NULL : arena_copy(a, &d, sizeof d);
}

static const float *offsets_of(const detector *d, size_t prior) {
    return d->outputs + prior * outputs_per_prior(d->classes);
}

static const float *logits_of(const detector *d, size_t prior) {
    return offsets_of(d, prior) + BOX_OFFSETS;
}

static void take_softmax(detector *d, size_t prior) {
    const float *logits = logits_of(d, prior);
    float *scores = d->scores + prior * d->classes;
    double highest = logits[BACKGROUND];
    for (size_t c = 1; c <= d->classes; c++) highest = fmax(highest, logits[c]);
    double total = portable_exp(logits[BACKGROUND] - highest);
    for (size_t c = 0; c < d->classes; c++) {
        double power = portable_exp(logits[c + 1] - highest);
        scores[c] = (float)power;
        total += power;
    }
    for (size_t c = 0; c < d->classes; c++) scores[c] = (float)(scores[c] / total);
    d->log_totals[prior] = highest + portable_log(total);
}

void detector_read(detector *d, const float *outputs) {
    d->outputs = outputs;
    for (size_t p = 0; p < d->priors->count; p++) take_softmax(d, p);
}

const detection *detector_find(detector *d, size_t *count) {
    for (size_t p = 0; p < d->priors->count; p++) {
        float *scores = d->scores + p * d->classes;
        bool is_candidate = false;
        for (size_t c = 0; c < d->classes; c++) is_candidate |= scores[c] > d->threshold;
        if (!is_candidate) continue;
        box found = box_decode(d->priors->boxes[p], d->priors->variances, offsets_of(d, p));
        d->boxes[p] = box_clipped(found);
        if (!box_is_empty(d->boxes[p])) continue;
        for (size_t c = 0; c < d->classes; c++) scores[c] = -INFINITY;
    }
    return suppress(d->nms, d->boxes, d->scores, count);
}

static double smooth_l1(const float *answers, const float *targets) {
    double sum = 0;
    for (int i = 0; i < BOX_OFFSETS; i++) {
        double miss = fabs((double)answers[i] - targets[i]);
        sum += miss < 1 ? miss * miss / 2 : miss - 0.5;
    }
    return sum;
}

static int compare_falling(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a < b) - (a > b);
}

picture_loss detector_loss(detector *d, const int32_t *classes, const float *offsets,
                           float negative_ratio, float least_negatives) {
    picture_loss loss = {0};
    size_t negatives = 0;
    for (size_t p = 0; p < d->priors->count; p++) {
        double entropy = d->log_totals[p] - logits_of(d, p)[classes[p]];
        if (classes[p] == BACKGROUND) {
            d->negatives[negatives++] = entropy;
        } else {
            loss.sum += entropy + smooth_l1(offsets_of(d, p), offsets + p * BOX_OFFSETS);
            loss.matched++;
        }
    }
    qsort(d->negatives, negatives, sizeof *d->negatives, compare_falling);
    double wanted = fmaxf(negative_ratio * (float)loss.matched, least_negatives);
    for (size_t i = 0; i < negatives && (double)(i + 1) <= wanted; i++) loss.sum += d->negatives[i];
    return loss;
}
