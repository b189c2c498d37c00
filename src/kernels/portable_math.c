#include "kernels/portable_math.h"

/* Only exact functions come from here: copysign, fabs, floor, fmod, frexp, ldexp. */
#include <math.h>

/* ln 2 in two parts. The first has few bits, so its product with an exponent is exact. */
static const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
static const double pi = 3.14159265358979323846;

double portable_exp(double x) {
    if (isnan(x)) return x;
    if (x > 710) return INFINITY;
    if (x < -746) return 0;
    double n = floor(x / ln2_high + 0.5);
    double r = x - n * ln2_high - n * ln2_low;
    double series = 1;
    for (int k = 15; k > 0; k--) series = 1 + series * r / k;
    return ldexp(series, (int)n);
}

double portable_log(double x) {
    if (x == 0) return -INFINITY;
    if (x < 0) return NAN;
    if (!isfinite(x)) return x;
    int n;
    double m = frexp(x, &n);
    if (m < 0.7071067811865476) {
        m *= 2;
        n--;
    }
    /* log m = 2 atanh s */
    double s = (m - 1) / (m + 1), series = 0;
    for (int k = 23; k > 0; k -= 2) series = 1.0 / k + series * s * s;
    return n * ln2_high + (2 * s * series + n * ln2_low);
}

double portable_pow(double x, double y) {
    if (y == 0 || x == 1) return 1;
    if (y == 1) return x;
    return portable_exp(y * portable_log(x));
}

double portable_cos_pi(double x) {
    double turn = fmod(fabs(x), 2);
    if (turn > 1) turn = 2 - turn;
    if (turn == 0 || turn == 1) return 1 - 2 * turn;
    /* cos(pi t) = sin(pi (1/2 - t)), which is exact at the zero. */
    double angle = pi * (0.5 - turn), series = 1;
    for (int k = 22; k > 0; k -= 2) series = 1 - series * angle * angle / (k * (k + 1));
    double sine = angle * series;
    return fabs(sine) > 1 ? copysign(1, sine) : sine;
}
