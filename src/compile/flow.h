/* What the planning of memory needs to know of fused primitives: which scratch values each reads
 * and writes, and what it costs. It is small, so a program keeps it and can be planned again. */
#ifndef KEEL_COMPILE_FLOW_H
#define KEEL_COMPILE_FLOW_H

#include "graph/lowering.h"

enum { NOT_IN_SCRATCH = -1 };

typedef struct flow_node {
    int values[MAX_OPERANDS]; /* by slot; indices into the flow's values, or NOT_IN_SCRATCH */
    int slot_count;
    unsigned written;      /* a bit for each slot, like the next */
    unsigned overwritable; /* inputs whose bytes the first operand may take */
    bool is_light;         /* a cheap map that reads little more than it writes */
    bool is_rider;         /* a device may run it within the node before it */
    int64_t cost;          /* its time, as the bytes that memory could deliver meanwhile */
} flow_node;

/* What becomes of a value between the forward and the backward pass. */
typedef enum keeping {
    KEEP_ALWAYS,  /* it is small, or cannot be made again */
    KEEP_IF_ROOM, /* the planner's choice */
    KEEP_NEVER,   /* a light node remakes it from what is kept anyway */
} keeping;

typedef struct flow_value {
    int64_t bytes;
    int first_writer, last_writer; /* nodes */
    int last_forward_use;          /* a use of a KEEP_NEVER value is one of its sources too */
    bool read_backward;
    bool is_output; /* read after the program ends */
    keeping keeping;
} flow_value;

typedef struct flow {
    flow_node *nodes;   /* one for each primitive */
    flow_value *values; /* by rising first_writer */
    int node_count, value_count;
    int turn;       /* the first node of the backward pass; 0 if there is none */
    int most_steps; /* in any agenda */
} flow;

/* The flow's arrays go into `a`. `numbers` gets the flow's index of each of the lowering's
 * values. */
keel_status flow_build(flow *f, arena *a, const lowering *l, int *numbers);

static inline bool flow_writes(const flow_node *n, int slot) {
    return n->values[slot] != NOT_IN_SCRATCH && (n->written >> slot & 1) != 0;
}

static inline bool flow_reads(const flow_node *n, int slot) {
    return n->values[slot] != NOT_IN_SCRATCH && (n->written >> slot & 1) == 0;
}

#endif
