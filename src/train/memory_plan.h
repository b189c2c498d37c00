/* All the memory that a job will take, known before any of the large parts is allocated. Equal
 * jobs give equal plans, so a budget that a refusal suggests is one that works. */
#ifndef KEEL_TRAIN_MEMORY_PLAN_H
#define KEEL_TRAIN_MEMORY_PLAN_H

#include "data/dataset.h"
#include "train/network.h"

/* The first few kinds are the engine's, and a GPU has only those. */
enum { ENGINE_KINDS = 5, MEMORY_KINDS = 8 };

/* What is in the memory of a device that has its own. */
typedef struct gpu_plan {
    const device *device;
    uint64_t kinds[ENGINE_KINDS], total;
} gpu_plan;

typedef struct memory_plan {
    struct {
        const char *name;
        uint64_t bytes;
        const char *lowered_by; /* a setting of training, or NULL */
    } kinds[MEMORY_KINDS];      /* on the host, like the next two */
    uint64_t total;
    uint64_t held;   /* the part that the process has already */
    int local_ranks; /* which share what is free there */
    gpu_plan gpus[MAX_DEVICES];
    int gpu_count;
} memory_plan;

/* For a network whose batches have been planned. `data` is NULL when samples are streamed.
 * `description_bytes` is the size of the metadata in the files that the job reads or writes. */
memory_plan plan_memory(const network *n, const dataset *data, uint64_t description_bytes);

/* Fails with KEEL_EMEMORY, naming the device and the smallest budget that works. A cap of 0 stands
 * for the memory that is free. */
keel_status memory_plan_check(const memory_plan *plan, memory_budget budget, keel_error *error);
/* Adds the settings that lower a training plan to that message. */
void memory_plan_advise(const memory_plan *plan, memory_budget budget, keel_error *error);

#endif
