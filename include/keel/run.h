/* Executing a graph against a store. */
#ifndef KEEL_RUN_H
#define KEEL_RUN_H

#include "keel/graph.h"
#include "keel/store.h"

typedef struct keel_run keel_run;

typedef enum keel_method {
    KEEL_SGD,
    KEEL_MOMENTUM,
    KEEL_NESTEROV,
    KEEL_ADAM,
    KEEL_ADAMW,
    KEEL_ADAMAX,
    KEEL_RMSPROP,
    KEEL_ADAGRAD,
} keel_method;

/* Start from keel_optimizer_defaults(): here, zero means zero. A step clips, decays, updates. */
typedef struct keel_optimizer {
    keel_method method;
    double momentum;     /* the momentum; beta1 for the Adam family */
    double beta2;        /* the memory of squared gradients; rho for RMSProp */
    double epsilon;      /* keeps the divisor above zero */
    bool centered;       /* RMSProp: subtract the squared mean gradient */
    double weight_decay; /* joins the gradient, except that AdamW shrinks the weight itself */
    double clip_value;   /* the largest magnitude of a gradient's element; 0 for any */
    double clip_norm;    /* the largest norm of all gradients together; 0 for any */
} keel_optimizer;

KEEL_API keel_optimizer keel_optimizer_defaults(keel_method method);

/* Scales the learning rate of one parameter, or of all whose names start with `name` and a dot.
 * The longest match wins. A factor of 0 freezes a layer, with its running statistics. */
typedef struct keel_rate_factor {
    const char *name;
    double factor;
} keel_rate_factor;

typedef struct keel_run_options {
    /* Training minimises the mean of this tensor's elements over the batch. NULL for a run that
     * only evaluates. */
    keel_tensor *loss;
    keel_optimizer optimizer;
    const keel_rate_factor *rate_factors;
    size_t rate_factor_count;
    /* A batch is cut into groups of at most this many samples. A group is the unit of memory and
     * of batch-norm statistics, and its size is part of what decides the result. Default 128. */
    int64_t group;
} keel_run_options;

typedef struct keel_feed {
    keel_tensor *input;
    const void *data;
    size_t bytes; /* must be the size of the input for the whole batch */
} keel_feed;

/* A tensor that starts with the batch axis is fetched for every sample, in order. One with no
 * batch axis is the mean of its groups' values, weighted by their samples. */
typedef struct keel_fetch {
    keel_tensor *tensor;
    void *data;
    size_t bytes;
} keel_fetch;

typedef struct keel_batch {
    int64_t samples;
    const keel_feed *feeds;
    size_t feed_count;
    const keel_fetch *fetches;
    size_t fetch_count;
} keel_batch;

/* The graph and the store must outlive the run, which sees the graph as it is now. */
KEEL_API keel_status keel_run_create(keel_store *store, const keel_graph *g,
                                     keel_run_options options, keel_run **run, keel_error *error);
KEEL_API void keel_run_destroy(keel_run *run);

/* One update. `loss` may be NULL. If a loss or a gradient is not finite, the error names the
 * layer and the store is untouched. If the update itself overflows, the error names the weight,
 * and the store refuses to train or be saved until it is loaded again. */
KEEL_API keel_status keel_run_train(keel_run *run, keel_batch batch, double learning_rate,
                                    float *loss, keel_error *error);
/* Computes the fetches with dropout off and running statistics in use, and changes nothing. Only
 * the inputs that the fetches depend on need a feed. */
KEEL_API keel_status keel_run_evaluate(keel_run *run, keel_batch batch, keel_error *error);

#endif
