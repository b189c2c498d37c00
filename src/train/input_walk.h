/* The files that the arguments of `predict` stand for. */
#ifndef KEEL_TRAIN_INPUT_WALK_H
#define KEEL_TRAIN_INPUT_WALK_H

#include "base/error.h"

/* `problem` is NULL for a file to read; otherwise it says why `path`, a folder, gave none. */
typedef keel_status (*input_visitor)(void *context, const char *path, const char *problem,
                                     keel_error *error);

/* Visits a file, or all files in and under a folder, sorted by bytes and less the hidden ones. A
 * link back to an enclosing folder is passed over. */
keel_status walk_inputs(const char *path, input_visitor visit, void *context, keel_error *error);

#endif
