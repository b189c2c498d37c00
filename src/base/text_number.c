#include "base/text_number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 uint128;

enum {
    WORD_DIGITS = 19,     /* always fit 64 bits */
    WORD_FIVES = 27,      /* so does 5 to this power */
    DECIDING_DIGITS = 768 /* of later ones, it only matters whether all are zero */
};

/* The digits between `first` and `end`, less the mark, times ten to `exponent`. */
typedef struct decimal {
    const char *first, *end;
    uint64_t word;  /* those digits, if they are few enough */
    int64_t digits; /* from the first that is not zero */
    int64_t exponent;
} decimal;

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool take_sign(const char **at, const char *end) {
    bool negative = *at < end && **at == '-';
    if (negative || (*at < end && **at == '+')) ++*at;
    return negative;
}

static int64_t take_digits(const char **at, const char *end, decimal *d) {
    const char *first = *at;
    for (; *at < end && is_digit(**at); ++*at) {
        d->digits += d->digits > 0 || **at != '0';
        if (d->digits <= WORD_DIGITS) d->word = d->word * 10 + (uint64_t)(**at - '0');
    }
    return *at - first;
}

static bool read_exponent(const char *at, const char *end, int64_t *exponent) {
    if (*at != 'e' && *at != 'E') return false;
    at++;
    bool negative = take_sign(&at, end);
    if (at == end) return false;
    int64_t size = 0;
    for (; at < end && is_digit(*at); at++) size = min_i64(size * 10 + (*at - '0'), INT32_MAX);
    *exponent += negative ? -size : size;
    return at == end;
}

/* Any decimal. It is written again with no mark, which every locale reads alike. */
static double convert_slowly(decimal d) {
    char text[DECIDING_DIGITS + 32];
    size_t length = 0;
    bool more = false;
    for (const char *at = d.first; at < d.end; at++) {
        if (!is_digit(*at) || (length == 0 && *at == '0')) continue;
        if (length < DECIDING_DIGITS)
            text[length++] = *at;
        else
            more |= *at != '0';
    }
    if (more) text[length++] = '1';
    long long exponent = d.exponent + d.digits - (int64_t)length;
    (void)snprintf(text + length, sizeof text - length, "e%lld", exponent);
    return strtod(text, NULL);
}

/* word * 5^e * 2^e in integers, so that the conversion to double is the only rounding. */
static double convert_in_words(uint64_t word, int exponent) {
    uint64_t fives = 1;
    for (int i = abs(exponent); i > 0; i--) fives *= 5;
    if (exponent >= 0) return ldexp((double)((uint128)word * fives), exponent);
    int shift = 64 + __builtin_clzll(word);
    uint128 scaled = (uint128)word << shift, quotient = scaled / fives;
    return ldexp((double)(quotient | (quotient * fives != scaled)), exponent - shift);
}

static double convert(decimal d) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (d.digits == 0) return 0;
    int64_t size = llabs(d.exponent);
    if (d.digits > WORD_DIGITS || size > WORD_FIVES) return convert_slowly(d);
    if (d.word >> 53 != 0 || size >= (int64_t)COUNT(tens))
        return convert_in_words(d.word, (int)d.exponent);
    /* Both operands are exact. */
    return d.exponent < 0 ? (double)d.word / tens[size] : (double)d.word * tens[size];
}

bool parse_number(const char *text, size_t length, char mark, double *value) {
    const char *at = text, *end = text + length;
    bool negative = take_sign(&at, end);
    decimal d = {.first = at};
    int64_t whole = take_digits(&at, end, &d), fraction = 0;
    if (at < end && *at == mark) {
        at++;
        fraction = take_digits(&at, end, &d);
    }
    d.end = at;
    d.exponent = -fraction;
    if (whole + fraction == 0 || (at < end && !read_exponent(at, end, &d.exponent))) return false;
    double size = convert(d);
    *value = negative ? -size : size;
    return true;
}

double power_of_ten_below(double x) {
    double power = 1;
    while (power > x && power > DBL_MIN) power /= 10;
    while (power * 10 <= x && power < DBL_MAX / 10) power *= 10;
    return power;
}
