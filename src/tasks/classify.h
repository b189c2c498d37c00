/* What follows from the number of samples in each class. */
#ifndef KEEL_TASKS_CLASSIFY_H
#define KEEL_TASKS_CLASSIFY_H

#include "tasks/task.h"

/* Weights that give each class the same share of the loss. They average 1 over the samples, so
 * the learning rate keeps its meaning. */
void rarity_weights(const int64_t *counts, size_t classes, float *weights);
size_t majority_class(const int64_t *counts, size_t classes);

/* A softmax over axis 1. */
void outline_probabilities(outline *o, const task_setup *setup, outline_value *logits);

#endif
