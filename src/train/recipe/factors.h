/* From `freeze` and `lr_factors` to the rate factors that a run takes. */
#ifndef KEEL_TRAIN_RECIPE_FACTORS_H
#define KEEL_TRAIN_RECIPE_FACTORS_H

#include "train/recipe/recipe.h"

/* Needs the recipe's model. A name is a layer's, a dotted start of several, one parameter's, `head`
 * or `body`; the narrowest wins. Names that match nothing are noted as problems. */
void recipe_settle_factors(setting_reader *reader, recipe *r);

#endif
