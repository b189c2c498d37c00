/* A Paddle inference model, made to look to `predict` like one of Keel's own networks. */
#ifndef KEEL_TRAIN_PADDLE_PREDICTOR_H
#define KEEL_TRAIN_PADDLE_PREDICTOR_H

#include "train/job/memory_plan.h"
#include "train/paddle/schema.h"

/* {0} is a closed one. */
typedef struct paddle_predictor {
    const options *options;
    paddle_model_files files;
    paddle_schema described;
    paddle_answer answer;
    task_setup setup;
    data_schema reading; /* the setup's: a segmenter's map need not have the size of its input */
    image_preparation map;

    keel_program *program;
    keel_scope *scope;
    keel_array feed;
    bool batch_is_fixed;
    memory_plan plan;
    uint64_t loading_bytes, json_bytes; /* given back, but an allocator may keep them */

    /* One chunk on the host. */
    int64_t chunk;
    float *features, *outputs;
    arena memory;
} paddle_predictor;

/* Loads the model that `o` names and tries it on blank inputs, which completes the schema.
 * Close it after a failure too. */
keel_status paddle_predictor_open(paddle_predictor *p, const options *o, double threshold,
                                  reporter *report, keel_error *error);
/* Allocates a chunk, and checks the budget, of which the caller holds `stream_bytes`. */
keel_status paddle_predictor_reserve(paddle_predictor *p, uint64_t stream_bytes, keel_error *error);
/* Computes `outputs` for the first samples of `features`. */
keel_status paddle_predictor_infer(paddle_predictor *p, int64_t count, keel_error *error);
/* Whether the model is, or may be, read from this file. */
bool paddle_predictor_reads(const paddle_predictor *p, const char *path);
void paddle_predictor_close(paddle_predictor *p);

#endif
