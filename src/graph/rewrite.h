/* Copies a user's graph for training or for evaluation, expanding the ops that depend on the mode
 * or on their neighbours. This is the only pass that may change rounding, so it sees the graph, the
 * mode and the precision and nothing else: not the device, the budget or the fetches. */
#ifndef KEEL_GRAPH_REWRITE_H
#define KEEL_GRAPH_REWRITE_H

#include "graph/graph.h"
#include "keel/run.h"

/* A running average that training keeps. */
typedef struct running_statistic {
    const state_spec *state;
    keel_tensor *value; /* of one group */
    float momentum;
} running_statistic;

typedef struct rate_factors {
    const keel_rate_factor *items;
    size_t count;
} rate_factors;

struct rewrite {
    keel_graph *target; /* refers to the source's names, so the source must outlive it */
    bool training;
    precision_kind precision;
    bool for_vendor; /* --engine vendor, whose library wants convolutions as they are */
    rate_factors factors;
    keel_tensor **images; /* by id in the source */
    size_t image_count;
    LIST(running_statistic) statistics;
};

/* Set `training`, `precision` and `factors` first. Destroy `target` afterwards, even on failure. */
keel_status graph_rewrite(rewrite *r, const keel_graph *source, keel_error *error);
/* What a tensor of the source became. */
keel_tensor *rewritten(const rewrite *r, const keel_tensor *x);

/* Whether `name` is `pattern`, or starts with it and a dot. */
bool name_is_under(const char *name, const char *pattern);
double rate_factor_of(rate_factors factors, const char *name);

#endif
