/* How photos are prepared, where the weights, a guess and the user may each have a say. */
#ifndef KEEL_TRAIN_RECIPE_PREPARATION_H
#define KEEL_TRAIN_RECIPE_PREPARATION_H

#include "base/report.h"
#include "image/settings.h"

/* Each colour keeps its mean and deviation. */
void preparation_reorder(image_preparation *p, channel_order order);
/* Tells the outcome. */
void report_preparation(const image_preparation *p, reporter *report);

#endif
