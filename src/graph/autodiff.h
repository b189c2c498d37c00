/* Reverse-mode differentiation. Gradients are more nodes in the same graph. */
#ifndef KEEL_GRAPH_AUTODIFF_H
#define KEEL_GRAPH_AUTODIFF_H

#include "graph/graph.h"

/* Returns, by tensor id, the gradient of `root` with respect to each of `variables`; NULL for one
 * that it does not depend on. `seed` is the root's own gradient, and `add` joins the gradients of
 * a tensor that is used twice. If the graph fails, the result is NULL. */
keel_tensor **graph_gradients(keel_graph *g, keel_tensor *root, keel_tensor *seed,
                              keel_tensor *const *variables, size_t count,
                              keel_tensor *(*add)(keel_graph *, keel_tensor *, keel_tensor *));

#endif
