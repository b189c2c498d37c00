/* --engine vendor: the check before the first step, and what the user is told. */
#ifndef KEEL_TRAIN_JOB_ENGINE_H
#define KEEL_TRAIN_JOB_ENGINE_H

#include "base/report.h"
#include "run/store.h"
#include "train/recipe/recipe.h"

/* These do nothing for Keel's own engine. */

/* What engine_check() takes and gives back. */
uint64_t engine_check_bytes(keel_store *store);
/* Compares the vendor's kernels for all planned programs with Keel's, and warns of each layer and
 * direction for which Keel's has to stand in. */
keel_status engine_check(keel_store *store, reporter *report, keel_error *error);
/* Says that the run cannot be reproduced, and what the vendor does not get. */
void engine_announce(const recipe *r, reporter *report);

#endif
