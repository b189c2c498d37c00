/* What the ops of a Fluid program are built with.
 *
 * A run has three stages. The host works out what depends only on scalars, shapes and ragged
 * feeds; the device runs the graph, a group at a time; and the host works out the rest, over the
 * whole batch. An op's rule turns the values that it reads into those that it writes, by adding
 * nodes to the graph, or steps for the host, or both.
 *
 * As in a graph, the first failure sticks, and every function here accepts NULL for a value or a
 * tensor and then gives NULL. So a rule checks only before it looks inside one. */
#ifndef KEEL_FLUID_BUILDER_H
#define KEEL_FLUID_BUILDER_H

#include "fluid/array.h"
#include "graph/graph.h"

typedef struct builder builder;

typedef enum stage {
    STAGE_CONSTANT, /* known while building */
    STAGE_BEFORE,   /* a feed, a variable of the scope, or what the host makes of those */
    STAGE_DEVICE,
    STAGE_AFTER, /* what the host makes of the device's results */
} stage;

/* As a first dimension: a number of rows that is known only in a run. */
enum { ANY_ROWS = KEEL_REST };
/* As an element of a constant that holds a shape: the samples, which a graph leaves open. */
enum { BATCH_SIZE = INT32_MIN };

/* Axis i of a tensor is axis `axis[i]` of the value that it holds. */
typedef struct axis_order {
    int axis[KEEL_MAX_RANK];
} axis_order;

/* What a variable holds between two writes. */
typedef struct fluid_value {
    const char *name;
    stage stage;
    keel_dtype dtype;
    /* In Paddle's order. A dimension of -k is k times the samples, as in a graph; but where the
     * feed is one group the batch may be a plain number, so never rely on KEEL_BATCH. */
    keel_shape shape;
    bool ragged;         /* it has offsets, and ANY_ROWS */
    bool is_count;       /* int32, over the whole batch, so places share it */
    keel_array constant; /* at STAGE_CONSTANT */

    /* The rest is for values.h. */
    size_t id;
    bool is_stored;             /* it is read from the scope */
    bool is_bulk;               /* a dense feed or a parameter, so work on it is the device's */
    keel_tensor *tensor;        /* f32; NULL until the device needs it */
    axis_order order;           /* of that */
    keel_tensor *logarithm;     /* of a softmax, worked out from its logits; in the same order */
    struct fluid_value *source; /* a value on the host that has the same elements */
} fluid_value;

typedef struct fluid_op {
    const char *type;
    void (*build)(builder *b);
    int variant; /* tells apart the types that share a rule */
} fluid_op;

/* A family of ops ends in {0}. */
extern const fluid_op detection_ops[];

/* ---- The op that is being built ---- */

keel_graph *graph_of(builder *b);
/* Lasts as long as the steps that are built. */
arena *memory_of(builder *b);
int variant_of(const builder *b);
bool has_failed(const builder *b);
/* Fails the build, with the op's type and origin before the message. Gives NULL. */
void *reject(builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

size_t input_count(const builder *b, const char *slot);
size_t output_count(const builder *b, const char *slot);
fluid_value *input_at(builder *b, const char *slot, size_t index);
/* The first fails if the slot is empty, and the second gives NULL. */
fluid_value *input(builder *b, const char *slot);
fluid_value *optional_input(builder *b, const char *slot);
/* A variable of the scope that the step's update changes. Later ops can only update it again. */
fluid_value *updated_input(builder *b, const char *slot);
/* Does nothing if the op has no variable in that slot. */
void output(builder *b, const char *slot, fluid_value *value);
void output_at(builder *b, const char *slot, size_t index, fluid_value *value);
/* NULL if the slot is empty. */
const char *output_name(const builder *b, const char *slot);
bool output_is_persistable(const builder *b, const char *slot);

typedef struct numbers {
    const double *items;
    size_t count;
} numbers;

/* An attribute that the op has and its rule never asks for is refused, unless it is zero, empty,
 * or known to change no result. Booleans are numbers. */
double number_attribute(builder *b, const char *name, double otherwise);
int int_attribute(builder *b, const char *name, int otherwise);
bool flag_attribute(builder *b, const char *name, bool otherwise);
const char *text_attribute(builder *b, const char *name, const char *otherwise);
/* Empty if the op has none. */
numbers list_attribute(builder *b, const char *name);
/* Paddle's number for a type of element. Fails for one that is no keel_dtype. */
keel_dtype dtype_attribute(builder *b, const char *name, keel_dtype otherwise);

/* ---- The device ---- */

/* The value as an f32 tensor in Paddle's order, whatever its type. One of the host's is sent with
 * each group: the group's part if its shape has the batch, else all of it. */
keel_tensor *tensor_of(builder *b, fluid_value *value);
/* A tensor in Paddle's order, as a float32 value. */
fluid_value *value_of_tensor(builder *b, keel_tensor *x);

/* ---- The host ---- */

typedef struct host_call {
    const void *settings;
    /* Of the types that their values have, with the batch resolved. One that was NULL has no data,
     * and so has a persistable variable of no declared shape that the scope lacks. */
    const keel_array *in;
    size_t in_count;
    /* Allocated and zeroed, unless they have ANY_ROWS: set those, then array_allocate(). */
    keel_array *out;
    arena *memory;               /* lasts for this run */
    uint64_t seed, earlier_runs; /* of the scope */
} host_call;

typedef struct host_step {
    keel_status (*run)(host_call *call, keel_error *error);
    const void *settings; /* copied */
    size_t settings_bytes;
    fluid_value *const *in; /* may hold NULLs */
    size_t in_count;
    fluid_value *const *out; /* from host_value() */
    size_t out_count;
    bool each_run;   /* even if its inputs are constant */
    bool only_moves; /* it copies elements, so it may be given BATCH_SIZE */
} host_step;

fluid_value *host_value(builder *b, keel_dtype dtype, keel_shape shape);
/* Of ANY_ROWS rows, with offsets. */
fluid_value *ragged_value(builder *b, keel_dtype dtype, int64_t columns);
/* The inputs decide when it runs: at once if all are constant, before the device if none comes
 * from there, else after it.  */
void add_host_step(builder *b, host_step step);

#endif
