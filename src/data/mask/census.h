/* Which values the masks of a file hold. */
#ifndef KEEL_DATA_MASK_CENSUS_H
#define KEEL_DATA_MASK_CENSUS_H

#include "data/loading/samples.h"
#include "data/mask/tally.h"

typedef struct value_use {
    mask_value value;
    int64_t pixels;
    const char *first_mask;
} value_use;

/* Start from {0}. */
typedef struct mask_census {
    value_use uses[MASK_MAX_VALUES]; /* by rising value */
    size_t count;
    const char *overflow; /* the first mask with a value that found no room, or NULL */
    int64_t pixels;
    bool is_coloured; /* most masks that show anything */
} mask_census;

void census_take(const sample_rows *rows, mask_census *census);
/* How many pixels have the value. */
int64_t census_pixels(const mask_census *census, mask_value v);

#endif
