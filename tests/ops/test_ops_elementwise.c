/* Activations and broadcast arithmetic. Maps work in blocks of 512, on vectors of up to 16. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define UNUSUAL "Nx37 = nan 1 -1 inf -inf 0 7"

static const op_case activations[] = {
    {"relu", {"3x171"}, {DO(relu)}, .out = "3x171"},
    {"relu6", {"3x171 wide"}, {DO(relu6)}, .out = "3x171"},
    {"leaky relu", {"3x171"}, {DO(leaky_relu, .factor = 0.02f)}, .out = "3x171"},
    {"leaky relu, steeper than 1", {"33"}, {DO(leaky_relu, .factor = 3)}, .out = "33"},
    {"leaky relu, folded", {"33"}, {DO(leaky_relu, .factor = -0.5f)}, .out = "33"},
    {"leaky relu, flat", {"33"}, {DO(leaky_relu, .factor = 0)}, .out = "33"},
    {"elu", {"3x171 wide"}, {DO(elu, .factor = 1)}, .out = "3x171"},
    {"elu, another alpha", {"33"}, {DO(elu, .factor = 1.7f)}, .out = "33"},
    {"sigmoid", {"3x171 wide"}, {DO(sigmoid)}, .out = "3x171"},
    {"tanh", {"3x171 wide"}, {DO(tanh)}, .out = "3x171"},
    {"tanh near 0", {"33"}, {DO(tanh)}, .out = "33"},
    {"exp", {"3x171 wide"}, {DO(exp)}, .out = "3x171"},
    {"log", {"3x171 positive"}, {DO(log)}, .out = "3x171"},
    {"sqrt", {"3x171 positive"}, {DO(sqrt)}, .out = "3x171"},
    {"rank 0", {"scalar"}, {DO(tanh)}, .out = "scalar"},
    {"rank 6", {"2x3x1x2x3x2"}, {DO(sigmoid)}, .out = "2x3x1x2x3x2"},
    {"enough for threads", {"70001"}, {DO(elu, .factor = 1)}, .out = "70001"},

    {"saturated sigmoid", {"6 = -200 -90 -20 20 90 200"}, {DO(sigmoid)}, .at_kinks = true},
    {"saturated tanh", {"40 huge"}, {DO(tanh)}, .out = "40"},
    {"elu far from 0", {"40 huge"}, {DO(elu, .factor = 1)}, .out = "40"},
    {"relu at its corner", {"19 = 0 -0 1e-20 -1e-20"}, {DO(relu)}, .at_kinks = true},
    {"relu6 at its corners", {"19 = 0 6 5.9999995 6.0000005"}, {DO(relu6)}, .at_kinks = true},
    {"leaky relu at its corner", {"19 ties"}, {DO(leaky_relu, .factor = 0.1f)}, .at_kinks = true},
    {"elu at its corner", {"19 ties"}, {DO(elu, .factor = 0.5f)}, .at_kinks = true},

    {"NaN through relu", {UNUSUAL}, {DO(relu)}, .forward_only = true},
    {"NaN through relu6", {UNUSUAL}, {DO(relu6)}, .forward_only = true},
    {"NaN through leaky relu", {UNUSUAL}, {DO(leaky_relu, .factor = 0.1f)}, .forward_only = true},
    {"NaN through elu", {UNUSUAL}, {DO(elu, .factor = 1)}, .forward_only = true},
    {"NaN through sigmoid", {UNUSUAL}, {DO(sigmoid)}, .forward_only = true},
    {"NaN through tanh", {UNUSUAL}, {DO(tanh)}, .forward_only = true},
    {"NaN through exp", {UNUSUAL}, {DO(exp)}, .forward_only = true},
    {"log outside its domain", {UNUSUAL}, {DO(log)}, .forward_only = true},
    {"sqrt outside its domain", {UNUSUAL}, {DO(sqrt)}, .forward_only = true},

    {"relu of i32", {"Nx37 i32"}, {DO(relu)}, .samples = 3, .forward_only = true},
    {"sqrt of u8", {"Nx37 u8"}, {DO(sqrt)}, .samples = 3, .forward_only = true},
};

static const op_case arithmetic[] = {
    {"a constant on the right", {"5x7", "constant = 2.5"}, {DO(divide)}, .out = "5x7"},
    {"a constant on the left", {"constant = 2.5", "5x7 positive"}, {DO(divide)}, .out = "5x7"},
    {"two constants", {"constant = 2.5", "constant = 4"}, {DO(subtract)}, .out = "scalar"},
    {"a batch and a row", {"Nx19", "19"}, {DO(multiply)}, .out = "Nx19", .samples = 7},
    {"a batch column and a row", {"Nx1", "1x19"}, {DO(subtract)}, .out = "Nx19", .samples = 7},
    {"u8 times a row", {"Nx5x7 u8", "7"}, {DO(multiply)}, .out = "Nx5x7", .samples = 3},
    {"a row over i32", {"35", "Nx35 i32"}, {DO(divide)}, .out = "Nx35", .samples = 3},
    {"u8 less u8", {"Nx9 u8", "Nx1 u8"}, {DO(subtract)}, .samples = 5, .forward_only = true},
    {"i32 times i32", {"Nx9 i32", "Nx9 i32"}, {DO(multiply)}, .samples = 5, .forward_only = true},
    {"subnormals are kept",
     {"Nx19 = 1e-40 -3e-42 1.4e-45", "Nx19 = 2e-41"},
     {DO(add)},
     .forward_only = true},
    {"division by zero", {UNUSUAL, "Nx1 = 0"}, {DO(divide)}, .forward_only = true},

    {"x + x", {"37"}, {DO(add, .twice = true)}, .out = "37"},
    {"x - x", {"37"}, {DO(subtract, .twice = true)}, .out = "37"},
    {"x * x", {"37"}, {DO(multiply, .twice = true)}, .out = "37"},
    {"x / x", {"37 positive"}, {DO(divide, .twice = true)}, .out = "37"},
    {"max(x, x)", {"37"}, {DO(maximum, .twice = true)}, .out = "37"},
    {"swish", {"600 wide"}, {DO(sigmoid), DO(multiply, .with_first = true)}, .out = "600"},
    {"a long chain",
     {"9x61", "61 positive"},
     {DO(multiply), DO(tanh), DO(add, .with_first = true), DO(exp), DO(divide), DO(sqrt),
      DO(multiply, .twice = true), DO(log)},
     .out = "9x61"},

    {"ties of a maximum", {"5x23 ties", "23 ties"}, {DO(maximum)}, .at_kinks = true},
    {"ties of a minimum", {"5x1 ties", "5x23 ties"}, {DO(minimum)}, .at_kinks = true},
    {"NaN through a maximum", {UNUSUAL, "Nx37 = 0.5 nan -3"}, {DO(maximum)}, .forward_only = true},
    {"NaN through a minimum", {UNUSUAL, "Nx37 = 0.5 nan -3"}, {DO(minimum)}, .forward_only = true},

    {"squared error", {"9x59", "9x59"}, {DO(squared_error)}, .out = "9x59"},
    {"squared error of a batch", {"Nx3", "Nx3 u8"}, {DO(squared_error)}, .forward_only = true},
    {"squared error of near equals", {"40 offset", "40 offset"}, {DO(squared_error)}, .out = "40"},

    {"shapes that do not broadcast", {"4x8", "3x8"}, {DO(add)}, .error = "[3,8]"},
    {"a batch against a fixed size", {"Nx8", "3x8"}, {DO(multiply)}, .error = "[N,8]"},
    {"a batch on two axes", {"Nx1", "N"}, {DO(subtract)}, .error = "two batch axes"},
    {"squared error does not broadcast", {"4x1", "4"}, {DO(squared_error)}, .error = "[4,1]"},
};

static twin_op *const pair_ops[] = {twin_add,    twin_subtract, twin_multiply,
                                    twin_divide, twin_maximum,  twin_minimum};

static void check_pair(size_t op, keel_shape a, keel_shape b) {
    arena texts = {0};
    const char *left = shape_text(&texts, a, "wide"), *right = shape_text(&texts, b, "positive");
    check_case(&(op_case){arena_format(&texts, "pair op %zu of %s and %s", op, left, right),
                          {left, right},
                          .steps = {{.op = pair_ops[op]}}});
    arena_free(&texts);
}

static void test_activations(void **state) {
    (void)state;
    CHECK_CASES(activations);
}

static void test_arithmetic(void **state) {
    (void)state;
    CHECK_CASES(arithmetic);
}

static void test_sizes_around_vectors_and_blocks(void **state) {
    (void)state;
    static const int sizes[] = {1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 511, 512, 513, 1023, 1024, 1025};
    for (size_t i = 0; i < COUNT(sizes); i++)
        check_pair(i % COUNT(pair_ops), KEEL_SHAPE(sizes[i]), KEEL_SHAPE(sizes[i]));
}

/* Each of three axes is whole on both sides, or stretched on the left, or on the right. */
static void test_every_way_to_broadcast(void **state) {
    (void)state;
    for (size_t pattern = 0; pattern < 27; pattern++) {
        keel_shape a = KEEL_SHAPE(3, 11, 17), b = a;
        for (size_t axis = 0, rest = pattern; axis < 3; axis++, rest /= 3) {
            if (rest % 3 == 1) a.dim[axis] = 1;
            if (rest % 3 == 2) b.dim[axis] = 1;
        }
        for (size_t op = 0; op < COUNT(pair_ops); op++) check_pair(op, a, b);
    }
}

/* The last `rank` axes of a shape, each shrunk to 1 with some chance. */
static keel_shape thinned(dice *d, keel_shape full, int rank) {
    keel_shape part = {.rank = rank};
    for (int i = 0; i < rank; i++)
        part.dim[i] = roll_int(d, 0, 2) ? full.dim[full.rank - rank + i] : 1;
    return part;
}

static void test_random_broadcasts(void **state) {
    (void)state;
    static const int widths[] = {1, 2, 7, 16, 17, 33};
    dice d = {1};
    for (size_t i = 0; i < 60; i++) {
        keel_shape full = {.rank = roll_int(&d, 0, KEEL_MAX_RANK)};
        for (int axis = 0; axis < full.rank; axis++)
            full.dim[axis] = axis == full.rank - 1 ? ROLL_ONE_OF(&d, widths) : roll_int(&d, 2, 3);
        keel_shape sides[2];
        sides[0] = thinned(&d, full, full.rank);
        sides[1] = thinned(&d, full, roll_int(&d, 0, full.rank));
        int left = roll_int(&d, 0, 1);
        check_pair(i % COUNT(pair_ops), sides[left], sides[1 - left]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_activations),
        cmocka_unit_test(test_arithmetic),
        cmocka_unit_test(test_sizes_around_vectors_and_blocks),
        cmocka_unit_test(test_every_way_to_broadcast),
        cmocka_unit_test(test_random_broadcasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
