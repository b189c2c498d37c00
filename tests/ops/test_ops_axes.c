/* Reshaping, reductions and losses. Sums are cut into chains of 128 rows, or of 4096 elements in 16
 * lanes along the contiguous axis. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define REDUCE(how, along) DO(reduce, .kind = KEEL_##how, .axes = (along))

static const op_case shapes[] = {
    {"reshape", {"4x6"}, {DO(reshape, .shape = "2x3x4")}, .out = "2x3x4"},
    {"reshape, the rest", {"4x6"}, {DO(reshape, .shape = "2x?x3")}, .out = "2x4x3"},
    {"reshape to a scalar", {"1x1"}, {DO(reshape, .shape = "scalar")}, .out = "scalar"},
    {"reshape a scalar", {"scalar"}, {DO(reshape, .shape = "1x1x1x1x1x1")}, .out = "1x1x1x1x1x1"},
    {"reshape a batch", {"Nx6", "3"}, {DO(reshape, .shape = "?x2x3"), DO(add)}, .out = "Nx2x3"},
    {"rows of a batch, and back",
     {"Nx6"},
     {DO(reshape, .shape = "?x2"), DO(dense, .units = 5), DO(reshape, .shape = "?x15")},
     .out = "Nx15",
     .samples = 4},
    {"a reshape between two maps",
     {"6x35", "21"},
     {DO(tanh), DO(reshape, .shape = "10x21"), DO(multiply)},
     .out = "10x21"},
    {"reshape, the batch and the rest", {"Nx2x3"}, {DO(reshape, .shape = "Nx?")}, .out = "Nx6"},
    {"reshape, the batch is not the rest",
     {"Nx6"},
     {DO(reshape, .shape = "Nx3")},
     .error = "[N,6]"},
    {"reshape, too few", {"4x6"}, {DO(reshape, .shape = "5x5")}, .error = "[4,6]"},
    {"reshape, no whole rest", {"4x6"}, {DO(reshape, .shape = "?x5")}, .error = "[4,6]"},
    {"reshape, two rests", {"4x6"}, {DO(reshape, .shape = "?x?")}, .error = "reshape"},
    {"reshape, a zero", {"4x6"}, {DO(reshape, .shape = "?x0")}, .error = "reshape"},
    {"reshape, the batch lost", {"Nx6"}, {DO(reshape, .shape = "2x3")}, .error = "[N,6]"},
    {"reshape, samples mixed", {"Nx6"}, {DO(reshape, .shape = "?x4")}, .error = "[N,6]"},

    {"flatten an image", {"2x3x5x17"}, {DO(flatten)}, .out = "2x255"},
    {"flatten a table", {"3x5"}, {DO(flatten)}, .out = "3x5"},
    {"flatten rank 3", {"3x5x2"}, {DO(flatten)}, .out = "3x10"},
    {"flatten u8", {"Nx3x2x3 u8", "18"}, {DO(flatten), DO(add)}, .out = "Nx18", .samples = 4},

    {"transpose", {"17x35"}, {DO(transpose, .axes = "1 0")}, .out = "35x17"},
    {"transpose nothing", {"3x4"}, {DO(transpose, .axes = "0 1")}, .out = "3x4"},
    {"transpose from the end", {"2x3x4"}, {DO(transpose, .axes = "-1 0 -2")}, .out = "4x2x3"},
    {"rank 6", {"2x3x4x2x3x5"}, {DO(transpose, .axes = "5 3 1 4 2 0")}, .out = "5x2x3x3x4x2"},
    {"enough for threads", {"3x130x131"}, {DO(transpose, .axes = "2 0 1")}, .out = "131x3x130"},
    {"a matrix plus its transpose",
     {"19x19"},
     {DO(transpose, .axes = "1 0"), DO(add, .with_first = true)},
     .out = "19x19"},
    {"the batch moved, and back",
     {"Nx4", "4x1"},
     {DO(transpose, .axes = "1 0"), DO(multiply), DO(transpose, .axes = "1 0")},
     .out = "Nx4",
     .samples = 5},
    {"an axis twice", {"3x4"}, {DO(transpose, .axes = "0 0")}, .error = "[3,4]"},
    {"too few axes", {"3x4"}, {DO(transpose, .axes = "0")}, .error = "[3,4]"},
    {"no such axis", {"3x4"}, {DO(transpose, .axes = "0 2")}, .error = "[3,4]"},

    {"concat one", {"3x4"}, {DO(concat, .axis = 0)}, .out = "3x4"},
    {"concat rows", {"3x17", "1x17", "2x17"}, {DO(concat, .axis = 0)}, .out = "6x17"},
    {"concat columns", {"3x1", "3x17", "3x530", "3x2"}, {DO(concat, .axis = -1)}, .out = "3x550"},
    {"concat in the middle", {"2x3x5", "2x4x5"}, {DO(concat, .axis = 1)}, .out = "2x7x5"},
    {"concat with itself", {"3x4"}, {DO(concat, .twice = true, .axis = 1)}, .out = "3x8"},
    {"concat between maps",
     {"3x9", "3x4"},
     {DO(tanh), DO(concat, .axis = 1), DO(exp)},
     .out = "3x13"},
    {"concat of three types",
     {"Nx2", "Nx3 u8", "Nx1 i32"},
     {DO(concat, .axis = 1), DO(dense, .units = 2)},
     .out = "Nx2",
     .samples = 5},
    {"concat, other axes differ", {"3x4", "2x5"}, {DO(concat, .axis = 0)}, .error = "[2,5]"},
    {"concat, ranks differ", {"3x4", "3x4x1"}, {DO(concat, .axis = 0)}, .error = "[3,4,1]"},
    {"concat, a batch and a size", {"Nx4", "3x4"}, {DO(concat, .axis = 0)}, .error = "[3,4]"},
    {"concat, no such axis", {"3x4", "3x4"}, {DO(concat, .axis = -3)}, .error = "axis"},
};

static const op_case reductions[] = {
    {"sum of a scalar", {"scalar"}, {REDUCE(SUM, "")}, .out = "scalar"},
    {"mean of everything", {"3x4x5"}, {REDUCE(MEAN, "")}, .out = "scalar"},
    {"axes apart", {"3x4x5x6"}, {REDUCE(SUM, "2 0")}, .out = "4x6"},
    {"every other of six", {"2x3x4x2x3x5"}, {REDUCE(MEAN, "1 3 -1")}, .out = "2x4x3"},
    {"an axis of one", {"3x1x5"}, {REDUCE(MAX, "1")}, .out = "3x5"},
    {"enough for threads", {"300x200"}, {REDUCE(SUM, "0")}, .out = "200"},
    {"within samples", {"Nx4x5", "5"}, {DO(add), REDUCE(MAX, "1")}, .out = "Nx5", .samples = 3},
    {"over the batch", {"Nx5", "5"}, {DO(multiply), REDUCE(MEAN, "0")}, .out = "5", .samples = 7},
    {"a sum over the batch", {"Nx5", "5"}, {DO(add), REDUCE(SUM, "")}, .samples = 131},
    {"a sum of u8", {"Nx300 u8"}, {REDUCE(SUM, "1")}, .samples = 3, .forward_only = true},
    {"a map before and after", {"130x19"}, {DO(exp), REDUCE(SUM, "0"), DO(log)}, .out = "19"},
    {"centring", {"9x19"}, {REDUCE(MEAN, "0"), DO(subtract, .with_first = true)}, .out = "9x19"},

    {"max of negatives", {"3x19 negative"}, {REDUCE(MAX, "1")}, .out = "3"},
    {"min of positives", {"19x3 positive"}, {REDUCE(MIN, "0")}, .out = "3"},
    {"ties across lanes", {"9x50 ties"}, {REDUCE(MAX, "1")}, .at_kinks = true},
    {"ties across long chains", {"2x9000 ties"}, {REDUCE(MIN, "1")}, .at_kinks = true},
    {"ties across chains of rows", {"300x19 ties"}, {REDUCE(MAX, "0")}, .at_kinks = true},
    {"ties across axes", {"4x5x6 ties"}, {REDUCE(MAX, "2 0")}, .at_kinks = true},
    {"max passes a NaN on",
     {"Nx5 = 1 nan 3 4 5 6 inf 8 9 1 2 3 4"},
     {REDUCE(MAX, "1")},
     .samples = 13,
     .forward_only = true},
    {"min passes a NaN on",
     {"Nx3x17 = 1 nan 3 4 -inf 6 7"},
     {REDUCE(MIN, "1")},
     .forward_only = true},
    {"max of -inf", {"Nx19 = -inf"}, {REDUCE(MAX, "1")}, .forward_only = true},

    {"reduce, no such axis", {"3x4"}, {REDUCE(SUM, "2")}, .error = "[3,4]"},
    {"reduce, an axis twice", {"3x4"}, {REDUCE(SUM, "1 -1")}, .error = "[3,4]"},
    {"no such reduction", {"3x4"}, {DO(reduce, .kind = (keel_reduction)9)}, .error = "reduction"},
};

/* Labels need logits with a batch axis, and a dense layer shows the gradient of those. */
#define LOGITS(classes) DO(dense, .units = (classes))

static const op_case losses[] = {
    {"softmax", {"7x10 wide"}, {DO(softmax)}, .out = "7x10"},
    {"softmax of one class", {"7x1"}, {DO(softmax)}, .out = "7x1"},
    {"softmax of rank 1", {"17"}, {DO(softmax)}, .out = "17"},
    {"softmax of rank 4", {"2x3x2x33"}, {DO(softmax)}, .out = "2x3x2x33"},
    {"softmax of two chains", {"2x4100"}, {DO(softmax)}, .out = "2x4100"},
    {"softmax of huge logits", {"7x19 huge"}, {DO(softmax)}, .out = "7x19"},
    {"softmax of close, large logits", {"7x19 offset"}, {DO(softmax)}, .out = "7x19"},
    {"softmax, a class masked", {"Nx3 = 1 -inf 2"}, {DO(softmax)}, .forward_only = true},
    {"softmax of a scalar", {"scalar"}, {DO(softmax)}, .error = "softmax"},

    {"from logits",
     {"Nx26", "N labels"},
     {LOGITS(26), DO(softmax), DO(cross_entropy)},
     .out = "N",
     .samples = 37},
    {"from huge logits",
     {"Nx5 huge", "N labels"},
     {LOGITS(5), DO(softmax), DO(cross_entropy)},
     .out = "N",
     .samples = 20},
    {"from exact, huge logits",
     {"Nx3 = 1e30 -1e30 0 1000 1001 999", "N labels = 1 0 0 2"},
     {DO(softmax), DO(cross_entropy)},
     .samples = 4,
     .forward_only = true},
    {"from logits, a class masked",
     {"Nx3 = 1 -inf 2", "N labels = 0 2"},
     {DO(softmax), DO(cross_entropy)},
     .samples = 2,
     .forward_only = true},
    {"for each pixel",
     {"Nx3x4x5", "Nx3x4 labels"},
     {LOGITS(5), DO(softmax), DO(cross_entropy)},
     .out = "Nx3x4",
     .samples = 3},
    {"of one class",
     {"Nx1", "N labels"},
     {LOGITS(1), DO(softmax), DO(cross_entropy)},
     .samples = 3},
    {"from probabilities",
     {"Nx17", "N labels"},
     {LOGITS(17), DO(sigmoid), DO(cross_entropy)},
     .out = "N",
     .samples = 9},
    {"other classes may be impossible",
     {"Nx3 = 0 1 0 0.5 0 0.5", "N labels = 1 2"},
     {DO(cross_entropy)},
     .samples = 2,
     .forward_only = true},
    {"labels of f32", {"Nx3", "N"}, {DO(cross_entropy)}, .error = "i32"},
    {"labels of another shape", {"Nx3", "Nx1 labels"}, {DO(cross_entropy)}, .error = "[N,1]"},

    {"correct", {"Nx3", "N labels"}, {DO(is_correct)}, .samples = 50, .forward_only = true},
    {"correct, ties",
     {"Nx4 ties", "N labels"},
     {DO(is_correct)},
     .samples = 99,
     .forward_only = true},
    {"correct, ties across lanes",
     {"Nx20 = 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 1", "N labels = 3 17 19"},
     {DO(is_correct)},
     .samples = 3,
     .forward_only = true},
    {"correct pixels", {"Nx5x7x2", "Nx5x7 labels"}, {DO(is_correct)}, .forward_only = true},
    {"correct, wrong labels", {"Nx3", "Nx3 labels"}, {DO(is_correct)}, .error = "[N,3]"},
};

static void test_shapes(void **state) {
    (void)state;
    CHECK_CASES(shapes);
}

static void test_reductions(void **state) {
    (void)state;
    CHECK_CASES(reductions);
}

static void test_losses(void **state) {
    (void)state;
    CHECK_CASES(losses);
}

static void check_reduction(keel_reduction kind, keel_shape shape, const char *axes) {
    arena texts = {0};
    const char *x = shape_text(&texts, shape, "");
    check_case(&(op_case){arena_format(&texts, "reduction %d of %s over %s", (int)kind, x, axes),
                          {x},
                          .steps = {DO(reduce, .kind = kind, .axes = axes)}});
    arena_free(&texts);
}

static void test_lengths_around_chains(void **state) {
    (void)state;
    static const int rows[] = {127, 128, 129, 256, 385, 900};
    static const int columns[] = {15, 16, 17, 4095, 4096, 4097, 12300};
    for (keel_reduction kind = KEEL_SUM; kind <= KEEL_MIN; kind++) {
        for (size_t i = 0; i < COUNT(rows); i++)
            check_reduction(kind, KEEL_SHAPE(rows[i], 17), "0");
        for (size_t i = 0; i < COUNT(columns); i++)
            check_reduction(kind, KEEL_SHAPE(2, columns[i]), "1");
    }
}

/* Small but for one axis, which may cross a vector or a chain. */
static keel_shape random_shape(dice *d) {
    static const int long_sizes[] = {5, 16, 17, 33, 130};
    keel_shape shape = {.rank = roll_int(d, 1, KEEL_MAX_RANK)};
    for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = roll_int(d, 1, 3);
    int long_axis = roll_int(d, 0, shape.rank - 1);
    shape.dim[long_axis] = ROLL_ONE_OF(d, long_sizes);
    return shape;
}

/* `count` different axes, in a random order. */
static const char *random_axes(arena *texts, dice *d, int rank, int count) {
    int left[KEEL_MAX_RANK] = {0, 1, 2, 3, 4, 5};
    const char *text = "";
    for (int i = 0; i < count; i++) {
        int pick = roll_int(d, i, rank - 1);
        text = arena_format(texts, "%s %d", text, left[pick]);
        left[pick] = left[i];
    }
    return text;
}

static void test_random_reductions(void **state) {
    (void)state;
    arena texts = {0};
    dice d = {6};
    for (int i = 0; i < 60; i++) {
        keel_shape shape = random_shape(&d);
        const char *axes = random_axes(&texts, &d, shape.rank, roll_int(&d, 1, shape.rank));
        check_reduction((keel_reduction)(i % 4), shape, axes);
    }
    arena_free(&texts);
}

static void test_random_concats_and_transposes(void **state) {
    (void)state;
    arena texts = {0};
    dice d = {7};
    for (int i = 0; i < 40; i++) {
        keel_shape shape = random_shape(&d), other = shape;
        int axis = roll_int(&d, 0, shape.rank - 1);
        other.dim[axis] = roll_int(&d, 1, 4);
        const char *a = shape_text(&texts, shape, ""), *b = shape_text(&texts, other, "");
        const char *order = random_axes(&texts, &d, shape.rank, shape.rank);
        check_case(&(op_case){arena_format(&texts, "%s joins %s on %d, then%s", a, b, axis, order),
                              {a, b},
                              .steps = {DO(concat, .axis = axis), DO(transpose, .axes = order)}});
    }
    arena_free(&texts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shapes),
        cmocka_unit_test(test_reductions),
        cmocka_unit_test(test_losses),
        cmocka_unit_test(test_lengths_around_chains),
        cmocka_unit_test(test_random_reductions),
        cmocka_unit_test(test_random_concats_and_transposes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
