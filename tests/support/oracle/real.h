/* The oracle's numbers: doubles on a tape, which gives their derivatives by the chain rule.
 *
 * Each also carries a bound on how far an honest binary32 computation of it can stray, found by
 * running error analysis: its operands' errors times their slopes, plus its own rounding. Gradients
 * get a bound in the same way. So no test picks a tolerance, and a copy must be exact. */
#ifndef KEEL_TESTS_ORACLE_REAL_H
#define KEEL_TESTS_ORACLE_REAL_H

#include "base/common.h"

/* The largest relative error of one rounding to binary32. */
#define ROUNDING 0x1p-24

/* A place on the program's one tape. */
typedef uint32_t real;

typedef struct estimate {
    double value, error;
} estimate;

/* As Keel defines it: to 8 bits, ties to even, and to 0 below 2^-56. */
double nearest_bf16(double x);

/* Forgets every real. */
void tape_clear(void);
/* Finds the derivative of `loss` by every real. Once per tape. Gradients that are rounded are
 * rounded as those of `scale` times the loss. */
void tape_differentiate(real loss, double scale);

estimate real_value(real x);
estimate real_gradient(real x);

real real_exact(double value);
/* x itself, where an equally good formula would round a number of its size so many more times. */
real real_blur(real x, double roundings);
/* x rounded to bf16, with a slope of 1; and x itself, with its gradient so rounded. */
real real_bf16(real x);
real real_with_bf16_gradient(real x);
real real_add(real a, real b);
real real_subtract(real a, real b);
real real_multiply(real a, real b);
real real_divide(real a, real b);
real real_sqrt(real x);
real real_exp(real x);
real real_log(real x);

real real_sum(const real *terms, size_t count);
real real_mean(const real *terms, size_t count);
real real_dot(const real *a, const real *b, size_t count);
/* The first NaN, or else the first of the largest (sign 1) or of the smallest (sign -1). */
real real_extreme(const real *items, size_t count, double sign);

/* A function of one variable, at one place. */
typedef struct point {
    double value, slope;
    double roundings;  /* the relative error allowed in the value and the slope */
    double slope_size; /* the magnitudes that cancel in the slope's usual formula, if any do */
} point;

typedef point (*curve)(double x, double parameter);
real real_map(curve f, real x, double parameter);

#endif
