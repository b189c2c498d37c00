/* A model built for its data, on its devices. It computes outputs for a chunk of samples at a time;
 * built with a recipe, it can also be trained. Nothing large exists until network_reserve(). */
#ifndef KEEL_TRAIN_NETWORK_H
#define KEEL_TRAIN_NETWORK_H

#include "run/executor.h"
#include "tasks/task.h"
#include "train/options.h"

/* A network has the first so many of these. */
enum { INPUT_FEATURES, INPUT_TARGETS, INPUT_LOSS_WEIGHTS, MAX_INPUTS };

typedef struct network {
    const data_schema *schema;
    const task *task;
    keel_graph *graph;
    keel_store *store;
    executor *executor;
    keel_tensor *inputs[MAX_INPUTS], *output;
    size_t input_count;

    /* One chunk on the host: a group for each device. */
    int64_t chunk;
    float *features, *outputs;
    void *targets;
    arena memory;
} network;

/* Where a network runs. */
typedef struct network_place {
    const options *options; /* for the devices and their threads */
    cluster *cluster;       /* optional, like the next */
    watcher watch;
} network_place;

/* `training` is NULL for a network that only infers. The schema must outlive the network. Destroy
 * it after a failure too. */
keel_status network_create(network *n, const model *m, const data_schema *schema,
                           const recipe *training, network_place place, keel_error *error);
void network_destroy(network *n);

/* Plan for one pass over so many samples: in batches, or in chunks. */
keel_status network_plan_training(network *n, int64_t samples, int64_t batch, keel_error *error);
keel_status network_plan_inference(network *n, int64_t samples, keel_error *error);
uint64_t network_chunk_bytes(const network *n);
keel_status network_reserve(network *n, keel_error *error);

/* Computes `outputs` from the first `count` samples of `features`. */
keel_status network_infer(network *n, int64_t count, keel_error *error);
const float *network_outputs_of(const network *n, int64_t sample);
bool network_outputs_are_finite(const network *n, int64_t sample);
/* Replays network_infer() to name the layer that gave a non-finite value: see
 * executor_find_fault(). */
keel_status network_find_fault(network *n, int64_t count, keel_error *error);

#endif
