/* Elementary functions on lanes, from + - * / fma and integer operations alone, so that they
 * round alike everywhere. Each is within a few units in the last place, and passes a NaN on. */
#ifndef KEEL_KERNELS_LANE_MATH_H
#define KEEL_KERNELS_LANE_MATH_H

#include "kernels/lane.h"

/* ln 2 in two parts. The first has few bits, so its product with an exponent is exact. */
#define LN2_HIGH 0.693359375F
#define LN2_LOW (-2.12194440e-4F)
/* Below this, e^x is written as 0 rather than risk a subnormal, which some CPUs are slow on. */
#define EXP_FLOOR (-86.5F)

INLINE lane lane_if_less(lane a, float b, lane yes, lane no) {
    return lane_select(lane_less(a, lane_splat(b)), yes, no);
}

INLINE lane lane_if_greater(lane a, float b, lane yes, lane no) {
    return lane_select(lane_less(lane_splat(b), a), yes, no);
}

INLINE lane lane_abs(lane x) {
    return lane_from_bits(lane_to_bits(x) & 0x7FFFFFFFU);
}

INLINE lane lane_clamp(lane x, float low, float high) {
    return lane_greater(lane_splat(low), lane_lesser(lane_splat(high), x));
}

/* At a tie these give `a`, which fixes the sign of a zero. */
INLINE lane lane_maximum(lane a, lane b) {
    return lane_select(lane_equal(b, b), lane_greater(b, a), b);
}

INLINE lane lane_minimum(lane a, lane b) {
    return lane_select(lane_equal(b, b), lane_lesser(b, a), b);
}

/* e^x as 2 * half_power * (1 + excess). Half the power, since 2^128 is no float. */
typedef struct exp_parts {
    lane half_power, excess;
} exp_parts;

INLINE exp_parts split_exp(lane x) {
    /* Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits. */
    lane rounder = lane_splat(12582912.0F);
    x = lane_clamp(x, EXP_FLOOR, 88.8F);
    lane rounded = lane_fma(x, lane_splat(1.44269504F), rounder);
    lane n = rounded - rounder;
    lane r = lane_fma(n, lane_splat(-LN2_LOW), lane_fma(n, lane_splat(-LN2_HIGH), x));
    /* Taylor's series; |r| < 0.35. */
    lane series = lane_fma(r, lane_splat(1.98412698e-4F), lane_splat(1.38888889e-3F));
    series = lane_fma(r, series, lane_splat(8.33333333e-3F));
    series = lane_fma(r, series, lane_splat(4.16666667e-2F));
    series = lane_fma(r, series, lane_splat(1.66666667e-1F));
    series = lane_fma(r, series, lane_splat(0.5F));
    exp_parts parts;
    parts.half_power = lane_from_bits((lane_to_bits(rounded) + 126U) << 23);
    parts.excess = lane_fma(r * series, r, r);
    return parts;
}

INLINE lane lane_exp(lane x) {
    exp_parts parts = split_exp(x);
    lane two = lane_splat(2);
    return lane_if_less(x, EXP_FLOOR, lane_splat(0),
                        lane_fma(parts.excess, two, two) * parts.half_power);
}

/* e^x - 1 for x <= 0, accurate near zero. */
INLINE lane lane_expm1_negative(lane x) {
    exp_parts parts = split_exp(x);
    lane power = parts.half_power + parts.half_power;
    return lane_fma(parts.excess, power, power - lane_splat(1));
}

INLINE lane lane_log(lane x) {
    lane_mask subnormal = lane_less(x, lane_splat(1.17549435e-38F));
    lane normal = x * lane_select(subnormal, lane_splat(8388608.0F), lane_splat(1));
    /* normal = 2^n * (1 + f), with 1 + f between the roots of 1/2 and of 2. */
    lane_bits shifted = lane_to_bits(normal) + (0x3F800000U - 0x3F3504F3U);
    lane f = lane_from_bits((shifted & 0x007FFFFFU) + 0x3F3504F3U) - lane_splat(1);
    lane bias = lane_select(subnormal, lane_splat(8388608.0F + 150), lane_splat(8388608.0F + 127));
    lane n = lane_from_bits((shifted >> 23) | 0x4B000000U) - bias;
    /* log(1 + f) = 2 atanh(s), arranged so that f itself is the leading term. */
    lane s = f / (f + lane_splat(2)), z = s * s;
    lane series = lane_fma(z, lane_splat(0.222222222F), lane_splat(0.285714286F));
    series = lane_fma(z, series, lane_splat(0.4F));
    series = lane_fma(z, series, lane_splat(0.666666667F));
    lane small = lane_fma(s, lane_fma(z, series, -f), n * lane_splat(LN2_LOW));
    lane result = lane_fma(n, lane_splat(LN2_HIGH), f + small);
    result = lane_if_less(x, INFINITY, result, x);
    result = lane_select(lane_equal(x, lane_splat(0)), lane_splat(-INFINITY), result);
    return lane_if_less(x, 0, lane_splat(NAN), result);
}

INLINE lane lane_sigmoid(lane x) {
    lane one = lane_splat(1);
    return one / lane_if_less(x, EXP_FLOOR, lane_splat(INFINITY), one + lane_exp(-x));
}

INLINE lane lane_tanh(lane x) {
    lane t = lane_expm1_negative(lane_abs(x) * lane_splat(-2));
    lane size = lane_abs(t / (t + lane_splat(2)));
    return lane_from_bits(lane_to_bits(size) | (lane_to_bits(x) & 0x80000000U));
}

INLINE lane lane_elu(lane x, lane alpha) {
    lane negative = lane_if_greater(x, 0, lane_splat(0), x);
    return lane_if_greater(x, 0, x, alpha * lane_expm1_negative(negative));
}

#endif
