#ifndef KEEL_TRAIN_RECIPE_DEFAULTS_H
#define KEEL_TRAIN_RECIPE_DEFAULTS_H

#include "train/recipe/recipe.h"

/* Sets each key of `d` to what it would be, had the user chosen only the model, the weights, the
 * optimizer, the epochs and the channel order of `r`. Lists live in the reader's memory. */
void recipe_find_defaults(setting_reader *reader, const recipe *r, inheritance inherited,
                          recipe *d);

#endif
