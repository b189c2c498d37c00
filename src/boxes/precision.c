#include "boxes/precision.h"

#include <stdlib.h>

/* A detection, and how it stands to the truth that it overlaps most. */
typedef struct claim {
    float score, overlap;
    float rival_overlap; /* the most that an earlier claim on that truth has */
    int32_t label;
    uint32_t order;
    bool difficult;
} claim;

typedef struct class_counts {
    int64_t truths;
    size_t claims, first_claim; /* the second holds while the claims are sorted */
} class_counts;

struct precision_tally {
    arena *memory;
    class_counts *classes;
    size_t class_count;
    LIST(claim) claims;
    LIST(float) claimed; /* for each truth of the picture at hand, its highest overlap so far */
    bool is_sorted;
};

size_t precision_bytes(size_t classes, size_t detections, size_t truths) {
    /* The C library may sort through a copy. */
    return sizeof(precision_tally) + classes * sizeof(class_counts) +
           2 * detections * sizeof(claim) + truths * sizeof(float);
}

precision_tally *precision_create(arena *a, size_t classes, size_t detections, size_t truths) {
    precision_tally tally = {
        .memory = a,
        .classes = ARENA_NEW(a, class_counts, classes),
        .class_count = classes,
        .claims = {.items = ARENA_NEW(a, claim, detections), .capacity = detections},
        .claimed = {.items = ARENA_NEW(a, float, truths), .capacity = truths},
    };
    return a->failed ? NULL : arena_copy(a, &tally, sizeof tally);
}

static claim stake_claim(precision_tally *p, const detection *d, const truth_box *truths,
                         size_t truth_count) {
    claim c = {.score = d->score, .label = d->label, .order = (uint32_t)p->claims.count};
    size_t best = truth_count;
    for (size_t t = 0; t < truth_count; t++) {
        float overlap = truths[t].label == d->label ? box_overlap(d->box, truths[t].box) : 0;
        if (!(overlap > c.overlap)) continue;
        c.overlap = overlap;
        best = t;
    }
    if (best == truth_count) return c;
    c.difficult = truths[best].difficult;
    c.rival_overlap = p->claimed.items[best];
    if (c.overlap > c.rival_overlap) p->claimed.items[best] = c.overlap;
    return c;
}

bool precision_add(precision_tally *p, const detection *found, size_t found_count,
                   const truth_box *truths, size_t truth_count) {
    p->is_sorted = false;
    p->claimed.count = 0;
    for (size_t t = 0; t < truth_count; t++) {
        if (!LIST_PUSH(p->memory, &p->claimed, 0)) return false;
        p->classes[truths[t].label].truths += !truths[t].difficult;
    }
    for (size_t i = 0; i < found_count; i++) {
        claim c = stake_claim(p, &found[i], truths, truth_count);
        if (!LIST_PUSH(p->memory, &p->claims, c)) return false;
        p->classes[c.label].claims++;
    }
    return true;
}

static int compare_claims(const void *first, const void *second) {
    const claim *a = first, *b = second;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void sort_claims(precision_tally *p) {
    if (p->is_sorted) return;
    qsort(p->claims.items, p->claims.count, sizeof(claim), compare_claims);
    for (size_t c = 1; c < p->class_count; c++)
        p->classes[c].first_claim = p->classes[c - 1].first_claim + p->classes[c - 1].claims;
    p->is_sorted = true;
}

typedef enum verdict { MISS, HIT, UNCOUNTED } verdict;

static verdict judge(const claim *c, float least_overlap) {
    if (c->overlap < least_overlap) return MISS;
    if (c->difficult) return UNCOUNTED;
    return c->rival_overlap < least_overlap ? HIT : MISS;
}

/* How many of the recalls 0, 0.1... 1 so many hits reach. In integers, since 3 * 0.1 > 0.3. */
static int64_t points_reached(int64_t hits, int64_t truths) {
    return hits == 0 ? 0 : 10 * hits / truths + 1;
}

average_precision precision_of_class(precision_tally *p, int32_t label, float least_overlap) {
    sort_claims(p);
    const class_counts *counts = &p->classes[label];
    const claim *claims = p->claims.items + counts->first_claim;
    average_precision ap = {.truths = counts->truths};
    for (size_t i = 0; i < counts->claims; i++) {
        verdict v = judge(&claims[i], least_overlap);
        ap.detections += v != UNCOUNTED;
        ap.hits += v == HIT;
    }
    if (ap.hits == 0) return ap;

    /* From the last detection back, so that the envelope is a running maximum. */
    int64_t detections = ap.detections, hits = ap.hits;
    double envelope = 0;
    for (size_t i = counts->claims; i-- > 0;) {
        verdict v = judge(&claims[i], least_overlap);
        if (v == HIT) {
            double precision = (double)hits / (double)detections;
            if (precision > envelope) envelope = precision;
            int64_t points = points_reached(hits, ap.truths) - points_reached(hits - 1, ap.truths);
            ap.raw_integral += precision;
            ap.integral += envelope;
            ap.eleven_point += envelope * (double)points;
            hits--;
        }
        detections -= v != UNCOUNTED;
    }
    ap.raw_integral /= (double)ap.truths;
    ap.integral /= (double)ap.truths;
    ap.eleven_point /= 11;
    return ap;
}

average_precision precision_mean(precision_tally *p, float least_overlap) {
    average_precision all = {0};
    double scored = 0;
    for (int32_t label = 0; (size_t)label < p->class_count; label++) {
        average_precision ap = precision_of_class(p, label, least_overlap);
        all.truths += ap.truths;
        all.detections += ap.detections;
        all.hits += ap.hits;
        all.integral += ap.integral;
        all.eleven_point += ap.eleven_point;
        all.raw_integral += ap.raw_integral;
        scored += ap.truths > 0;
    }
    if (scored == 0) return all;
    all.integral /= scored;
    all.eleven_point /= scored;
    all.raw_integral /= scored;
    return all;
}

void precision_outcomes(precision_tally *p, int32_t label, float least_overlap, outcome *outcomes) {
    sort_claims(p);
    const claim *claims = p->claims.items + p->classes[label].first_claim;
    for (size_t i = 0; i < p->classes[label].claims; i++) {
        verdict v = judge(&claims[i], least_overlap);
        if (v != UNCOUNTED) *outcomes++ = (outcome){claims[i].score, v == HIT};
    }
}

bool precision_restore(precision_tally *p, int32_t label, int64_t truths, const outcome *outcomes,
                       size_t count) {
    p->is_sorted = false;
    p->classes[label].truths += truths;
    for (size_t i = 0; i < count; i++) {
        claim c = {.score = outcomes[i].score,
                   .overlap = outcomes[i].is_hit ? 1 : 0,
                   .label = label,
                   .order = (uint32_t)p->claims.count};
        if (!LIST_PUSH(p->memory, &p->claims, c)) return false;
        p->classes[label].claims++;
    }
    return true;
}
