/* The walk from a graph to its outline. Each op's `outline` rule describes its node with one of
 * the functions here. They keep track of the order that each tensor's axes have in the outline, so
 * a transpose appears only where the order shows. */
#ifndef KEEL_GRAPH_OUTLINER_H
#define KEEL_GRAPH_OUTLINER_H

#include "graph/graph.h"
#include "graph/outline.h"

/* Appends the steps that lead from the graph's `input`, for which `x` stands, to its `output`. In
 * `x` and in the result, an image has its channels first. The graph must outlive the outline. */
outline_value *outline_graph(outline *o, keel_tensor *input, outline_value *x, keel_tensor *output);

/* ---- For the ops' rules ---- */

void outline_as_stored(outliner *w, const node *n);
/* A scalar, for the node that reads it to take as its step's number. */
void outline_as_number(outliner *w, const node *n, float number);
void outline_as_identity(outliner *w, const node *n);
/* A step on the channels, with the node's other inputs as its weights. */
void outline_as_layer(outliner *w, const node *n, outline_step step);
/* A step on each element. The sum of a layer and its own vector becomes that layer's bias. */
void outline_as_map(outliner *w, const node *n, outline_step step);
void outline_as_global_pool(outliner *w, const node *n);
void outline_as_resize(outliner *w, const node *n, keel_interpolation interpolation);
void outline_as_reshape(outliner *w, const node *n);
void outline_as_transpose(outliner *w, const node *n, const int *order);
void outline_as_concat(outliner *w, const node *n, int axis);

#endif
