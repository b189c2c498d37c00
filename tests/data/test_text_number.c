#include "base/text_number.h"
#include "fixtures.h"

/* The C library rounds correctly, and this program never leaves the C locale. */
static void check_against_strtod(const char *text) {
    double got, wanted = strtod(text, NULL);
    if (!parse_number(text, strlen(text), '.', &got)) FAIL_TEST("%s was refused", text);
    if (got != wanted) FAIL_TEST("%s gave %a, not %a", text, got, wanted);
}

static void hard_cases_round_correctly(void **state) {
    (void)state;
    static const char *const cases[] = {"0",
                                        "-.5",
                                        "+5.",
                                        "1E+2",
                                        "1e23",
                                        "9007199254740993",
                                        "9007199254740995",
                                        "900719925474099.35",
                                        "4503599627370496.5",
                                        "4503599627370497.5",
                                        "18446744073709551616",
                                        "4.9e-324",
                                        "2.4e-324",
                                        "2.2250738585072011e-308",
                                        "1.7976931348623157e308",
                                        "1e309",
                                        "0e99999999999999999999",
                                        "1e-99999999999999999999",
                                        "0000000000000000000000012.5"};
    for (size_t i = 0; i < COUNT(cases); i++) check_against_strtod(cases[i]);
    /* A tie, broken only by its thousandth digit. */
    strbuf text = {0};
    strbuf_format(&text, "9007199254740993.%01000d", 1);
    check_against_strtod(text.data);
    strbuf_free(&text);
}

static void random_decimals_round_correctly(void **state) {
    (void)state;
    uint64_t seed = 1;
    strbuf text = {0};
    for (int i = 0; i < 100000; i++) {
        uint64_t digits = 1 + next_bits(&seed) % 22, point = next_bits(&seed) % digits;
        strbuf_clear(&text);
        for (uint64_t j = 0; j < digits; j++)
            strbuf_format(&text, "%s%d", j == point ? "." : "", (int)(next_bits(&seed) % 10));
        if (i % 2) strbuf_format(&text, "e%d", (int)(next_bits(&seed) % 80) - 35);
        check_against_strtod(text.data);
    }
    strbuf_free(&text);
}

static void only_whole_decimals_are_numbers(void **state) {
    (void)state;
    static const char *const cases[] = {"",   "-",    ".",   "e5",  "1e",  "1e+", "1.2.3", " 1",
                                        "1 ", "0x10", "inf", "nan", "1,5", "--1", "1e2.5"};
    double value;
    for (size_t i = 0; i < COUNT(cases); i++)
        if (parse_number(cases[i], strlen(cases[i]), '.', &value))
            FAIL_TEST("%s was read", cases[i]);
    assert_true(parse_number("-1,25e1 and more", 7, ',', &value) && value == -12.5);
    assert_false(parse_number("1.5", 3, ',', &value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_cases_round_correctly),
        cmocka_unit_test(random_decimals_round_correctly),
        cmocka_unit_test(only_whole_decimals_are_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
