/* What one group contributes to a step: its gradients, its batch-norm statistics and a few
 * scalars, side by side in one block. All are sums, so the gradient tree adds whole blocks and the
 * update divides once. */
#ifndef KEEL_RUN_TOTALS_H
#define KEEL_RUN_TOTALS_H

#include "compile/program.h"
#include "graph/rewrite.h"
#include "run/executor.h"

enum {
    TOTAL_LOSS,
    TOTAL_DIVISOR,
    TOTAL_SAMPLES,
    TOTAL_TALLIES,
    MAX_SCALAR_TOTALS = TOTAL_TALLIES + MAX_TALLIES
};

/* A tensor of the store that a step changes. */
typedef struct trained_state {
    const state_spec *spec;
    keel_tensor *total; /* a weight's gradient, or a statistic times the group's samples */
    float momentum;     /* of a statistic */
    weight_rule rule;   /* of a weight */
    int64_t offset;
} trained_state;

typedef struct step_totals {
    LIST(trained_state) states;
    LIST(placed_tensor) outputs; /* of the group program */
    int64_t scalars_offset;      /* they end the block */
    int64_t bytes;
} step_totals;

/* Adds the backward pass to a graph that has been rewritten for training. */
keel_status totals_build(step_totals *t, const rewrite *r, const executor_options *options,
                         keel_error *error);

#endif
