/* Double-precision functions for the host, built from + - * / alone. The C library picks its own
 * by CPU, so they may not feed training. Each is within 1e-14 of the true value, relatively
 * (for the cosine, absolutely; for a power, times the size of y log x). */
#ifndef KEEL_KERNELS_PORTABLE_MATH_H
#define KEEL_KERNELS_PORTABLE_MATH_H

double portable_exp(double x);
double portable_log(double x);
/* For x >= 0. */
double portable_pow(double x, double y);
/* cos(pi * x) */
double portable_cos_pi(double x);

#endif
