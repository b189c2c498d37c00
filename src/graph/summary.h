/* A graph, layer by layer, for people. */
#ifndef KEEL_GRAPH_SUMMARY_H
#define KEEL_GRAPH_SUMMARY_H

#include "base/arena.h"
#include "base/error.h"
#include "keel/graph.h"

/* A named layer, with the unnamed ops (activation, pooling) that follow it. */
typedef struct layer_summary {
    const char *name;
    const char *kind; /* "dense", "conv", "batch_norm", "dropout" */
    keel_shape shape; /* of its own result */
    int64_t parameters;
    int64_t flops; /* of its contractions, forward, for one sample */
} layer_summary;

typedef LIST(layer_summary) layer_summaries;

/* In the order of building. The names belong to the graph. */
keel_status graph_summarize(arena *a, const keel_graph *g, layer_summaries *layers,
                            keel_error *error);

#endif
