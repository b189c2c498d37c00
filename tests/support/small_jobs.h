/* The smallest job of each task, for tests that repeat one thousands of times or watch its threads.
 * Each writes its data into the scratch folder, and returns the path of a recipe for two epochs. */
#ifndef KEEL_TESTS_SMALL_JOBS_H
#define KEEL_TESTS_SMALL_JOBS_H

#include "keel/store.h"

/* table.csv, with numbers, a gap and a category. */
const char *write_table_job(void);
/* Class folders in photos/, with a file of every format. */
const char *write_photo_job(void);
/* The same boxes in voc/, in coco.json and in yolo/; the recipe reads the first two. */
const char *write_box_job(void);
/* The list masks.txt, of the files in regions/ and masks/. */
const char *write_mask_job(void);

typedef struct graph_job {
    keel_store_options store;
    int channels; /* of its convolutions */
    int steps;
    const char *path; /* where the state is saved, and then loaded from */
} graph_job;

/* Builds, trains and evaluates a network through the graph API. Any thread may call this one. */
keel_status run_graph_job(graph_job job, uint64_t *fingerprint, keel_error *error);

#endif
