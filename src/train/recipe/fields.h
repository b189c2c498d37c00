/* The types of value that only recipes have. */
#ifndef KEEL_TRAIN_RECIPE_FIELDS_H
#define KEEL_TRAIN_RECIPE_FIELDS_H

#include "base/field.h"

enum { MAX_EPOCHS = 1000000, MAX_PHOTO_SIDE = 2048 };

extern const field_type field_columns;    /* column_list */
extern const field_type field_split;      /* const char *: a path, a share or "none" */
extern const field_type field_size;       /* image_size */
extern const field_type field_span;       /* double[2]: the least and the most */
extern const field_type field_milestones; /* real_list, rising */
extern const field_type field_factors;    /* factor_list */
extern const field_type field_extensions; /* extension_list */

/* Like "0.2", "0,2" or "20%". */
bool parse_share(const char *text, double *share);

#endif
