/* Scores that a training step can tally. */
#ifndef KEEL_OPS_METRICS_H
#define KEEL_OPS_METRICS_H

#include "keel/graph.h"

/* 1 where the first of the highest scores along the last axis is the label's, else 0. */
keel_tensor *op_is_correct(keel_graph *g, keel_tensor *scores, keel_tensor *labels);

#endif
