/* A network for inference as other frameworks hold one: a list of whole layers, on images that are
 * [N, C, H, W]. Each format that Keel exports writes these steps, and knows nothing of graphs.
 *
 * As in a graph, a builder returns NULL once anything has failed, so one check will do. */
#ifndef KEEL_GRAPH_OUTLINE_H
#define KEEL_GRAPH_OUTLINE_H

#include "base/arena.h"
#include "base/error.h"
#include "graph/state.h"

typedef enum step_kind {
    STEP_NONE,
    /* These take x, a weight in PyTorch's layout, and perhaps a bias. */
    STEP_DENSE,
    STEP_CONV,
    STEP_CONV_TRANSPOSE,
    STEP_BATCH_NORM, /* takes x, the scale, the shift, the mean and the variance */
    STEP_MAX_POOL,
    STEP_AVERAGE_POOL, /* leaves the padding out */
    STEP_GLOBAL_POOL,  /* to [N, C, 1, 1] */
    STEP_BILINEAR,     /* resizes to the result's shape, like the next */
    STEP_NEAREST,
    STEP_RELU,
    STEP_CAPPED_RELU,
    STEP_LEAKY_RELU,
    STEP_ELU,
    STEP_SIGMOID,
    STEP_TANH,
    STEP_EXP,
    STEP_SOFTMAX,
    /* The second input's shape broadcasts to the first's, as in NumPy. */
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_DIVIDE,
    STEP_RESHAPE, /* keeps the first axis */
    STEP_TRANSPOSE,
    STEP_SLICE,
    STEP_CONCAT,
} step_kind;

enum { STEP_KINDS = STEP_CONCAT + 1 };

/* Always f32. */
typedef struct outline_value {
    const char *name;        /* unique */
    keel_shape shape;        /* starts with KEEL_BATCH, unless it is stored */
    const float *data;       /* if it is stored */
    const state_spec *state; /* if that data is to come from a store or a file */
    const char *meaning;     /* of an input or an output, for people */
} outline_value;

typedef LIST(outline_value *) outline_values;

typedef struct outline_step {
    step_kind kind;
    outline_values in;
    outline_value *out;
    keel_window window;
    int groups;
    int axis;                 /* of a softmax, a slice or a concat */
    int64_t start;            /* of a slice */
    int order[KEEL_MAX_RANK]; /* axis i of a transpose is axis order[i] of its input */
    float number;             /* a norm's epsilon; an activation's cap, slope or alpha */
} outline_step;

/* Start from {0}, and free `memory`. */
typedef struct outline {
    outline_value *input;
    outline_values stored, outputs;
    LIST(outline_step) steps;
    const char *scope; /* starts the names of new values */
    arena memory;
    keel_error error;
} outline;

keel_status outline_check(const outline *o, keel_error *error);
/* Fails the outline, unless it has failed already. */
outline_value *outline_reject(outline *o, const char *format, ...) PRINTF_LIKE(2, 3);

/* The names of the input and the outputs hold no dot, which sets them apart from all others. */
outline_value *outline_input(outline *o, const char *name, keel_shape shape, const char *meaning);
/* `x` must be the result of a step. */
void outline_output(outline *o, outline_value *x, const char *name, const char *meaning);
/* `data` is not copied. */
outline_value *outline_constant(outline *o, const char *name, keel_shape shape, const float *data);
outline_value *outline_number(outline *o, const char *name, float number);
outline_value *outline_state(outline *o, const state_spec *state);

/* Appends `step` with these inputs, and gives its result, which has that shape. */
outline_value *outline_add(outline *o, outline_step step, outline_value *const *inputs,
                           size_t count, keel_shape shape);
/* For a step on one input, or two, whose result has the shape of the first. */
outline_value *outline_apply(outline *o, outline_step step, outline_value *x);
outline_value *outline_combine(outline *o, step_kind kind, outline_value *a, outline_value *b);

/* These three give `x` itself where they would change nothing. */
outline_value *outline_reshape(outline *o, outline_value *x, keel_shape shape);
outline_value *outline_transpose(outline *o, outline_value *x, const int *order);
outline_value *outline_concat(outline *o, outline_value *const *parts, size_t count, int axis);
/* Positions [first, end) of an axis. */
outline_value *outline_slice(outline *o, outline_value *x, int axis, int64_t first, int64_t end);
/* As keel_resize() does, also where other frameworks would not. */
outline_value *outline_resize(outline *o, outline_value *x, int64_t height, int64_t width,
                              keel_interpolation interpolation);

#endif
