/* The host's own elementary functions and random numbers. */
#include <math.h>
#include <string.h>

#include "kernels/portable_math.h"
#include "kernels/random.h"
#include "support/dice.h"
#include "support/targets.h"
#include "support/testing.h"

enum { DRAWS = 60000 };

static const double promised = 1e-14;

static void test_functions_against_libm(void **state) {
    (void)state;
    dice d = {1};
    for (size_t i = 0; i < DRAWS; i++) {
        /* The product has a full mantissa. */
        double unit = roll_float(&d, -1, 1) * 0.999, small = ldexp(unit, -roll_int(&d, 0, 60));
        double x = i % 2 ? 708 * unit : small;
        check_near("exp", i, portable_exp(x), exp(x), promised * exp(x));

        x = i % 2 ? ldexp(1 + fabs(unit), roll_int(&d, -1074, 1022)) : 1 + small;
        check_near("log", i, portable_log(x), log(x), promised * fabs(log(x)));

        double base = i % 2 ? 0.999 : roll_float(&d, 0.01, 10);
        double power = i % 2 ? roll_int(&d, 0, 500000) : 50 * unit, wanted = pow(base, power);
        check_near("pow", i, portable_pow(base, power), wanted,
                   promised * wanted * fmax(1, fabs(power * log(base))));

        x = unit * (i % 2 ? 1e6 : 2);
        check_near("cos", i, portable_cos_pi(x), cos(M_PI * fmod(x, 2)), promised);
    }
}

/* Schedules and Adam's corrections reach these, and count on exact answers. */
static void test_functions_at_their_edges(void **state) {
    (void)state;
    assert_true(portable_exp(0) == 1);
    assert_true(portable_exp(-1e4) == 0 && portable_exp(-INFINITY) == 0);
    assert_true(portable_exp(710) == INFINITY && portable_exp(1e300) == INFINITY);
    assert_true(portable_log(1) == 0);
    assert_true(portable_log(0) == -INFINITY && portable_log(INFINITY) == INFINITY);
    assert_true(isnan(portable_exp(NAN)) && isnan(portable_log(NAN)) && isnan(portable_log(-1)));
    assert_true(portable_pow(0, 0) == 1 && portable_pow(0.3, 0) == 1 && portable_pow(1, 1e9) == 1);
    assert_true(portable_pow(0, 3) == 0 && portable_pow(0.9, 1e12) == 0);
    assert_true(portable_cos_pi(0) == 1 && portable_cos_pi(1) == -1);
}

/* Pearson's statistic, held within five deviations of its mean on both sides: too even is wrong. */
static void check_even(const char *what, const int *counts, size_t bins, int draws) {
    double expected = (double)draws / (double)bins, freedom = (double)bins - 1, statistic = 0;
    for (size_t i = 0; i < bins; i++) statistic += pow(counts[i] - expected, 2) / expected;
    check_near(what, 0, statistic, freedom, 5 * sqrt(2 * freedom));
}

static size_t sixteenth(double share) {
    assert_true(share >= 0 && share < 1);
    return (size_t)(share * 16);
}

/* Each draw is paired with one whose key differs a little. The pairs must fill a square evenly. */
static void test_uniform_and_independent(void **state) {
    (void)state;
    static const struct {
        const char *what, *purpose;
        uint64_t seed, round, index;
    } others[] = {
        {"the next index", "a", .index = 1}, {"a far index", "a", .index = 1ULL << 32U},
        {"the next round", "a", .round = 1}, {"a far round", "a", .round = 1ULL << 32U},
        {"the next seed", "a", .seed = 1},   {"a far seed", "a", .seed = 1ULL << 32U},
        {"another purpose", .purpose = "b"},
    };
    random_stream first = random_stream_for(0, "a");
    for (size_t k = 0; k < COUNT(others); k++) {
        random_stream second = random_stream_for(others[k].seed, others[k].purpose);
        int counts[16 * 16] = {0};
        for (uint64_t i = 0; i < DRAWS; i++) {
            size_t row = sixteenth(random_uniform(first, 0, 2 * i));
            double other = random_uniform(second, others[k].round, 2 * i + others[k].index);
            counts[row * 16 + sixteenth(other)]++;
        }
        check_even(others[k].what, counts, COUNT(counts), DRAWS);
    }
}

static void test_every_byte_is_random(void **state) {
    (void)state;
    random_stream stream = random_stream_for(3, "bytes");
    for (unsigned shift = 0; shift < 64; shift += 8) {
        int counts[256] = {0};
        for (uint64_t i = 0; i < DRAWS; i++) counts[(random_bits(stream, 5, i) >> shift) & 255U]++;
        check_even("a byte", counts, COUNT(counts), DRAWS);
    }
}

static void test_normal(void **state) {
    (void)state;
    random_stream stream = random_stream_for(4, "normal");
    int counts[200] = {0};
    for (uint64_t i = 0; i < DRAWS; i++) {
        double below = 0.5 * erfc(-random_normal(stream, 1, i) / M_SQRT2);
        assert_true(below > 0 && below < 1);
        counts[(size_t)(below * 200)]++;
    }
    check_even("quantiles", counts, COUNT(counts), DRAWS);
}

static void test_permutations(void **state) {
    (void)state;
    random_stream stream = random_stream_for(5, "shuffle");
    /* Each of the 120 orders of five things, numbered by its Lehmer code. */
    int counts[120] = {0};
    for (uint64_t round = 0; round < DRAWS; round++) {
        uint32_t order[5], seen = 0;
        random_permutation(stream, round, order, COUNT(order));
        size_t code = 0;
        for (size_t i = 0; i < COUNT(order); i++) {
            assert_true(order[i] < COUNT(order));
            seen |= 1U << order[i];
            code *= COUNT(order) - i;
            for (size_t later = i + 1; later < COUNT(order); later++)
                code += order[later] < order[i];
        }
        assert_int_equal(seen, 31);
        counts[code]++;
    }
    check_even("orders", counts, COUNT(counts), DRAWS);

    uint32_t once[1000], again[COUNT(once)];
    memset(again, 0xff, sizeof(again));
    random_permutation(stream, 7, once, COUNT(once));
    random_permutation(stream, 7, again, 0);
    assert_int_equal(again[0], UINT32_MAX);
    random_permutation(stream, 7, again, COUNT(again));
    assert_memory_equal(once, again, sizeof(once));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_functions_against_libm),
        cmocka_unit_test(test_functions_at_their_edges),
        cmocka_unit_test(test_uniform_and_independent),
        cmocka_unit_test(test_every_byte_is_random),
        cmocka_unit_test(test_normal),
        cmocka_unit_test(test_permutations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
