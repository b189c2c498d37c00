/* Training in bf16. The oracle rounds where docs/precision.md says that the engine does, and
 * otherwise allows only binary32's error, so a rounding that is missing or added fails a row.
 * Evaluation is held to the unrounded result. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define CONV(filters, ...) DO(conv, .units = (filters), .window = {.size = __VA_ARGS__})
#define GROUPED(filters, parts, ...)                                                               \
    DO(conv, .units = (filters), .groups = (parts), .window = {.size = __VA_ARGS__})
#define SAME_3X3 {3, 3}, .padding = {1, 1, 1, 1}
#define NORM DO(batch_norm, .norm = {0})
#define RELU DO(relu, .factor = 0)

static const op_case contractions[] = {
    {"one element", {"1x1"}, .steps = {DO(dense, .units = 1)}},
    {"odd everywhere", {"7x33"}, .steps = {DO(dense, .units = 17)}},
    {"even everywhere", {"6x32"}, .steps = {DO(dense, .units = 16, .no_bias = true)}},
    {"several depth blocks", {"2x801"}, .steps = {DO(dense, .units = 3)}},
    {"a chain of rows plus one", {"1025x3"}, .steps = {DO(dense, .units = 2)}},
    {"ties",
     {"2x4 = 1.00390625 1.01171875 -1.00390625 1.9999999"},
     .steps = {DO(dense, .units = 3)}},
    {"tiny values count as zero",
     {"3x2 = 1e-17 -1e-17 2e-17 1e-40"},
     .steps = {DO(dense, .units = 3, .no_bias = true)}},
    {"a batch of u8", {"Nx9 u8"}, {DO(dense, .units = 20)}, .samples = 7},
    {"a stem", {"1x9x9x3"}, .steps = {CONV(16, {7, 7}, .stride = {2, 2}, .padding = {3, 3, 3, 3})}},
    {"one channel in and out", {"2x5x5x1"}, .steps = {CONV(1, SAME_3X3)}},
    {"edges that skip odd taps", {"1x3x5x17"}, .steps = {CONV(17, SAME_3X3)}},
    {"groups of odd size", {"2x4x3x6"}, .steps = {GROUPED(10, 2, {2, 2})}},
    {"depthwise", {"2x5x4x19"}, .steps = {GROUPED(19, 19, SAME_3X3, .stride = {2, 2})}},
    {"transposed",
     {"1x3x3x5"},
     .steps = {DO(conv_transpose, .units = 3, .window = {.size = {3, 3}, .stride = {2, 2}})}},
};

/* What passes between these layers is kept in half the memory. */
static const op_case networks[] = {
    {"two dense layers",
     {"Nx9"},
     {DO(dense, .units = 21), RELU, DO(dense, .units = 3)},
     .samples = 5},
    {"a row wider than a block",
     {"2x3"},
     .steps = {DO(dense, .units = 530), RELU, DO(dense, .units = 2)}},
    {"a norm of an input", {"Nx5"}, {NORM}, .samples = 9},
    {"a norm as a prologue",
     {"Nx4x3x3"},
     {CONV(6, SAME_3X3), NORM, RELU, CONV(5, SAME_3X3)},
     .samples = 2},
    {"a separable block",
     {"2x4x4x2"},
     .steps = {CONV(9, {1, 1}), NORM, RELU, GROUPED(9, 9, SAME_3X3), NORM, RELU, CONV(2, {1, 1})}},
    {"a gate on the input",
     {"2x3x3x4"},
     .steps = {CONV(4, SAME_3X3), NORM, DO(multiply, .with_first = true), RELU, CONV(3, {1, 1})}},
    {"a pooled norm, flattened",
     {"Nx4x4x1"},
     {CONV(11, SAME_3X3), NORM, RELU, DO(max_pool, .window = {.size = {2, 2}}),
      DO(flatten, .axis = 0), DO(dense, .units = 3)},
     .samples = 3},
    {"more taps than bf16 can number",
     {"1x20x20x19"},
     .steps = {DO(max_pool, .window = {.size = {20, 20}})}},
};

static void check_in_bf16(const op_case *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        op_case row = rows[i];
        row.bf16 = true;
        check_case(&row);
    }
}

static void test_contractions(void **state) {
    (void)state;
    check_in_bf16(contractions, COUNT(contractions));
}

static void test_networks(void **state) {
    (void)state;
    check_in_bf16(networks, COUNT(networks));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_contractions),
        cmocka_unit_test(test_networks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
