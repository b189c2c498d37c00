/* Arithmetic on values, element by element, on the host or the device as they call for. An op that
 * is composed of these serves a schedule's scalars and a network's images alike. */
#ifndef KEEL_FLUID_FORMULA_H
#define KEEL_FLUID_FORMULA_H

#include "fluid/values.h"

typedef enum formula {
    FN_ADD,
    FN_SUBTRACT,
    FN_MULTIPLY,
    FN_DIVIDE,
    FN_MAXIMUM,
    FN_MINIMUM,
    FN_POWER,
    FN_IF_LESS, /* a, b, yes, no; it passes no gradient */
    FN_IF_EQUAL,
    FN_EXP,
    FN_LOG,
    FN_SQRT,
    FN_TRUNCATE,
    FN_COS,
} formula;

/* Shapes broadcast as in NumPy. The result has the type of its operands, not counting those from
 * number_value(). */
fluid_value *compute(builder *b, formula f, fluid_value *const *x, size_t count);
/* COMPUTE(b, FN_ADD, x, y) */
#define COMPUTE(b, f, ...)                                                                         \
    compute(b, f, (fluid_value *[]){__VA_ARGS__},                                                  \
            sizeof((fluid_value *[]){__VA_ARGS__}) / sizeof(fluid_value *))

/* With a number as the second operand. */
fluid_value *compute_with(builder *b, formula f, fluid_value *x, double number);
fluid_value *clamped(builder *b, fluid_value *x, double least, double most);
/* -1, 0 or 1. */
fluid_value *sign_of(builder *b, fluid_value *x);
fluid_value *magnitude_of(builder *b, fluid_value *x);
fluid_value *floor_of(builder *b, fluid_value *x);
/* log(1 + exp(x)), without overflow. */
fluid_value *softplus_of(builder *b, fluid_value *x);
fluid_value *cast_to(builder *b, fluid_value *x, keel_dtype dtype);

#endif
