/* A model built for its data, on its devices, and what feeds it. It computes outputs for a chunk of
 * samples at a time; built with a recipe, it can also be trained. Nothing large exists until
 * network_reserve(). */
#ifndef KEEL_TRAIN_JOB_NETWORK_H
#define KEEL_TRAIN_JOB_NETWORK_H

#include "data/feeder.h"
#include "run/executor.h"
#include "tasks/task.h"
#include "train/options/options.h"

/* One for each of feed_arrays. */
enum { MAX_INPUTS = 4 };

typedef struct network {
    const task *task;
    task_setup setup;
    keel_graph *graph;
    keel_store *store;
    executor *executor;
    keel_tensor *inputs[MAX_INPUTS], *output; /* the features come first */
    size_t input_count;
    target_tensors fed;

    /* Samples come from the feeder, or without a data set, from a stream by way of `features`. */
    reporter *report;
    feed_plan feed;
    feeder *feeder;
    uint64_t stream_bytes, scorer_bytes;

    /* One chunk on the host: a group for each device. */
    int64_t group, chunk;
    float *features, *outputs;
    arena memory;
} network;

/* Where a network runs. */
typedef struct network_place {
    const options *options; /* for the devices and their threads */
    reporter *report;
    cluster *cluster; /* optional, like the next */
    watcher watch;
} network_place;

/* For decoding photos; 0 for one on each core. */
int decoding_threads(network_place place);

/* `training` is NULL for a network that only infers. The schema must outlive the network. Destroy
 * it after a failure too. */
keel_status network_create(network *n, const model *m, const data_schema *schema,
                           const recipe *training, network_place place, keel_error *error);
/* Frees what runs and feeds the network. The task's setup stays until it is destroyed. */
void network_retire(network *n);
void network_destroy(network *n);

/* These plan for the training samples, in batches, and for the validation samples, in chunks. The
 * data must outlive the network. */
keel_status network_plan_training(network *n, const dataset *data, const recipe *r,
                                  keel_error *error);
keel_status network_plan_scoring(network *n, const dataset *data, keel_error *error);
/* In their place, plans for chunks of any size from a stream that holds so many bytes. */
keel_status network_plan_streaming(network *n, uint64_t stream_bytes, keel_error *error);
/* What the host holds beside the engine: to load samples, and for one chunk. */
uint64_t network_loader_bytes(const network *n);
uint64_t network_chunk_bytes(const network *n);
keel_status network_reserve(network *n, keel_error *error);

/* Writes some samples of the current batch or chunk, which has the features alone. */
keel_status network_load(const network *n, int64_t first, int64_t count, feed_arrays arrays,
                         keel_error *error);
/* Names the arrays that the executor has for a training batch's inputs. */
feed_arrays network_arrays(const network *n, void *const *data);
/* How many samples of so many features a device infers at a time. */
int64_t network_chunk_for(size_t features);
/* How many elements one sample has of an input or the output. */
size_t sample_elements(const keel_tensor *tensor);
/* Computes `outputs` for the current chunk, which has `count` samples. */
keel_status network_infer(network *n, int64_t count, keel_error *error);
const float *network_outputs_of(const network *n, int64_t sample);
bool network_outputs_are_finite(const network *n, int64_t sample);
/* Replays one of them to name the layer that gave a non-finite value: see executor_find_fault(). */
keel_status network_find_fault(network *n, int64_t sample, keel_error *error);

#endif
