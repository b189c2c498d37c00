/* Which truth each prior is to find. First the free truth and the free prior that overlap most are
 * paired, again and again, so that even a truth that no prior fits is learned. Then each other
 * prior takes the truth that it overlaps most, if by `least_overlap` or more. Ties go to the lower
 * prior, then to the lower truth. An empty truth is never matched.
 *
 * The time grows with truths times priors and the memory with their sum, however the truths lie.
 * Any number of threads may match at once. */
#ifndef KEEL_BOXES_MATCHING_H
#define KEEL_BOXES_MATCHING_H

#include "base/error.h"
#include "boxes/priors.h"

#define USUAL_MATCH_OVERLAP 0.5f

/* A detector has one class more than there are labels, and it comes first. */
enum { BACKGROUND = 0 };

/* What a detector should answer for one picture. */
typedef struct prior_targets {
    int32_t *classes; /* [priors]: the truth's label + 1, or BACKGROUND */
    float *offsets;   /* [priors, BOX_OFFSETS]: the truth's, or zeros */
} prior_targets;

/* Fails only when memory runs out. A `least_overlap` above 1 leaves just the pairs. */
keel_status match_priors(const prior_set *priors, const truth_box *truths, size_t truth_count,
                         float least_overlap, prior_targets targets, keel_error *error);
/* What match_priors() takes from the heap while it runs. */
size_t match_bytes(size_t prior_count, size_t truth_count);

#endif
