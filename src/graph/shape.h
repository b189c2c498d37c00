/* Shapes. A dimension of -k stands for k times the batch, and a shape has at most one such, so
 * products and sums of dimensions work on the symbolic form as they do on numbers. */
#ifndef KEEL_GRAPH_SHAPE_H
#define KEEL_GRAPH_SHAPE_H

#include "base/strbuf.h"
#include "keel/graph.h"

/* Kernels index with 32 bits. */
enum { MAX_ELEMENTS = INT32_MAX };

/* The product of axes [first, end); negative if the batch is among them. */
int64_t shape_span(keel_shape shape, int first, int end);
int64_t shape_elements(keel_shape shape);
bool shape_equal(keel_shape a, keel_shape b);
/* The axis that holds the batch, or -1. */
int shape_batch_axis(keel_shape shape);
/* Why no tensor can have this shape, like "is empty"; NULL if one can. */
const char *shape_problem(keel_shape shape);
/* A dimension, a span or a shape, for a batch of `samples`. */
int64_t resolve_count(int64_t count, int64_t samples);
keel_shape resolve_shape(keel_shape shape, int64_t samples);
/* Like "[N,28,28,1]". */
short_text show_shape(keel_shape shape);

size_t type_bytes(keel_type type);
const char *type_name(keel_type type);

#endif
