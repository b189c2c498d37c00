#ifndef KEEL_TRAIN_VERBS_PREVIEW_H
#define KEEL_TRAIN_VERBS_PREVIEW_H

#include "train/job/job.h"

/* Writes a PNG of the first images that training would take, each with its truth. They are made
 * from the very floats that the network would get. */
keel_status draw_preview(const job *j, const char *path, keel_error *error);

#endif
