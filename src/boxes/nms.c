#include "boxes/nms.h"

#include <stdlib.h>

typedef struct candidate {
    float score;
    int32_t label;
    size_t box;
} candidate;

struct suppressor {
    nms_options options;
    size_t boxes, classes;
    candidate *pool; /* the best `keep` of the classes so far, then those of one more class */
    detection *found;
};

static size_t lesser(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t most_detections(nms_options options, size_t boxes, size_t classes) {
    return lesser(options.keep, lesser(options.top_k, boxes) * classes);
}

size_t suppressor_bytes(nms_options options, size_t boxes, size_t classes) {
    size_t most = most_detections(options, boxes, classes);
    return sizeof(suppressor) + (most + boxes) * sizeof(candidate) + most * sizeof(detection);
}

suppressor *suppressor_create(arena *a, nms_options options, size_t boxes, size_t classes) {
    size_t most = most_detections(options, boxes, classes);
    suppressor *s = ARENA_NEW(a, suppressor, 1);
    candidate *pool = ARENA_NEW(a, candidate, most + boxes);
    detection *found = ARENA_NEW(a, detection, most);
    if (a->failed) return NULL;
    *s = (suppressor){options, boxes, classes, pool, found};
    return s;
}

static int compare_candidates(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->box > b->box) - (a->box < b->box);
}

static size_t keep_best(candidate *list, size_t count, size_t most) {
    qsort(list, count, sizeof *list, compare_candidates);
    return lesser(count, most);
}

static float overlap_of(const nms_options *options, box a, box b) {
    if (!options->in_pixels) return box_overlap(a, b);
    box common = box_intersection(a, b);
    if (common.xmin > common.xmax || common.ymin > common.ymax) return 0;
    return box_overlap(box_around_pixels(a), box_around_pixels(b));
}

static size_t drop_overlapping(const nms_options *options, const box *boxes, candidate *list,
                               size_t count) {
    float allowed = options->overlap;
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < options->keep; i++) {
        box next = boxes[list[i].box];
        size_t k = 0;
        while (k < kept && !(overlap_of(options, boxes[list[k].box], next) > allowed)) k++;
        if (k < kept) continue;
        list[kept++] = list[i];
        if (options->eta > 0 && options->eta < 1 && allowed > 0.5f) allowed *= options->eta;
    }
    return kept;
}

const detection *suppress(suppressor *s, const box *boxes, const float *scores, size_t *count) {
    const nms_options *options = &s->options;
    size_t kept = 0;
    for (int32_t label = 0; (size_t)label < s->classes; label++) {
        /* Once the list is full, what scores no more than its last can neither join it nor drop a
         * box that does. */
        bool is_full = kept > 0 && kept == options->keep;
        float bar = is_full ? s->pool[kept - 1].score : options->threshold;
        candidate *list = s->pool + kept;
        size_t listed = 0;
        for (size_t b = 0; b < s->boxes; b++) {
            float score = scores[b * s->classes + (size_t)label];
            if (score > bar) list[listed++] = (candidate){score, label, b};
        }
        listed = drop_overlapping(options, boxes, list, keep_best(list, listed, options->top_k));
        if (listed > 0) kept = keep_best(s->pool, kept + listed, options->keep);
    }
    for (size_t i = 0; i < kept; i++)
        s->found[i] = (detection){boxes[s->pool[i].box], s->pool[i].label, s->pool[i].score};
    *count = kept;
    return s->found;
}
