/* Decimal numbers, read without the locale and rounded correctly. */
#ifndef KEEL_BASE_TEXT_NUMBER_H
#define KEEL_BASE_TEXT_NUMBER_H

#include "base/common.h"

/* Reads all `length` bytes as a sign, digits with at most one `mark` ('.' or ','), and an exponent.
 * Blanks, hexadecimal, "inf" and "nan" are not numbers. One too large gives an infinity. */
bool parse_number(const char *text, size_t length, char mark, double *value);

/* The largest power of ten that is not above x, which is positive. For rounding what is shown. */
double power_of_ten_below(double x);

#endif
