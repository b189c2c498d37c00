/* The program for one size of group, and its feeding. */
#ifndef KEEL_RUN_GROUP_H
#define KEEL_RUN_GROUP_H

#include "graph/rewrite.h"
#include "run/bound_program.h"
#include "run/executor.h"

/* What a kind of program is compiled from, besides a batch's inputs and fetches. */
typedef struct group_graph {
    rewrite rewrite;
    const placed_tensor *outputs;
    size_t output_count;
    bool no_fusion;
} group_graph;

typedef struct group_program {
    bound_program bound;
    arena memory;
    /* What it was compiled for. The tensors are the user's. */
    const group_graph *graph;
    int64_t samples;
    keel_tensor **inputs, **fetches;
    size_t input_count, fetch_count;

    int64_t *input_offsets; /* in the feed, and on the host; one more marks the end */
} group_program;

/* Start from {0}, and free it even after a failure. */
keel_status group_program_compile(group_program *p, keel_store *store, const group_graph *graph,
                                  const batch_source *batch, int64_t samples, keel_error *error);
void group_program_free(group_program *p);
bool group_program_serves(const group_program *p, const group_graph *graph,
                          const batch_source *batch, int64_t samples);
void group_program_plan(const group_program *p, int replica);

/* Loads the group, checks its labels, and sends it and the control to the device. */
keel_status group_feed(const group_program *p, binding on, const batch_source *batch, share samples,
                       step_control control, keel_error *error);
keel_status send_control(const workspace *w, int turn, step_control control, keel_error *error);

/* The size of a tensor for some samples. */
int64_t tensor_bytes(const keel_tensor *x, int64_t samples);

#endif
