#include "support/oracle/real.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/testing.h"

/* How a real depends on one of its operands. */
typedef struct dependence {
    real operand;
    float slope_error;
    double slope;
} dependence;

typedef struct total {
    double sum, magnitudes;
    size_t terms;
} total;

typedef struct entry {
    estimate value;
    total gradient;
    double gradient_error;
    bool rounds_gradient;
    size_t dependences_end; /* they start where the previous entry's end */
} entry;

static struct {
    entry *entries;
    dependence *dependences;
    size_t count, capacity, dependence_count, dependence_capacity;
    double inherited_error; /* of the real that is being made */
} tape;

void tape_clear(void) {
    tape.count = tape.dependence_count = 0;
}

static void *with_room(void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = 2 * count + 1024;
    void *moved = realloc(items, *capacity * size);
    if (!moved) FAIL_TEST("no memory for the oracle's tape");
    return moved;
}

/* A real is made by naming each of its operands, then finishing it. */
static void depend(real operand, double slope, double slope_error) {
    tape.dependences = with_room(tape.dependences, tape.dependence_count, &tape.dependence_capacity,
                                 sizeof(dependence));
    tape.dependences[tape.dependence_count++] = (dependence){operand, (float)slope_error, slope};
    double error = real_value(operand).error;
    if (error > 0) tape.inherited_error += error * (fabs(slope) + slope_error);
}

static real finish(double value, double own_error) {
    tape.entries = with_room(tape.entries, tape.count, &tape.capacity, sizeof(entry));
    tape.entries[tape.count] = (entry){.value = {value, own_error + tape.inherited_error},
                                       .dependences_end = tape.dependence_count};
    tape.inherited_error = 0;
    return (real)tape.count++;
}

static real finish_rounded(double value) {
    return finish(value, ROUNDING * fabs(value));
}

static void add_term(total *t, double term) {
    t->sum += term;
    t->magnitudes += fabs(term);
    t->terms++;
}

/* The worst case, n roundings of the sum of magnitudes, would hide a dropped term. But roundings
 * add like a random walk, so the error's deviation is about a third of a rounding of the magnitudes
 * when the terms cancel, and of sqrt(n) roundings of the sum when they do not. This allows six
 * deviations or more, and for four terms or fewer it is the worst case. */
static double summation_error(const total *t) {
    double n = (double)t->terms;
    if (n <= 4) return ROUNDING * fmax(n - 1, 0) * t->magnitudes;
    return ROUNDING * (3 * t->magnitudes + 2 * sqrt(n) * fabs(t->sum));
}

estimate real_value(real x) {
    return tape.entries[x].value;
}

estimate real_gradient(real x) {
    const entry *e = &tape.entries[x];
    return (estimate){e->gradient.sum, e->gradient_error + summation_error(&e->gradient)};
}

double nearest_bf16(double x) {
    if (fabs(x) < 0x1p-56) return 0;
    if (!isfinite(x)) return x;
    double unit = ldexp(1, ilogb(x) - 7), nearest = nearbyint(x / unit) * unit;
    return fabs(nearest) > FLT_MAX ? copysign(INFINITY, x) : nearest;
}

/* Exact, unless the error reaches across a tie. */
static estimate in_bf16(estimate x, double scale) {
    double value = nearest_bf16(x.value * scale);
    double low = nearest_bf16((x.value - x.error) * scale),
           high = nearest_bf16((x.value + x.error) * scale);
    return (estimate){value / scale, fmax(high - value, value - low) / scale};
}

static void pass_back(estimate gradient, const dependence *d) {
    entry *operand = &tape.entries[d->operand];
    double term = gradient.value * d->slope, steepness = fabs(d->slope);
    add_term(&operand->gradient, term);
    operand->gradient_error += gradient.error * (steepness + d->slope_error) +
                               fabs(gradient.value) * d->slope_error +
                               (steepness == 1 ? 0 : ROUNDING * fabs(term));
}

void tape_differentiate(real loss, double scale) {
    add_term(&tape.entries[loss].gradient, 1);
    for (real x = loss; x > 0; x--) {
        if (tape.entries[x].gradient.terms == 0) continue;
        estimate gradient = real_gradient(x);
        if (tape.entries[x].rounds_gradient) {
            gradient = in_bf16(gradient, scale);
            gradient.error += ROUNDING * fabs(gradient.value); /* for taking the scale out */
        }
        size_t end = tape.entries[x].dependences_end;
        for (size_t i = tape.entries[x - 1].dependences_end; i < end; i++)
            pass_back(gradient, &tape.dependences[i]);
    }
}

real real_exact(double value) {
    return finish(value, 0);
}

real real_blur(real x, double roundings) {
    double value = real_value(x).value;
    depend(x, 1, 0);
    return finish(value, roundings * ROUNDING * fabs(value));
}

real real_bf16(real x) {
    estimate rounded = in_bf16(real_value(x), 1);
    depend(x, 1, 0);
    tape.inherited_error = 0;
    return finish(rounded.value, rounded.error);
}

real real_with_bf16_gradient(real x) {
    real same = real_blur(x, 0);
    tape.entries[same].rounds_gradient = true;
    return same;
}

real real_add(real a, real b) {
    depend(a, 1, 0);
    depend(b, 1, 0);
    return finish_rounded(real_value(a).value + real_value(b).value);
}

real real_subtract(real a, real b) {
    depend(a, 1, 0);
    depend(b, -1, 0);
    return finish_rounded(real_value(a).value - real_value(b).value);
}

real real_multiply(real a, real b) {
    return real_dot(&a, &b, 1);
}

real real_divide(real a, real b) {
    estimate top = real_value(a), bottom = real_value(b);
    double quotient = top.value / bottom.value, size = fabs(bottom.value);
    double doubt = bottom.error / size + ROUNDING;
    depend(a, 1 / bottom.value, doubt / size);
    depend(b, -quotient / bottom.value, (2 * doubt * fabs(quotient) + top.error / size) / size);
    return finish_rounded(quotient);
}

real real_sum(const real *terms, size_t count) {
    total t = {0};
    for (size_t i = 0; i < count; i++) {
        depend(terms[i], 1, 0);
        add_term(&t, real_value(terms[i]).value);
    }
    return finish(t.sum, summation_error(&t));
}

real real_mean(const real *terms, size_t count) {
    /* Multiplying by a rounded 1 / count is as good. */
    real divisor = real_blur(real_exact((double)count), 1);
    return real_divide(real_sum(terms, count), divisor);
}

real real_dot(const real *a, const real *b, size_t count) {
    total t = {0};
    for (size_t i = 0; i < count; i++) {
        estimate left = real_value(a[i]), right = real_value(b[i]);
        depend(a[i], right.value, right.error);
        depend(b[i], left.value, left.error);
        add_term(&t, left.value * right.value);
    }
    return finish(t.sum, summation_error(&t) + ROUNDING * t.magnitudes);
}

real real_extreme(const real *items, size_t count, double sign) {
    size_t best = 0;
    for (size_t i = 1; i < count && !isnan(real_value(items[best]).value); i++)
        if (!(sign * real_value(items[i]).value <= sign * real_value(items[best]).value)) best = i;

    /* Where rounding could pick another winner, the gradient may go to either. */
    estimate winner = real_value(items[best]);
    bool contested = false;
    for (size_t i = 0; i < count; i++) {
        estimate rival = real_value(items[i]);
        if (i != best && fabs(rival.value - winner.value) < rival.error + winner.error) {
            depend(items[i], 0, 1);
            contested = true;
        }
    }
    depend(items[best], 1, contested);
    return finish(winner.value, 0);
}

real real_map(curve f, real x, double parameter) {
    estimate at = real_value(x);
    point p = f(at.value, parameter);
    double slope_error = p.roundings * ROUNDING * fmax(fabs(p.slope), p.slope_size);
    /* An inexact operand may lie further along a bend, or across a kink. */
    if (at.error > 0)
        slope_error += fmax(fabs(f(at.value - at.error, parameter).slope - p.slope),
                            fabs(f(at.value + at.error, parameter).slope - p.slope));
    depend(x, p.slope, slope_error);
    return finish(p.value, p.roundings * (ROUNDING * fabs(p.value) + FLT_MIN));
}

static point sqrt_curve(double x, double unused) {
    (void)unused;
    return (point){sqrt(x), 0.5 / sqrt(x), .roundings = 2};
}

static point exp_curve(double x, double unused) {
    (void)unused;
    return (point){exp(x), exp(x), .roundings = 4};
}

static point log_curve(double x, double unused) {
    (void)unused;
    return (point){log(x), 1 / x, .roundings = 4};
}

real real_sqrt(real x) {
    return real_map(sqrt_curve, x, 0);
}

real real_exp(real x) {
    return real_map(exp_curve, x, 0);
}

real real_log(real x) {
    return real_map(log_curve, x, 0);
}
