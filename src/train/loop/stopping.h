/* When a run validates, and when it ends before its last epoch. Every rank has all the scores, and
 * a checkpoint has all of `progress`, so all agree on this, after a resume too. */
#ifndef KEEL_TRAIN_LOOP_STOPPING_H
#define KEEL_TRAIN_LOOP_STOPPING_H

#include "train/loop/checkpoint.h"

/* A check is the end of an epoch at which the run validates, saves and thinks of stopping. */
bool is_check(const recipe *r, int64_t epochs_done);
/* Whether the latest scores reach stop_loss or stop_metric. */
bool meets_goal(const recipe *r, const task *t, const progress *done);

typedef enum ending { NOT_ENDED, ENDED_AS_PLANNED, ENDED_BY_PATIENCE, ENDED_BY_GOAL } ending;

ending ending_of(const recipe *r, const progress *done);
/* Says why a run ended early, if it did. */
void report_ending(const job *j, const progress *done);

#endif
