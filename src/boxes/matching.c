#include "boxes/matching.h"

#include <stdlib.h>
#include <string.h>

#include "boxes/coding.h"

#define NOBODY SIZE_MAX

static const float least_pair_overlap = 1e-6f;

/* The truths or the priors. */
typedef struct side {
    const box *boxes;
    size_t *partners; /* on the other side, or NOBODY */
    size_t count;
} side;

typedef enum eligible { ANY, ONLY_FREE } eligible;

/* The first of those that overlap `b` most, or NOBODY if none does by `least`. */
static size_t favourite(const side *among, eligible who, box b, float least) {
    size_t best = NOBODY;
    float most = 0;
    for (size_t i = 0; i < among->count; i++) {
        if (who == ONLY_FREE && among->partners[i] != NOBODY) continue;
        float overlap = box_overlap(among->boxes[i], b);
        if (overlap <= most) continue;
        most = overlap;
        best = i;
    }
    return most >= least ? best : NOBODY;
}

/* Two that are each other's favourite would be paired in the end, whatever is paired before them.
 * So instead of searching all pairs for the best, follow a chain from a truth to its favourite
 * prior, to that one's favourite truth, and so on. Overlaps rise along it, so it ends in such a
 * pair. Each box joins a chain only once, which bounds the searches even when all truths want one
 * prior. */
static void pair_from(size_t first_truth, const side *truths, const side *priors, size_t *chain) {
    const side *sides[2] = {truths, priors};
    size_t length = 0;
    chain[length++] = first_truth;
    while (length > 0) {
        const side *own = sides[(length - 1) % 2], *other = sides[length % 2];
        size_t last = chain[length - 1];
        size_t wanted = favourite(other, ONLY_FREE, own->boxes[last], least_pair_overlap);
        if (wanted == NOBODY) return; /* only the first can have no neighbour */
        if (length > 1 && wanted == chain[length - 2]) {
            own->partners[last] = wanted;
            other->partners[wanted] = last;
            length -= 2;
        } else {
            chain[length++] = wanted;
        }
    }
}

size_t match_bytes(size_t prior_count, size_t truth_count) {
    return 2 * (prior_count + truth_count) * sizeof(size_t) + truth_count * sizeof(box);
}

keel_status match_priors(const prior_set *priors, const truth_box *truths, size_t truth_count,
                         float least_overlap, prior_targets targets, keel_error *error) {
    for (size_t p = 0; p < priors->count; p++) targets.classes[p] = BACKGROUND;
    memset(targets.offsets, 0, priors->count * BOX_OFFSETS * sizeof *targets.offsets);
    if (truth_count == 0) return KEEL_OK;

    size_t *partners = malloc(match_bytes(priors->count, truth_count));
    if (!partners) return fail_memory(error);
    size_t everybody = priors->count + truth_count, *chain = partners + everybody;
    box *boxes = (box *)(chain + everybody);
    for (size_t i = 0; i < everybody; i++) partners[i] = NOBODY;
    for (size_t t = 0; t < truth_count; t++) boxes[t] = truths[t].box;
    side truth_side = {boxes, partners, truth_count};
    side prior_side = {priors->boxes, partners + truth_count, priors->count};

    for (size_t t = 0; t < truth_count; t++)
        if (truth_side.partners[t] == NOBODY) pair_from(t, &truth_side, &prior_side, chain);
    for (size_t p = 0; p < priors->count; p++) {
        size_t t = prior_side.partners[p];
        if (t == NOBODY) t = favourite(&truth_side, ANY, priors->boxes[p], least_overlap);
        if (t == NOBODY) continue;
        targets.classes[p] = truths[t].label + 1;
        box_encode(priors->boxes[p], priors->variances, truths[t].box,
                   targets.offsets + p * BOX_OFFSETS);
    }
    free(partners);
    return KEEL_OK;
}
