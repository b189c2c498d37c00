/* A twin is a tensor of a Keel graph together with the oracle's opinion of its elements. Each op
 * has one function that calls Keel's builder and then works out the same thing from the maths. */
#ifndef KEEL_TESTS_ORACLE_TWIN_H
#define KEEL_TESTS_ORACLE_TWIN_H

#include "base/arena.h"
#include "keel/graph.h"
#include "support/dice.h"
#include "support/oracle/real.h"

enum { CASE_OPERANDS = 4, MAX_VARIABLES = 24 };

typedef struct twin {
    keel_tensor *tensor; /* NULL if the builder refused; the rest then means nothing */
    keel_shape shape;    /* with the number of samples filled in */
    size_t count;
    real *at;
    const real *logits; /* if this is a softmax */
} twin;

typedef enum variable_kind {
    VARIABLE_PARAMETER,
    VARIABLE_STATISTIC,
    VARIABLE_INPUT,
    VARIABLE_CONSTANT,
} variable_kind;

/* Numbers that the test chooses and gives to both sides. */
typedef struct variable {
    const char *name;
    variable_kind kind;
    keel_type type;
    double *values; /* in file layout; kept from pass to pass */
    twin leaves;
    real *after_step; /* of a statistic */
} variable;

/* The oracle goes over a case several times, and each pass builds the graph and the tape anew. */
typedef struct twin_graph {
    arena lasting, passing;
    dice dice;
    int64_t samples;
    variable variables[MAX_VARIABLES];
    size_t variable_count;

    keel_graph *g;
    bool training;
    bool bf16; /* of training */
    twin operands[CASE_OPERANDS];
    size_t operand_count;
    const char *layer; /* the name for the op that is being built */
} twin_graph;

void twin_graph_begin_pass(twin_graph *t, bool training);
void twin_graph_free(twin_graph *t);

/* "7x33", "Nx5" with the batch, or "scalar". */
keel_shape parse_shape(const char *text);
keel_shape with_samples(keel_shape shape, int64_t samples);

/* An operand from its description: a shape, then a range of random values, or the values
 * themselves, which repeat as needed. One with a batch axis is an input; any other is a parameter,
 * whose gradient gets checked. Examples: "3x4", "Nx4 u8", "9 positive", "Nx3 = 1 nan -inf",
 * "N labels = 2 0", "constant = 2.5". The ranges are listed in twin.c. */
twin twin_operand(twin_graph *t, const char *name, const char *description);
/* The state LAYER.SUFFIX, which a layer's builder has made. */
variable *twin_state(twin_graph *t, const char *suffix, variable_kind kind, keel_shape shape,
                     const char *range);

/* A result, with room for the oracle to fill. */
twin twin_result(twin_graph *t, keel_tensor *tensor, keel_shape shape);
real *new_reals(twin_graph *t, size_t count);
/* The same elements, with axis i of the result taken from axis order[i]. */
twin permuted(twin_graph *t, twin x, const int *order);

/* One op and its settings. It takes the result of the op before it, or the case's first operand.
 * An op that needs more takes the case's other operands. */
typedef struct op_step op_step;
typedef twin twin_op(twin_graph *t, const op_step *s, twin x);

struct op_step {
    twin_op *op;
    bool with_first; /* the second operand is the case's first one, as in a residual block */
    bool twice;      /* the second operand is the same as the first */
    float factor;    /* a slope, or an alpha */
    int units, groups;
    bool no_bias;
    keel_window window;
    keel_norm_options norm;
    const char *shape;
    const char *axes; /* like "0 -1" */
    int axis;
    keel_reduction kind;
    int range[2]; /* first and end, of a slice */
    keel_interpolation interpolation;
};

/* DO(dense, .units = 17) */
#define DO(...)                                                                                    \
    { .op = twin_##__VA_ARGS__ }

twin second_operand(const twin_graph *t, const op_step *s, twin first);

twin_op twin_relu, twin_relu6, twin_leaky_relu, twin_elu, twin_sigmoid, twin_tanh, twin_exp,
    twin_log, twin_sqrt, twin_add, twin_subtract, twin_multiply, twin_divide, twin_maximum,
    twin_minimum, twin_squared_error;
twin_op twin_dense, twin_conv, twin_batch_norm, twin_max_pool, twin_average_pool, twin_global_pool;
twin_op twin_conv_transpose, twin_resize, twin_slice, twin_keep_largest;
twin_op twin_reshape, twin_flatten, twin_transpose, twin_concat, twin_reduce, twin_softmax,
    twin_cross_entropy, twin_is_correct;

#endif
