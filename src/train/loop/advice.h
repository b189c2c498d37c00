/* What to do next, added to the message of a run that ended early. Commands are quoted for a
 * shell, so they can be pasted. */
#ifndef KEEL_TRAIN_LOOP_ADVICE_H
#define KEEL_TRAIN_LOOP_ADVICE_H

#include "train/loop/checkpoint.h"

void advise_resuming(const run_folder *folder, keel_error *error);
/* After a NaN or an infinity: a new run from the last good weights, at a lower rate. */
void advise_after_fault(const job *j, run_folder *folder, const progress *done, keel_error *error);

#endif
