/* Choosing the classes of masks, and the value that stands for each. */
#ifndef KEEL_DATA_MASK_CLASSES_H
#define KEEL_DATA_MASK_CLASSES_H

#include "data/loading/loading.h"
#include "data/mask/census.h"

/* Fills the schema's classes and its rule, and reports them. */
keel_status mask_classes_learn(loader *l, const scan *s, const mask_census *census,
                               keel_error *error);
/* Refuses masks that are black and white when the white is ignored. */
keel_status mask_check_foreground(const loader *l, const char *list, const mask_census *census,
                                  mask_value ignored, keel_error *error);

#endif
