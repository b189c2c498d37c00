/* A checkpoint is a weights file that also has the optimizer's state and the run's progress: all
 * that the rest of the run depends on. */
#ifndef KEEL_TRAIN_LOOP_CHECKPOINT_H
#define KEEL_TRAIN_LOOP_CHECKPOINT_H

#include "train/job/job.h"
#include "train/loop/run_folder.h"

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
    uint64_t start_hash;   /* see checkpoint_hash_start() */
    uint64_t paths_hash;   /* see checkpoint_hash_start_paths() */
    uint64_t batches_hash; /* of all that was fed in these steps: see train/job/batches.h */
    int64_t good_step;     /* the newest checkpoint from which training was seen to go on well */
} progress;

/* The recipe as a checkpoint records it, with no path. A new reference. */
keel_status checkpoint_settings(const recipe *r, json_t **settings, keel_error *error);

keel_status checkpoint_write(const job *j, const progress *done, const char *path,
                             keel_error *error);

/* What a checkpoint knows of the samples: as in a dataset. */
typedef struct data_record {
    size_t train_count, val_count;
    uint64_t train_hash, hash;
} data_record;

/* {0} is a closed one. */
typedef struct checkpoint {
    weights_file file;
    progress done;
    json_t *settings;
    data_record data;
} checkpoint;

/* Opens the folder's newest checkpoint that is whole, with a notice if a newer one is damaged or
 * missing. Close it after a failure too. */
keel_status checkpoint_open_newest(checkpoint *saved, run_folder *folder, keel_error *error);
keel_status checkpoint_load(checkpoint *saved, keel_store *store, keel_error *error);
void checkpoint_close(checkpoint *saved);

/* ---- Whether a command goes on with the same run. Each check fails, naming the difference,
 * unless it does. ---- */

keel_status checkpoint_check_recipe(const checkpoint *saved, const recipe *r, keel_error *error);
keel_status checkpoint_check_data(const checkpoint *saved, const dataset *data, keel_error *error);

/* Of what a run takes from the files of `weights` and `classes`, which it reads only at its start.
 * The job must be reserved, and not yet trained. */
keel_status checkpoint_hash_start(const job *j, uint64_t *hash, keel_error *error);
/* Of where those files are, or 0 if there are none. While that stays, a resume needs neither. */
keel_status checkpoint_hash_start_paths(const recipe *r, uint64_t *hash, keel_error *error);
/* For a job on the run's data that was prepared like a new one, since those paths have changed. */
keel_status checkpoint_check_start(const checkpoint *saved, const job *j, keel_error *error);

#endif
