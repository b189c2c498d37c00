/* All the memory that a job will take, known before any of the large parts is allocated. Equal
 * jobs give equal plans, so a budget that a refusal suggests is one that works. */
#ifndef KEEL_TRAIN_JOB_MEMORY_PLAN_H
#define KEEL_TRAIN_JOB_MEMORY_PLAN_H

#include "data/dataset.h"
#include "run/fit.h"
#include "train/job/network.h"

/* The first few kinds are the engine's, and a GPU has only those. */
enum { ENGINE_KINDS = 5, MEMORY_KINDS = 10 };

/* What is in the memory of a device that has its own. */
typedef struct gpu_plan {
    const device *device;
    uint64_t kinds[ENGINE_KINDS], total, minimum;
    memory_limit limit;
} gpu_plan;

typedef struct memory_plan {
    struct {
        const char *name;
        uint64_t bytes;
        const char *lowered_by; /* a setting of training, or NULL */
    } kinds[MEMORY_KINDS];      /* on the host, like the next four */
    uint64_t total;
    uint64_t minimum; /* the total with as much recomputation as helps */
    uint64_t held;    /* the part that the process has already */
    uint64_t passing; /* the peak before the engine allocates: a block, programs and libraries */
    memory_limit limit;
    gpu_plan gpus[MAX_DEVICES];
    int gpu_count;
    double recomputation; /* the time that it adds to a step, as a share; an estimate */
    keel_store *store;
} memory_plan;

/* Counts what lies outside the engine, for a network whose batches have been planned. `data` is
 * NULL when samples are streamed. `header_bytes` is the size of the header of the weights that
 * the job reads, and of the metadata in those that it writes. */
memory_plan plan_memory(const network *n, const dataset *data, uint64_t header_bytes);
/* The same for a store that no network stands behind. The caller holds `bytes` besides. */
memory_plan plan_memory_around(keel_store *store, uint64_t bytes, uint64_t header_bytes);
/* Adds starting weights that are in memory already. */
void memory_plan_add_start(memory_plan *plan, uint64_t bytes);
/* Adds what the data will take beyond its own part when the run is resumed. */
void memory_plan_add_reloading(memory_plan *plan, uint64_t bytes);
/* Adds what a training run's report takes. */
void memory_plan_add_report(memory_plan *plan, uint64_t bytes);
/* Adds what --profile takes. */
void memory_plan_add_profile(memory_plan *plan);
/* Completes the plan: gives the engine what is left of the budget and of the memory that is free,
 * and counts what it takes. If that is too little, the plan is the smallest that there is. */
keel_status memory_plan_fit(memory_plan *plan, memory_budget budget, keel_error *error);

static inline bool memory_plan_fits_host(const memory_plan *plan) {
    return plan->minimum <= plan->limit.bytes;
}

/* Fails with KEEL_EMEMORY, naming the device and the smallest budget that works. */
keel_status memory_plan_check(const memory_plan *plan, keel_error *error);
/* Adds the settings that lower a training plan to that message. */
void memory_plan_advise(const memory_plan *plan, precision_kind precision, keel_error *error);

/* The smallest budget, like "--memory 900M". */
short_text memory_plan_least_option(const memory_plan *plan);
/* The budget that leaves the host so many bytes beyond the plan. */
short_text memory_plan_option_leaving(const memory_plan *plan, uint64_t spare);
/* What recomputation costs, like "about 12% more time a step". */
short_text memory_plan_cost(const memory_plan *plan);
/* Tells what is planned on each GPU, and of any recomputation. */
void memory_plan_announce(const memory_plan *plan, reporter *report);

#endif
