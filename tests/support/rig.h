/* A graph, a store and a run, with the little that tests of the engine keep doing to them. */
#ifndef KEEL_TESTS_RIG_H
#define KEEL_TESTS_RIG_H

#include "support/targets.h"

typedef struct rig {
    keel_graph *g;
    keel_store *store;
    keel_run *run;
    keel_tensor *x, *labels; /* the inputs; there may be no labels */
    keel_tensor *y;          /* what rig_train() and rig_evaluate() fetch */
    keel_tensor *loss;
} rig;

/* A graph that so far has only the input x, of f32. */
rig rig_begin(keel_shape x);
/* Gives the rig a store, unless it has one, and a run that minimises its loss. */
void rig_start(rig *r, const target *t, keel_run_options options);
/* Destroys the run and the store, and keeps the graph. */
void rig_stop(rig *r);
void rig_free(rig *r);

/* For rigs without labels. `y` may be NULL in training. */
keel_status rig_train(rig *r, int64_t samples, const float *x, double rate, float *y);
void rig_evaluate(rig *r, int64_t samples, const float *x, float *y);

/* A tensor of the store, in memory that lasts until the next call. */
const float *rig_state(const rig *r, const char *name);
void rig_fill(rig *r, const char *name, float value);
uint64_t rig_fingerprint(const rig *r);

keel_run_options training_by(keel_method method, int64_t group);

/* The loss is the dot product of x with the parameter "w", so a sample is its own gradient. */
rig gradient_rig(int64_t width);

/* ---- A small classifier with a layer of each kind, and data for it ---- */

enum { NET_PIXELS = 6 * 6 * 2, NET_CLASSES = 3, NET_MAX_SAMPLES = 24, NET_MAX_TENSORS = 16 };

typedef struct net {
    rig rig; /* y is the logits */
    keel_tensor *inner[NET_MAX_TENSORS];
    size_t inner_count;
} net;

/* conv, norm (unless left out, for groups to be independent), drop, fc1 and fc2. */
net net_build(bool with_norm);

typedef struct net_data {
    float images[NET_MAX_SAMPLES * NET_PIXELS];
    int32_t labels[NET_MAX_SAMPLES];
    keel_feed feeds[2];
    keel_batch batch;
} net_data;

/* Fills `data` with the same samples for the same `round`, whatever the rounding mode. */
void net_load(const net *n, net_data *data, int64_t samples, uint64_t round);
/* Steps on rounds [first, end). Uses no cmocka, so any thread may call it. */
keel_status net_train(net *n, int64_t samples, uint64_t first, uint64_t end, keel_error *error);

#endif
