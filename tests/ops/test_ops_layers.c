/* Pooling and batch norm, and layers in the combinations that get fused or rewritten. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define MAX_POOL(...) DO(max_pool, .window = {.size = __VA_ARGS__})
#define AVERAGE(...) DO(average_pool, .window = {.size = __VA_ARGS__})
#define HALVING {2, 2}, .stride = {2, 2}
#define OVERLAPPING {3, 3}, .stride = {2, 2}, .padding = {1, 1, 1, 1}
#define CONV_3X3(filters)                                                                          \
    DO(conv, .units = (filters), .window = {.size = {3, 3}, .padding = {1, 1, 1, 1}})

static const op_case pools[] = {
    {"max, halving", {"2x6x8x17"}, {MAX_POOL(HALVING)}, .out = "2x3x4x17"},
    {"max, a row left over", {"2x7x5x33"}, {MAX_POOL(HALVING)}, .out = "2x3x2x33"},
    {"max, overlapping", {"2x7x8x19"}, {MAX_POOL(OVERLAPPING)}, .out = "2x4x4x19"},
    {"max, at the default stride", {"1x7x6x3"}, {MAX_POOL({3, 2})}, .out = "1x2x3x3"},
    {"max, at stride 1", {"1x5x6x3"}, {MAX_POOL({3, 2}, .stride = {1, 1})}, .out = "1x3x5x3"},
    {"max, with gaps", {"1x9x9x5"}, {MAX_POOL({2, 2}, .stride = {3, 4})}, .out = "1x3x2x5"},
    {"max of one", {"1x3x3x5"}, {MAX_POOL({1, 1})}, .out = "1x3x3x5"},
    {"max of more than 256",
     {"1x18x19x3"},
     {MAX_POOL({17, 18}, .stride = {1, 1})},
     .out = "1x2x2x3"},
    {"max ignores padding", {"1x4x4x5 negative"}, {MAX_POOL(OVERLAPPING)}, .out = "1x2x2x5"},
    {"max, enough for threads", {"4x24x24x17"}, {MAX_POOL(HALVING)}, .out = "4x12x12x17"},
    {"max, ties", {"2x6x6x17 ties"}, {MAX_POOL(HALVING)}, .at_kinks = true},
    {"max, overlapping ties", {"2x7x7x17 ties"}, {MAX_POOL(OVERLAPPING)}, .at_kinks = true},
    {"max, all equal", {"1x5x5x3 = 0"}, {MAX_POOL(OVERLAPPING)}, .at_kinks = true},
    {"max passes a NaN on",
     {"Nx6x6x17 = 1 2 nan 3 -inf 5 6 7 8 9 10"},
     {MAX_POOL(HALVING)},
     .forward_only = true},
    {"max of -inf", {"Nx3x3x2 = -inf"}, {MAX_POOL(OVERLAPPING)}, .forward_only = true},
    {"max of u8", {"Nx4x4x3 u8"}, {MAX_POOL(HALVING)}, .samples = 3, .forward_only = true},

    {"average, halving", {"2x6x8x17"}, {AVERAGE(HALVING)}, .out = "2x3x4x17"},
    {"average ignores padding", {"2x7x8x19"}, {AVERAGE(OVERLAPPING)}, .out = "2x4x4x19"},
    {"average, with gaps", {"1x9x9x5"}, {AVERAGE({2, 2}, .stride = {3, 4})}, .out = "1x3x2x5"},
    {"average, uneven",
     {"1x4x4x3"},
     {AVERAGE({3, 2}, .stride = {1, 1}, .padding = {2, 0, 0, 1})},
     .out = "1x4x4x3"},
    {"average of u8", {"Nx4x4x3 u8"}, {AVERAGE(HALVING)}, .samples = 3, .forward_only = true},

    {"global", {"3x7x7x33"}, {DO(global_pool)}, .out = "3x33"},
    {"global, one pixel", {"3x1x1x5"}, {DO(global_pool)}, .out = "3x5"},
    {"global, three chains", {"2x17x16x5 positive"}, {DO(global_pool)}, .out = "2x5"},
    {"global, one channel", {"2x65x65x1"}, {DO(global_pool)}, .out = "2x1"},

    {"max of a table", {"4x8"}, {MAX_POOL(HALVING)}, .error = "[4,8]"},
    {"global of a table", {"4x8"}, {DO(global_pool)}, .error = "[4,8]"},
    {"a pool beyond the image", {"1x1x4x3"}, {AVERAGE(HALVING)}, .error = "[1,1,4,3]"},
    {"an empty pool", {"1x4x4x3"}, {MAX_POOL({0, 2})}, .error = "window"},
    {"a dilated pool", {"1x6x6x3"}, {MAX_POOL({2, 2}, .dilation = {2, 2})}, .error = "dilat"},
    {"a pool of padding", {"1x4x4x3"}, {AVERAGE({2, 2}, .padding = {2})}, .error = "padding"},
};

static const op_case norms[] = {
    {"one row", {"1x5"}, {DO(batch_norm)}, .out = "1x5"},
    {"two rows", {"2x5"}, {DO(batch_norm)}, .out = "2x5"},
    {"one channel", {"300x1"}, {DO(batch_norm)}, .out = "300x1"},
    {"a chain less one", {"127x15"}, {DO(batch_norm)}, .out = "127x15"},
    {"a full chain", {"128x16"}, {DO(batch_norm)}, .out = "128x16"},
    {"a chain plus one", {"129x17"}, {DO(batch_norm)}, .out = "129x17"},
    {"seven chains", {"3x17x16x5 wide"}, {DO(batch_norm)}, .out = "3x17x16x5"},
    {"more channels than a block", {"5x530"}, {DO(batch_norm)}, .out = "5x530"},
    {"enough for threads", {"4x16x17x33"}, {DO(batch_norm)}, .out = "4x16x17x33"},
    {"a mean far beyond the deviation", {"300x17 offset"}, {DO(batch_norm)}, .out = "300x17"},
    {"a constant channel", {"130x2 = 3 0"}, {DO(batch_norm)}, .out = "130x2"},
    {"settings", {"9x4"}, {DO(batch_norm, .norm = {0.5f, 0.1f})}, .out = "9x4"},
    {"a batch", {"Nx3x4"}, {DO(batch_norm)}, .out = "Nx3x4", .samples = 50},
    {"a batch of u8", {"Nx3x3x2 u8"}, {DO(batch_norm)}, .out = "Nx3x3x2", .samples = 5},

    {"norm of a scalar", {"scalar"}, {DO(batch_norm)}, .error = "layer0"},
    {"channels that are the batch", {"N"}, {DO(batch_norm)}, .error = "[N]"},
    {"momentum above 1", {"4x8"}, {DO(batch_norm, .norm.momentum = 1.5f)}, .error = "momentum"},
    {"negative epsilon", {"4x8"}, {DO(batch_norm, .norm.epsilon = -1)}, .error = "epsilon"},
};

static const op_case networks[] = {
    {"a perceptron",
     {"Nx9", "N labels"},
     {DO(dense, .units = 33), DO(elu, .factor = 1), DO(dense, .units = 17), DO(relu),
      DO(dense, .units = 9), DO(softmax), DO(cross_entropy)},
     .out = "N",
     .samples = 13},
    {"an activation after several depth blocks",
     {"7x600"},
     {DO(dense, .units = 17), DO(relu), DO(multiply, .twice = true)},
     .out = "7x17"},
    {"an activation before a dense layer",
     {"7x20"},
     {DO(tanh), DO(dense, .units = 5)},
     .out = "7x5"},
    {"a dense layer scaled by a column",
     {"7x20", "7x1"},
     {DO(dense, .units = 19), DO(multiply), DO(sigmoid)},
     .out = "7x19"},
    {"a dense layer that is stretched",
     {"7x20", "3x7x5"},
     {DO(dense, .units = 1), DO(add)},
     .out = "3x7x5"},
    {"a convolutional network",
     {"Nx6x6x3", "N labels"},
     {CONV_3X3(17), DO(batch_norm), DO(relu), MAX_POOL(HALVING), DO(flatten), DO(dense, .units = 3),
      DO(softmax), DO(cross_entropy)},
     .out = "N",
     .samples = 5},
    {"a residual block",
     {"2x5x5x7"},
     {CONV_3X3(7), DO(batch_norm), DO(relu6), CONV_3X3(7), DO(batch_norm),
      DO(add, .with_first = true), DO(relu), DO(global_pool)},
     .out = "2x7"},
    {"padding stays zero after an activation",
     {"1x4x4x3"},
     {DO(exp), CONV_3X3(5)},
     .out = "1x4x4x5"},
    {"a skip connection",
     {"2x4x4x3"},
     {CONV_3X3(5), DO(leaky_relu, .factor = 0.1f), DO(concat, .with_first = true, .axis = -1),
      CONV_3X3(4), AVERAGE(HALVING)},
     .out = "2x2x2x4"},
    {"two norms", {"40x5"}, {DO(batch_norm), DO(tanh), DO(batch_norm)}, .out = "40x5"},
};

static void test_pools(void **state) {
    (void)state;
    CHECK_CASES(pools);
}

static void test_batch_norm(void **state) {
    (void)state;
    CHECK_CASES(norms);
}

static void test_networks(void **state) {
    (void)state;
    CHECK_CASES(networks);
}

static void test_random_pools(void **state) {
    (void)state;
    static const int channels[] = {1, 3, 8, 15, 16, 17, 35};
    arena texts = {0};
    dice d = {4};
    for (int i = 0; i < 45; i++) {
        bool average = i % 3 == 0, ties = i % 3 == 1;
        op_step s = {.op = average ? twin_average_pool : twin_max_pool};
        keel_window *w = &s.window;
        keel_shape x = KEEL_SHAPE(1 + i % 2, 0, 0, ROLL_ONE_OF(&d, channels));
        for (size_t axis = 0; axis < 2; axis++) {
            w->size[axis] = roll_int(&d, 1, 4);
            w->stride[axis] = roll_int(&d, 1, 4);
            int before = w->padding[2 * axis] = roll_int(&d, 0, w->size[axis] - 1);
            int after = w->padding[2 * axis + 1] = roll_int(&d, 0, w->size[axis] - 1);
            x.dim[1 + axis] = max_i64(1, w->size[axis] - before - after) + roll_int(&d, 0, 7);
        }
        const char *image = shape_text(&texts, x, ties ? "ties" : "");
        const char *name =
            arena_format(&texts, "%s of %s, %dx%d, stride %dx%d, pad %d%d%d%d",
                         average ? "average" : "max", image, w->size[0], w->size[1], w->stride[0],
                         w->stride[1], w->padding[0], w->padding[1], w->padding[2], w->padding[3]);
        check_case(&(op_case){name, {image}, {s}, .at_kinks = ties});
    }
    arena_free(&texts);
}

static void test_random_norms(void **state) {
    (void)state;
    arena texts = {0};
    dice d = {5};
    for (int i = 0; i < 12; i++) {
        int rows = roll_int(&d, 3, 700), channels = roll_int(&d, 1, 35);
        const char *x = shape_text(&texts, KEEL_SHAPE(rows, channels), i % 2 ? "positive" : "");
        check_case(
            &(op_case){arena_format(&texts, "norm of %s", x), {x}, .steps = {DO(batch_norm)}});
    }
    arena_free(&texts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pools),        cmocka_unit_test(test_batch_norm),
        cmocka_unit_test(test_networks),     cmocka_unit_test(test_random_pools),
        cmocka_unit_test(test_random_norms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
