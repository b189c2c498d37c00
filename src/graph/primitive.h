/* A launch whose operands have no addresses yet, and the building of its expression. */
#ifndef KEEL_GRAPH_PRIMITIVE_H
#define KEEL_GRAPH_PRIMITIVE_H

#include "device/launch.h"
#include "graph/graph.h"

typedef struct primitive {
    kernel_id kernel;
    kernel_arguments arguments;
    origin origin;
    int values[MAX_OPERANDS]; /* by slot; indices into the lowering's values */
    int slot_count;
} primitive;

/* A map's or a reduction's body, or a contraction's epilogue; else NULL. */
expression *expression_of(primitive *p);

/* These return a term, or NO_ROOM, which they also pass on. A term that exists is used again. */
enum { NO_ROOM = -1 };
int add_term(expression *e, term t);
/* Gives `value` a slot, whatever the view's own. */
int add_load(primitive *p, view v, int value);

int opcode_arity(opcode code);
/* Whether each term costs only a cycle or two. */
bool has_cheap_terms(const expression *e);

/* Sets the space from a shape with no batch axis left. */
void set_space(expression *e, keel_shape shape);
/* A dense tensor of that shape, aligned with the last axes of a space, and broadcast. */
view dense_view(keel_type type, keel_shape shape);
/* The view that visits every point of the space once, in order. */
view whole_view(const expression *e);
bool same_elements(const view *a, const view *b);
/* Whether a map writes its whole output, in order. */
bool writes_densely(const primitive *map);
int64_t space_points(const expression *e);

#endif
