/* Runs a graph against a store, one group at a time. A training step is the group program for
 * each group, the gradient tree, then the update program. Programs are compiled at first use and
 * kept, so after executor_plan() and executor_reserve() a step allocates nothing. */
#ifndef KEEL_RUN_EXECUTOR_H
#define KEEL_RUN_EXECUTOR_H

#include "base/error.h"
#include "keel/run.h"
#include "run/store.h"
#include "run/watch.h"

typedef struct keel_run executor;

enum { MAX_TALLIES = 4, MAX_FEEDS = 256, MAX_SLOTS = 3 };

/* How one weight is updated. Its gradient is clipped by value, by its own norm and by the joint
 * one, in that order, and then the decays join it. */
typedef struct weight_rule {
    const char *weight;
    const char *slots[MAX_SLOTS]; /* the names of the optimizer's state */
    const char *pace; /* NULL, or that of a slot of one number, which multiplies the rate */
    double rate_factor, l1_decay, l2_decay;
    double least, most; /* may be infinite */
    double own_norm;    /* 0 for any */
    bool in_joint_norm; /* the optimizer's clip_norm */
} weight_rule;

typedef struct weight_rules {
    const weight_rule *items;
    size_t count;
} weight_rules;

typedef struct executor_options {
    keel_run_options run;
    /* The sum of the loss's elements is divided by that of this tensor's, over the whole batch;
     * zero counts as 1. It passes no gradient. NULL gives the mean. */
    keel_tensor *divisor;
    /* Tensors whose elements a training step adds up over the batch, such as a count of correct
     * answers. They travel through the gradient tree, so they do not depend on who ran a group. */
    keel_tensor *tallies[MAX_TALLIES];
    size_t tally_count;
    /* With these, only their weights are trained, every norm's statistics are kept, and the Adam
     * family's bias correction is left to the caller.  */
    const weight_rules *rules;
    precision_kind precision; /* of training; evaluation is always fp32 */
    bool no_fusion;           /* for tests, which check that fusion changes no bit */
    watcher watch;            /* optional; it is called from each device's thread */
} executor_options;

/* Declares the graph's state in the store, and allocates no device memory. */
keel_status executor_create(keel_store *store, const keel_graph *g, const executor_options *options,
                            executor **e, keel_error *error);
void executor_destroy(executor *e);

/* Fills data[i] with samples [first, first + count) of the batch's input i. Must give the same
 * bytes when asked again, since a failed step is replayed. With several devices, it is called from
 * several threads at once. */
typedef keel_status (*group_loader)(void *context, int64_t first, int64_t count, void *const *data,
                                    keel_error *error);

/* A batch, as the executor asks for it. */
typedef struct batch_source {
    int64_t samples;
    keel_tensor *const *inputs;
    size_t input_count;
    group_loader load;
    void *context;
    const keel_fetch *fetches;
    size_t fetch_count;
} batch_source;

typedef enum run_mode { RUN_EVALUATE, RUN_TRAIN } run_mode;

/* Compiles what batches like this one need, and counts it in the store's memory. Reads only the
 * batch's size, inputs and fetched tensors. Call it for each kind of batch that will come. */
keel_status executor_plan(executor *e, run_mode mode, const batch_source *batch, keel_error *error);
/* The host's part of that. */
engine_memory executor_memory(const executor *e);
/* Allocates all that has been planned, which recomputes if it must; or fails with KEEL_EMEMORY. */
keel_status executor_reserve(executor *e, keel_error *error);

typedef struct step_result {
    double loss_sum, loss_divisor; /* the loss is their quotient */
    double tallies[MAX_TALLIES];
    /* After KEEL_ENONFINITE: the samples of the batch that the fault was traced to, if any. */
    int64_t fault_first, fault_count;
} step_result;

/* On KEEL_ENONFINITE the message is like "step 2: layer fc2 (dense) gave an infinity in the
 * forward pass", and store_check_sound() tells whether the weights were spared. */
keel_status executor_train(executor *e, const batch_source *batch, double learning_rate,
                           step_result *result, keel_error *error);
/* The gradient of the step that has just given `result`, before clipping and decay, in the weight's
 * file layout. */
keel_status executor_read_gradient(executor *e, const char *weight, const step_result *result,
                                   float *values, keel_error *error);
/* Non-finite fetches are delivered like any others. */
keel_status executor_evaluate(executor *e, const batch_source *batch, keel_error *error);
/* Replays an evaluation with a check after each kernel. Returns KEEL_ENONFINITE, with the layer in
 * the message and the samples in `result`, or KEEL_OK if every value is finite. */
keel_status executor_find_fault(executor *e, const batch_source *batch, step_result *result,
                                keel_error *error);

/* A batch is cut into as few groups of at most `most` samples as will do, of nearly equal size. */
int64_t group_count(int64_t samples, int64_t most);
int64_t smallest_group(int64_t samples, int64_t most);

#endif
