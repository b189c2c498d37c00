/* A detector's priors, as recipes and weights files describe them:
 *
 *     [{min: 0.2, ratios: 2}, {min: 0.35, max: 0.5, ratios: [2, 3]}]
 *
 * Each item is for one feature map, finest first, and means what a prior_map does. Sizes are shares
 * of the input's shorter side, so that they scale with it. */
#ifndef KEEL_MODELS_PRIOR_LIST_H
#define KEEL_MODELS_PRIOR_LIST_H

#include "base/field.h"
#include "boxes/priors.h"

typedef struct prior_shapes {
    real_list min, max; /* `max` is empty, or as long as `min` */
    real_list ratios;
} prior_shapes;

typedef struct prior_list {
    prior_shapes *items;
    size_t count;
} prior_list;

extern const field_type field_priors; /* prior_list */

/* For an input whose shorter side has so many pixels. The rows and columns are left at 0. */
prior_map prior_map_of(const prior_shapes *shapes, double side);

#endif
