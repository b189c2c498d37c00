/* A run's folder: its lock, its log, and the names of its files. */
#ifndef KEEL_TRAIN_LOOP_RUN_FOLDER_H
#define KEEL_TRAIN_LOOP_RUN_FOLDER_H

#include "base/file_control.h"
#include "base/files.h"
#include "base/report.h"
#include "base/strbuf.h"

#define RUN_RECIPE "recipe.yaml"
#define RUN_TRACE "trace.json"

typedef LIST(int64_t) step_list;

typedef struct run_folder {
    const char *path; /* NULL until the folder is held */
    /* What it held when it was taken. */
    bool has_recipe, has_weights;
    step_list checkpoints; /* newest first */

    /* Passes each event on to the caller's reporter, and copies its lines to the log. */
    reporter report;

    reporter *caller;
    folder_lock lock;
    FILE *log;
    strbuf unlogged, file_path;
    arena memory;
} run_folder;

/* Takes the folder `out` if it exists. `out` may be NULL. Nothing is made or written before
 * run_folder_begin(), so a command that is refused leaves no trace. The struct must stay where it
 * is; close it after a failure too. */
keel_status run_folder_open(run_folder *folder, const char *out, reporter *caller,
                            keel_error *error);
bool run_folder_holds_run(const run_folder *folder);
/* Fails if it does. */
keel_status run_folder_check_unused(const run_folder *folder, keel_error *error);
/* Makes and takes the folder if need be, a new numbered one if `out` is NULL. Starts the log, and
 * removes what a killed run left half written. */
keel_status run_folder_begin(run_folder *folder, const char *out, keel_error *error);
/* Fails if any of the log could not be written. */
keel_status run_folder_check_log(run_folder *folder, keel_error *error);
/* Adds a line to the log alone. */
void run_folder_log(run_folder *folder, const char *prefix, const char *line);
void run_folder_close(run_folder *folder);

/* The path of a file in the folder. It lasts until the next call of either function. */
keel_status run_folder_file(run_folder *folder, const char *name, const char **path,
                            keel_error *error);
keel_status run_folder_checkpoint(run_folder *folder, int64_t step, const char **path,
                                  keel_error *error);
/* Removes all checkpoints but these. */
keel_status run_folder_prune(run_folder *folder, const int64_t *keep, size_t count,
                             keel_error *error);

#endif
