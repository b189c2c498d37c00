/* What ops lower into: values, and the primitives that compute them, for one size of group.
 * Failure is sticky and leaves everything safe to write to, so an op's rule checks nothing. */
#ifndef KEEL_GRAPH_LOWERING_H
#define KEEL_GRAPH_LOWERING_H

#include "graph/primitive.h"

/* The buffers that a program is run with. */
typedef enum area {
    AREA_SCRATCH, /* shared by all programs; the planner gives the offsets */
    AREA_FEED,    /* a group's inputs */
    AREA_TOTALS,  /* the sums that go through the gradient tree */
    AREA_ADDEND,  /* a second set of those, to add to the first */
    AREA_CONTROL, /* the step_control */
    AREA_STATE,   /* one buffer for each tensor of the store */
} area;

typedef struct place {
    area area;
    int64_t offset;
    const char *state; /* its name */
} place;

typedef struct value {
    int64_t bytes;
    place place;
    int64_t sample_bytes; /* if it starts with the batch axis */
    bool kept;            /* read after the program ends */
    bool fits_bf16;       /* keeping it as that would change no element */
} value;

/* Whether a value must be written as it is, whatever reads it. */
static inline bool is_visible(const value *v) {
    return v->kept || v->place.area != AREA_SCRATCH;
}

struct lowering {
    arena *memory;
    int64_t samples;
    uint64_t seed;
    LIST(value) values; /* the first is a stand-in, for after a failure */
    LIST(primitive *) primitives;
    int *value_ids; /* by tensor id; 0 until lowered */
    origin origin;  /* of the node being lowered */
    primitive stand_in;
    keel_status status;
    keel_error *error;
};

/* Set `memory`, `samples`, `seed` and `error` first. */
keel_status lowering_start(lowering *l, const keel_graph *g);
keel_status lower_node(lowering *l, const node *n);
void lowering_reject(lowering *l, keel_status status, const char *format, ...) PRINTF_LIKE(3, 4);

keel_shape lowered_shape(const lowering *l, const keel_tensor *x);
/* The product of axes [first, end) of a tensor. */
int lowered_span(const lowering *l, const keel_tensor *x, int first, int end);
int lowered_count(const lowering *l, const keel_tensor *x);

int value_of(const lowering *l, const keel_tensor *x);
/* Gives a tensor a new value at a place. Scratch is (place){0}. */
int define_value(lowering *l, const keel_tensor *x, place at);
void share_value(lowering *l, const keel_tensor *x, int existing);
int temporary_value(lowering *l, int64_t floats);
int control_value(lowering *l);

/* Appends a primitive with these values in its slots; the caller fills in its arguments. */
primitive *emit(lowering *l, kernel_id kernel, const int *values, int count);
/* A map over the shape of `x` that will write all of `output`; the caller adds its terms, and
 * hands the last to finish_map(). */
primitive *emit_map(lowering *l, const keel_tensor *x, int output);
int load_tensor(const lowering *l, primitive *p, const keel_tensor *x);
void finish_map(primitive *p, int result);
/* Returns where a kernel should write `chains` partial results, so that they end up in `output`.
 * Once that kernel is emitted, call emit_merge() with the same arguments. */
int chain_value(lowering *l, merge_arguments merge, int output);
void emit_merge(lowering *l, merge_arguments merge, int chains, int output);

#endif
