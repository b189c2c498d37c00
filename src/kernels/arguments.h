/* What each kernel is told. Arguments are fixed when a program is built; whatever changes from
 * step to step is in a step_control on the device. Tensors are dense, and images are NHWC. */
#ifndef KEEL_KERNELS_ARGUMENTS_H
#define KEEL_KERNELS_ARGUMENTS_H

#include "kernels/chains.h"
#include "kernels/dialect.h"
#include "kernels/precision.h"

enum { MAX_OPERANDS = 12 };

/* A kernel's tensors, by slot. The one that it writes comes first. */
typedef struct operands {
    GLOBAL float *at[MAX_OPERANDS];
} operands;

/* A place in a kernel's grid of lines, columns and channels. A lane kernel does `lanes` channels
 * from there; an item kernel does one. */
typedef struct work_item {
    int line, column, channel, lanes;
} work_item;

typedef struct step_control {
    uint32_t step_low, step_high; /* updates done so far */
    uint32_t first_sample;        /* of this group, in the whole batch */
    float rate;
    float corrected_rate; /* with the Adam family's bias correction */
    uint32_t bad_totals;  /* raised by the guard; stops the update */
    uint32_t bad_update;  /* raised by the update itself */
} step_control;

/* ---- Expressions: what a map computes, a reduction sums, or a contraction does last ---- */

enum { SPACE_RANK = 6, ROW_AXIS = 4, COLUMN_AXIS = 5, MAX_LOADS = 9, MAX_TERMS = 24 };

/* X(opcode, arguments, whether it costs only a cycle or two) */
#define ARITHMETIC_OPCODES(X)                                                                      \
    X(OP_ADD, 2, true)                                                                             \
    X(OP_SUBTRACT, 2, true)                                                                        \
    X(OP_MULTIPLY, 2, true)                                                                        \
    X(OP_FMA, 3, true)                                                                             \
    X(OP_NEGATE, 1, true)                                                                          \
    X(OP_MAXIMUM, 2, true)                                                                         \
    X(OP_MINIMUM, 2, true)                                                                         \
    X(OP_IF_LESS, 4, true)                                                                         \
    X(OP_IF_EQUAL, 4, true)                                                                        \
    X(OP_RELU, 1, true)                                                                            \
    X(OP_RELU6, 1, true)                                                                           \
    X(OP_LEAKY_RELU, 2, true)                                                                      \
    X(OP_ROUND, 1, true)                                                                           \
    X(OP_DIVIDE, 2, false)                                                                         \
    X(OP_SQRT, 1, false)                                                                           \
    X(OP_EXP, 1, false)                                                                            \
    X(OP_LOG, 1, false)                                                                            \
    X(OP_SIGMOID, 1, false)                                                                        \
    X(OP_TANH, 1, false)                                                                           \
    X(OP_ELU, 2, false)

#define OPCODE_NAME(name, arity, cheap) name,
typedef enum opcode { OP_LOAD, OP_CONSTANT, ARITHMETIC_OPCODES(OPCODE_NAME) } opcode;
#undef OPCODE_NAME

typedef enum view_kind {
    VIEW_F32,
    VIEW_BF16, /* see kernels/storage.h */
    VIEW_I32,
    VIEW_U8,
    VIEW_POSITION, /* reads no memory: the element's index is its value */
} view_kind;

/* At point p of a space, element start + sum(p[i] * stride[i]) of an operand. A space has its
 * unused axes first, and an axis of size 1 has stride 0. */
typedef struct view {
    view_kind kind;
    int slot;
    int start, stride[SPACE_RANK];
} view;

typedef struct term {
    opcode code;
    int argument[4]; /* earlier terms; for OP_LOAD, a view */
    float constant;
} term;

/* Straight-line code, run at each point of a space. */
typedef struct expression {
    int dim[SPACE_RANK];
    int load_count, term_count, result_count;
    view loads[MAX_LOADS];
    term terms[MAX_TERMS];
    int results[2]; /* terms; only a sum has two */
} expression;

/* ---- Kernels ---- */

typedef struct map_arguments {
    expression body;
    view output;
} map_arguments;

typedef enum reduce_kind {
    REDUCE_SUM,
    REDUCE_MAX,
    REDUCE_MOMENTS, /* two outputs: the mean, and the sum of squared distances from it */
} reduce_kind;

/* The space is [outer, length, inner], or [outer, length] when `contiguous`. The output is
 * [chains, outputs, outer, inner]; a merge follows if there are several chains. */
typedef struct reduce_arguments {
    expression body;
    reduce_kind kind;
    bool contiguous;
    int outer, length, inner;
} reduce_arguments;

/* [chains, width] in slot 1 to [width]; for moments, [chains, 2, width] to [2, width]. */
typedef struct merge_arguments {
    reduce_kind kind;
    int chains, width;
    int length; /* the terms in all chains together, which moments need */
} merge_arguments;

/* Output position o reads input position o * stride - padding + tap * dilation. */
typedef struct window_axis {
    int input, output, taps, stride, dilation, padding;
} window_axis;

typedef struct window_geometry {
    int samples;
    window_axis y, x;
} window_geometry;

/* A norm and its activation, applied to the image in slot 1 as it is read, so that the result is
 * never stored: fma(x, scale, shift) for each channel, clamped. Padding stays 0. */
typedef struct prologue {
    int present; /* OpenCL passes no bool to a kernel */
    float low, high;
} prologue;

enum { PROLOGUE_SCALE = 3, PROLOGUE_SHIFT, PROLOGUE_END };

/* With images x and y, and a filter w of [taps y, taps x, inputs / groups, outputs]: */
typedef enum direction {
    FORWARD,         /* y from x and w */
    DATA_GRADIENT,   /* dx from dy and w */
    FILTER_GRADIENT, /* a dw for each chain, from x and dy */
} direction;

/* A convolution in one direction. A matrix product is the case of 1x1 images. */
typedef struct contract_arguments {
    /* If it has terms, it is run on the [pixels, channels] of the output, and slot 0 is the sum. */
    expression epilogue;
    direction direction;
    window_geometry window;
    int groups, inputs, outputs;
    prologue prologue; /* on x */
    precision_kind precision;
    view_kind kinds[3]; /* of the first slots; only an image, and only in bf16, may be VIEW_BF16 */
    /* In x and y, each group's channels are an image of their own. It then has no epilogue. */
    int planar;
} contract_arguments;

typedef struct image_layout {
    int pixel_pitch, group_gap;
} image_layout;

/* Slot 1 is the source. Slot 2 of a maximum holds the number of each output's winning tap. */
typedef struct pool_arguments {
    window_geometry window;
    int channels;
    int keeps_winners;
    prologue prologue;  /* of a maximum */
    view_kind kinds[3]; /* by slot; a maximum's source and winners may be VIEW_BF16 */
} pool_arguments;

/* Output o lies at (o * step + start) / unit among the inputs, or at the nearer end. It blends the
 * two around it, or `snaps` to the lower. */
typedef struct resize_axis {
    int input, output, step, start, unit, snaps;
} resize_axis;

typedef struct resize_arguments {
    int samples, channels;
    resize_axis y, x;
} resize_arguments;

#define WINOGRAD_STAGES(X)                                                                         \
    X(WINOGRAD_IMAGE)                                                                              \
    X(WINOGRAD_FILTER)                                                                             \
    X(WINOGRAD_RESULT)                                                                             \
    X(WINOGRAD_IMAGE_GRADIENT)                                                                     \
    X(WINOGRAD_FILTER_GRADIENT)                                                                    \
    X(WINOGRAD_RESULT_GRADIENT)
#define STAGE_NAME(name) name,
typedef enum winograd_stage { WINOGRAD_STAGES(STAGE_NAME) } winograd_stage;
#undef STAGE_NAME

enum { OUTPUT_SIDE = 4, POINT_SIDE = 6, POINTS = 36, WINOGRAD_CHANNELS = 16 };

/* Between an image and its [POINTS, tiles, channels], or a filter and its [inputs, POINTS,
 * channels]. A filter counts as a sample of 3x3 for each
 * of its inputs. The channels are a multiple of WINOGRAD_CHANNELS. */
typedef struct winograd_arguments {
    winograd_stage stage;
    int samples, height, width, channels;
    prologue prologue; /* of WINOGRAD_IMAGE */
} winograd_arguments;

/* [picks, width] from a table of [rows, width]; for the gradient, the reverse. */
typedef struct gather_arguments {
    int rows, width, picks;
} gather_arguments;

/* Writes [rows, length] of 1 for the largest of each row in slot 1, and 0 for the others. Slot 2
 * says how many for each row, rounded down. Ties go to the lowest index. */
typedef struct select_arguments {
    int rows, length;
} select_arguments;

/* Writes [samples, elements] of 0 or `kept`. Slot 1 is the step_control. */
typedef struct dropout_arguments {
    int samples, elements;
    uint32_t key[2];
    uint32_t threshold; /* draws below it drop */
    float kept;
} dropout_arguments;

/* Checks slot 1, and raises bad_totals in the step_control in slot 0. */
typedef struct guard_arguments {
    int count;
} guard_arguments;

typedef enum update_rule {
    RULE_SGD,
    RULE_MOMENTUM,
    RULE_NESTEROV,
    RULE_ADAM,
    RULE_ADAMAX,
    RULE_RMSPROP,
    RULE_CENTERED_RMSPROP,
    RULE_ADAGRAD,
    RULE_AVERAGE, /* a running statistic: the "gradient" is this step's value */
} update_rule;

enum {
    UPDATE_WEIGHT,
    UPDATE_CONTROL,
    UPDATE_GRADIENT, /* a sum, still to be divided */
    UPDATE_DIVISOR,  /* one number, above zero */
    UPDATE_SCALE,    /* one number, from clipping by norm */
    UPDATE_PACE,     /* one number, which multiplies the corrected rate */
    UPDATE_SLOTS,    /* up to three */
};

typedef struct update_arguments {
    update_rule rule;
    int count, slot_count;
    float rate_factor;
    float clip;                                /* may be infinite */
    float decay;                               /* joins the gradient */
    float shrink;                              /* the decay that does not */
    float beta1, beta2, rest1, rest2, epsilon; /* rest = 1 - beta, rounded once */
} update_arguments;

INLINE int element_bytes(view_kind kind) {
    return kind == VIEW_U8 ? 1 : kind == VIEW_BF16 ? 2 : 4;
}

/* Whether a load of an epilogue is of the contraction's sum, which is f32 whatever its kind says.
 */
INLINE bool is_own_sum(const view *v) {
    return v->slot == 0 && v->kind != VIEW_POSITION;
}

INLINE int reduce_chain_length(const reduce_arguments *a) {
    return a->contiguous ? CONTIGUOUS_CHAIN : STRIDED_CHAIN;
}

INLINE int reduce_chain_count(const reduce_arguments *a) {
    return pieces_of(a->length, reduce_chain_length(a));
}

INLINE int reduce_output_count(const reduce_arguments *a) {
    return a->kind == REDUCE_MOMENTS ? 2 : a->body.result_count;
}

INLINE int input_pixels(const window_geometry *w) {
    return w->samples * w->y.input * w->x.input;
}

INLINE int output_pixels(const window_geometry *w) {
    return w->samples * w->y.output * w->x.output;
}

/* The filter is a matrix of this many rows and `outputs` columns. */
INLINE int filter_rows(const contract_arguments *a) {
    return a->window.y.taps * a->window.x.taps * (a->inputs / a->groups);
}

INLINE bool is_depthwise(const contract_arguments *a) {
    return a->groups > 1 && a->inputs == a->groups && a->outputs == a->groups;
}

/* Whether its chains take their terms in pairs: see kernels/chains.h. */
INLINE bool has_pairs(const contract_arguments *a) {
    return a->precision == PRECISION_BF16 && !is_depthwise(a);
}

/* The terms, or a filter gradient's rows, for so many channels of one tap. */
INLINE int terms_at_tap(const contract_arguments *a, int channels) {
    return has_pairs(a) && a->direction != FILTER_GRADIENT ? whole_pairs(channels) : channels;
}

INLINE int filter_chain_count(const contract_arguments *a) {
    return pieces_of(output_pixels(&a->window), FILTER_CHAIN);
}

/* Of x or of y, by its channels. Planes are only for windows that keep the number of pixels. */
INLINE image_layout layout_of(const contract_arguments *a, int channels) {
    int in_group = channels / a->groups;
    image_layout layout = {a->planar ? in_group : channels,
                           a->planar ? (input_pixels(&a->window) - 1) * in_group : 0};
    return layout;
}

/* `channel` counts through all groups. */
INLINE int image_index(image_layout layout, int pixel, int group, int channel) {
    return pixel * layout.pixel_pitch + group * layout.group_gap + channel;
}

INLINE int tiles_along(int pixels) {
    return pieces_of(pixels, OUTPUT_SIDE);
}

INLINE bool transforms_filter(winograd_stage s) {
    return s == WINOGRAD_FILTER || s == WINOGRAD_FILTER_GRADIENT;
}

INLINE bool makes_points(winograd_stage s) {
    return s == WINOGRAD_IMAGE || s == WINOGRAD_FILTER || s == WINOGRAD_RESULT_GRADIENT;
}

#endif
