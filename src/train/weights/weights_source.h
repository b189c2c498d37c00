/* What --weights may name: a safetensors file, a run, a folder with a model from the hub,
 * `hf:ORG/NAME`, `pretrained`, or Paddle's files. */
#ifndef KEEL_TRAIN_WEIGHTS_WEIGHTS_SOURCE_H
#define KEEL_TRAIN_WEIGHTS_WEIGHTS_SOURCE_H

#include "base/report.h"
#include "image/settings.h"
#include "models/builtin.h"

typedef struct weights_file weights_file;

/* False for the two that mean the hub. */
bool weights_source_is_path(const char *source);

/* Whether a path stands for Paddle's files. In a folder that also has safetensors, those win. */
keel_status means_paddle(const char *source, bool *is_paddle, keel_error *error);

/* Opens the weights, after a download if need be, and reads what is known about them. `wanted` is
 * the built-in model that the user chose, or NULL. Close the file after a failure too. */
keel_status weights_source_open(weights_file *file, const char *source, const builtin_model *wanted,
                                reporter *report, keel_error *error);

bool weights_are_open(const weights_file *file);
/* The model that the weights are for, or NULL if they do not say. */
const model *weights_model(const weights_file *file);
/* Replaces the defaults in `p` with how the weights expect photos to be prepared. A closed file
 * changes nothing. */
void weights_preparation(const weights_file *file, image_preparation *p);

#endif
