/* Finding priors for boxes that have none. */
#ifndef KEEL_BOXES_PRIOR_SEARCH_H
#define KEEL_BOXES_PRIOR_SEARCH_H

#include "boxes/priors.h"

/* Whether some prior overlaps the box enough to take it by itself. Matching gives any other box
 * just one prior, which may be far from its size. */
bool priors_fit(const prior_set *priors, box b);

/* The same priors, with up to three more sizes or ratios: each time the one that makes most of the
 * boxes fit, if that is a tenth of them or more. A size may go on a new, finer map in front.
 * False when memory runs out. */
bool priors_extend(arena *a, const prior_set *priors, const box *boxes, size_t count,
                   prior_set *extended);

#endif
