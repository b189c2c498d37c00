/* All the memory that a job will take, known before any of the large parts is allocated. Equal
 * jobs give equal plans, so a budget that a refusal suggests is one that works. */
#ifndef KEEL_TRAIN_MEMORY_PLAN_H
#define KEEL_TRAIN_MEMORY_PLAN_H

#include "data/dataset.h"
#include "train/network.h"

enum { MEMORY_KINDS = 8 };

typedef struct memory_plan {
    struct {
        const char *name;
        uint64_t bytes;
        const char *lowered_by; /* a setting of training, or NULL */
    } kinds[MEMORY_KINDS];
    uint64_t total;
    uint64_t held; /* the part that the process has already */
} memory_plan;

/* For a network whose batches have been planned. `data` is NULL when samples are streamed.
 * `description_bytes` is the size of the metadata in the files that the job reads or writes. */
memory_plan plan_memory(const network *n, const dataset *data, uint64_t description_bytes);

/* Fails with KEEL_EMEMORY, naming the smallest budget that works. A `budget` of 0 stands for the
 * memory that is free. */
keel_status memory_plan_check(const memory_plan *plan, uint64_t budget, keel_error *error);
/* Adds the settings that lower a training plan to that message. */
void memory_plan_advise(const memory_plan *plan, keel_error *error);

#endif
