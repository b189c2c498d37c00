/* A checkpoint is a weights file that also has the optimizer's state and the run's progress: all
 * that the rest of the run depends on. */
#ifndef KEEL_TRAIN_CHECKPOINT_H
#define KEEL_TRAIN_CHECKPOINT_H

#include "train/job.h"
#include "train/run_folder.h"

/* {0} is a run that has not begun. */
typedef struct progress {
    int64_t steps;
    int64_t epochs; /* those that have also been checked, if due, and reported */
    totals train;   /* of the epoch that the last step was in */
    score val;      /* at the last check */
    score best;
    int64_t best_epoch;
    int64_t goals_met; /* checks in a row, up to the last, that met a goal of the recipe */
    double first_loss;
    uint64_t batches_hash; /* of all that was fed in these steps: see batches.h */
    int64_t good_step;     /* the newest checkpoint from which training was seen to go on well */
} progress;

keel_status checkpoint_write(const job *j, const progress *done, const char *path,
                             keel_error *error);

/* {0} is a closed one. */
typedef struct checkpoint {
    weights_file file;
    progress done;
    json_t *settings;
    uint64_t data_hash;
} checkpoint;

/* Opens the folder's newest checkpoint that is whole, with a notice for each newer one. Close it
 * after a failure too. */
keel_status checkpoint_open_newest(checkpoint *saved, run_folder *folder, keel_error *error);
void checkpoint_close(checkpoint *saved);

/* These fail, naming the difference, unless the run can go on to the same bits. */
keel_status checkpoint_check_recipe(const checkpoint *saved, const recipe *r, keel_error *error);
keel_status checkpoint_check_data(const checkpoint *saved, const dataset *data, keel_error *error);

#endif
