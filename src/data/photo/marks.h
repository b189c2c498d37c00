/* A photo's boxes or mask on their way to a network: through the view in a thread of the crew,
 * into the queue, and from there into a group's arrays. */
#ifndef KEEL_DATA_PHOTO_MARKS_H
#define KEEL_DATA_PHOTO_MARKS_H

#include "data/feeder.h"
#include "data/photo/photo.h"
#include "image/view.h"

/* The room for one photo's matches, and what making them holds meanwhile. */
size_t matches_bytes(const prior_set *priors);
size_t matching_bytes(const prior_set *priors, const photo *p);
keel_status match_in_view(const prior_set *priors, const photo *p, image_view view, void *matches,
                          keel_error *error);

/* Writes the targets of the sample at `index` in the arrays, from its matches or its labels. */
void marks_to_arrays(const feed_plan *plan, const void *marks, size_t index, feed_arrays arrays);

#endif
