/* What the verbs that take a recipe share: from a command line to a network and its memory plan.
 *
 *     job j = {.options = o, .report = report};
 *     job_read_recipe(&j, error);
 *     job_resolve(&j, NEEDS_ALL, error);
 *     job_load_data(&j, NULL, error);
 *     job_plan(&j, error);
 *     job_free(&j);                       also after a failure
 */
#ifndef KEEL_TRAIN_JOB_JOB_H
#define KEEL_TRAIN_JOB_JOB_H

#include "graph/summary.h"
#include "train/job/memory_plan.h"
#include "train/weights/warm_start.h"

typedef struct job {
    const options *options;
    reporter *report;
    cluster *cluster; /* optional, like the next */
    watcher watch;
    bool is_resumed;
    arena memory;

    recipe recipe;
    dataset *data;
    weights_file start;      /* what --weights names, until job_reserve() */
    spec_list start_tensors; /* what it supplies */
    network net;
    layer_summaries layers;
    description description;
    memory_plan plan;
} job;

keel_status job_read_recipe(job *j, keel_error *error);
/* Completes the recipe, with what its starting weights bring: see recipe_resolve(). */
keel_status job_resolve(job *j, unsigned needs, keel_error *error);
/* `schema` is that of a checkpoint, which stands in for any starting weights, or NULL. */
keel_status job_load_data(job *j, const data_schema *schema, keel_error *error);
/* Builds the network and plans its memory, allocating none of it. Ranks first compare their recipes
 * and their data. */
keel_status job_plan(job *j, keel_error *error);
/* Has the task warn of what the planned network cannot learn: see review_data. */
keel_status job_review_data(const job *j, json_t *result, strbuf *text, keel_error *error);
keel_status job_check_budget(const job *j, keel_error *error);
/* Checks any vendor's kernels, allocates the plan and loads the starting weights. */
keel_status job_reserve(job *j, keel_error *error);
/* Drops the network, so that job_plan() can build another on the same data. */
keel_status job_start_over(job *j, keel_error *error);
void job_free(job *j);

/* Whether this is rank 0, which alone writes and talks. */
bool job_leads(const job *j);
int64_t job_steps_per_epoch(const job *j);
int64_t job_parameters(const job *j);

#endif
