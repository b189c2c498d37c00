/* Dense layers and convolutions. The edges to cross: tiles of 6 rows by 16 to 64 columns, blocks of
 * 256 to 512 in depth, and the weight gradient's chains of 1024 pixels. A gradient swaps the roles
 * of the three sizes, so each takes its turn at being large. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define CONV(filters, ...) DO(conv, .units = (filters), .window = {.size = __VA_ARGS__})
#define GROUPED(filters, parts, ...)                                                               \
    DO(conv, .units = (filters), .groups = (parts), .window = {.size = __VA_ARGS__})
#define SAME_3X3 {3, 3}, .padding = {1, 1, 1, 1}

static const op_case dense_cases[] = {
    {"one element", {"1x1"}, {DO(dense, .units = 1)}, .out = "1x1"},
    {"one full tile", {"6x32"}, {DO(dense, .units = 16)}, .out = "6x16"},
    {"tile less one", {"5x31"}, {DO(dense, .units = 15)}, .out = "5x15"},
    {"tile plus one", {"7x33"}, {DO(dense, .units = 17)}, .out = "7x17"},
    {"widest tile plus one", {"13x65"}, {DO(dense, .units = 65)}, .out = "13x65"},
    {"no bias", {"7x9"}, {DO(dense, .units = 49, .no_bias = true)}, .out = "7x49"},
    {"a depth of 256", {"7x256"}, {DO(dense, .units = 17)}, .out = "7x17"},
    {"a depth of 257", {"7x257"}, {DO(dense, .units = 33)}, .out = "7x33"},
    {"a depth of 513", {"7x513"}, {DO(dense, .units = 17)}, .out = "7x17"},
    {"several depth blocks", {"2x1301"}, {DO(dense, .units = 18)}, .out = "2x18"},
    {"513 units", {"7x5"}, {DO(dense, .units = 513)}, .out = "7x513"},
    {"1100 units", {"2x17"}, {DO(dense, .units = 1100)}, .out = "2x1100"},
    {"one full chain of rows", {"1024x3"}, {DO(dense, .units = 5)}, .out = "1024x5"},
    {"a chain of rows plus one", {"1025x7"}, {DO(dense, .units = 17)}, .out = "1025x17"},
    {"five chains of rows", {"4200x2"}, {DO(dense, .units = 3)}, .out = "4200x3"},
    {"enough for threads", {"50x130"}, {DO(dense, .units = 100)}, .out = "50x100"},
    {"panels copied partly on the way", {"13x401"}, {DO(dense, .units = 135)}, .out = "13x135"},
    {"panels copied wholly on the way", {"110x99"}, {DO(dense, .units = 263)}, .out = "110x263"},
    {"rank 1", {"9"}, {DO(dense, .units = 4)}, .out = "4"},
    {"rank 6", {"2x1x3x2x2x9"}, {DO(dense, .units = 4)}, .out = "2x1x3x2x2x4"},
    {"a batch", {"Nx3x9"}, {DO(dense, .units = 20)}, .out = "Nx3x20", .samples = 5},
    {"a batch of u8", {"Nx9 u8"}, {DO(dense, .units = 20)}, .out = "Nx20", .samples = 7},
    {"a batch of i32", {"Nx9 i32"}, {DO(dense, .units = 20)}, .out = "Nx20", .samples = 7},
    {"a NaN stays in its row",
     {"Nx3 = 1 2 3 4 nan 6 7 8 9"},
     {DO(dense, .units = 17)},
     .samples = 8,
     .forward_only = true},

    {"no units", {"4x8"}, {DO(dense, .units = 0)}, .error = "units"},
    {"negative units", {"4x8"}, {DO(dense, .units = -1)}, .error = "units"},
    {"dense of a scalar", {"scalar"}, {DO(dense, .units = 3)}, .error = "layer0"},
    {"dense across the batch", {"N"}, {DO(dense, .units = 3)}, .error = "[N]"},
};

static const op_case conv_cases[] = {
    {"one pixel", {"1x1x1x1"}, {CONV(1, {1, 1})}, .out = "1x1x1x1"},
    {"1x1", {"2x3x5x17"}, {CONV(33, {1, 1})}, .out = "2x3x5x33"},
    {"1x1, strided", {"2x5x6x17"}, {CONV(9, {1, 1}, .stride = {2, 2})}, .out = "2x3x3x9"},
    {"1x1, padded", {"1x2x3x4"}, {CONV(5, {1, 1}, .padding = {1, 0, 2, 1})}, .out = "1x3x6x5"},
    {"unpadded", {"2x6x7x3"}, {CONV(17, {3, 3})}, .out = "2x4x5x17"},
    {"same size", {"2x5x7x5"}, {CONV(49, SAME_3X3)}, .out = "2x5x7x49"},
    {"one channel in", {"2x9x9x1"}, {CONV(32, SAME_3X3)}, .out = "2x9x9x32"},
    {"one channel out", {"2x5x4x33"}, {CONV(1, SAME_3X3)}, .out = "2x5x4x1"},
    {"an oblong window", {"1x6x7x3"}, {CONV(4, {2, 5})}, .out = "1x5x3x4"},
    {"a window the size of the image", {"7x4x5x3"}, {CONV(17, {4, 5})}, .out = "7x1x1x17"},
    {"a window beyond the image", {"3x1x2x3"}, {CONV(4, SAME_3X3)}, .out = "3x1x2x4"},
    {"uneven padding", {"2x5x5x3"}, {CONV(4, {3, 3}, .padding = {0, 1, 2, 0})}, .out = "2x4x5x4"},
    {"padding beyond the window",
     {"1x3x3x2"},
     {CONV(3, {2, 2}, .padding = {3, 2, 2, 4})},
     .out = "1x7x8x3"},
    {"stride", {"2x8x9x4"}, {CONV(17, SAME_3X3, .stride = {2, 2})}, .out = "2x4x5x17"},
    {"two strides", {"2x9x8x3"}, {CONV(5, {3, 3}, .stride = {3, 1})}, .out = "2x3x6x5"},
    {"rows left over", {"1x8x8x3"}, {CONV(5, {3, 3}, .stride = {3, 2})}, .out = "1x2x3x5"},
    {"stride beyond the window",
     {"2x9x9x3"},
     {CONV(5, {2, 2}, .stride = {3, 4})},
     .out = "2x3x2x5"},
    {"dilation", {"2x9x9x3"}, {CONV(5, SAME_3X3, .dilation = {2, 3})}, .out = "2x7x5x5"},
    {"stride equal to dilation",
     {"1x9x9x3"},
     {CONV(5, SAME_3X3, .stride = {2, 2}, .dilation = {2, 2})},
     .out = "1x4x4x5"},
    {"stride prime to dilation",
     {"1x12x11x3"},
     {CONV(5, SAME_3X3, .stride = {3, 2}, .dilation = {2, 3})},
     .out = "1x4x4x5"},
    {"a stem",
     {"1x14x14x3"},
     {CONV(16, {7, 7}, .stride = {2, 2}, .padding = {3, 3, 3, 3})},
     .out = "1x7x7x16"},
    {"without a bias",
     {"1x4x4x3"},
     {DO(conv, .units = 5, .no_bias = true, .window = {.size = {2, 2}})},
     .out = "1x3x3x5"},

    {"edges that skip taps", {"2x4x5x16"}, {CONV(17, SAME_3X3)}, .out = "2x4x5x17"},
    {"nothing but corners", {"3x2x2x16"}, {CONV(16, SAME_3X3)}, .out = "3x2x2x16"},
    {"edges under a stride",
     {"2x6x7x16"},
     {CONV(16, SAME_3X3, .stride = {2, 2})},
     .out = "2x3x4x16"},
    {"edges that see only padding",
     {"1x3x3x16"},
     {CONV(16, {2, 2}, .padding = {2, 3, 1, 2})},
     .out = "1x7x5x16"},
    {"depth blocks of whole taps", {"1x3x3x64"}, {CONV(17, SAME_3X3)}, .out = "1x3x3x17"},
    {"depth blocks of odd taps", {"1x3x4x61"}, {CONV(65, SAME_3X3)}, .out = "1x3x4x65"},
    {"a tap deeper than a block", {"1x3x3x530"}, {CONV(3, {2, 2})}, .out = "1x2x2x3"},
    {"more filters than a block", {"1x3x3x3"}, {CONV(530, {2, 2})}, .out = "1x2x2x530"},
    {"one full chain of pixels", {"1x32x32x2"}, {CONV(3, SAME_3X3)}, .out = "1x32x32x3"},
    {"a chain of pixels plus one", {"1x25x41x2"}, {CONV(17, SAME_3X3)}, .out = "1x25x41x17"},
    {"chains that span images", {"5x21x23x2"}, {CONV(3, SAME_3X3)}, .out = "5x21x23x3"},

    {"two groups", {"2x5x5x6"}, {GROUPED(34, 2, SAME_3X3)}, .out = "2x5x5x34"},
    {"groups at 1x1", {"2x3x3x51"}, {GROUPED(6, 3, {1, 1})}, .out = "2x3x3x6"},
    {"a filter for each group", {"2x4x4x12"}, {GROUPED(4, 4, {2, 2})}, .out = "2x3x3x4"},
    {"depthwise", {"2x6x7x19"}, {GROUPED(19, 19, SAME_3X3)}, .out = "2x6x7x19"},
    {"depthwise, strided",
     {"2x7x8x33"},
     {GROUPED(33, 33, SAME_3X3, .stride = {2, 2})},
     .out = "2x4x4x33"},
    {"depthwise, with a multiplier", {"1x5x5x5"}, {GROUPED(15, 5, SAME_3X3)}, .out = "1x5x5x15"},
    {"depthwise, over two chains", {"2x23x25x3"}, {GROUPED(3, 3, SAME_3X3)}, .out = "2x23x25x3"},

    {"images", {"Nx5x5x3"}, {CONV(8, SAME_3X3)}, .out = "Nx5x5x8", .samples = 3},
    {"images of u8", {"Nx5x5x3 u8"}, {CONV(8, SAME_3X3)}, .out = "Nx5x5x8", .samples = 3},

    {"not an image", {"4x8"}, {CONV(3, {1, 1})}, .error = "[4,8]"},
    {"no filters", {"1x4x4x3"}, {CONV(0, {1, 1})}, .error = "filters"},
    {"no window", {"1x4x4x3"}, {CONV(3, {0, 0})}, .error = "window"},
    {"too large a window", {"1x4x4x3"}, {CONV(3, {5, 3})}, .error = "[1,4,4,3]"},
    {"too large, though strided", {"1x4x4x3"}, {CONV(3, {5, 5}, .stride = {2, 2})}, .error = "fit"},
    {"too dilated a window", {"1x4x4x3"}, {CONV(3, {3, 3}, .dilation = {1, 2})}, .error = "fit"},
    {"a negative stride", {"1x4x4x3"}, {CONV(3, {1, 1}, .stride = {-1, 1})}, .error = "stride"},
    {"negative padding", {"1x4x4x3"}, {CONV(3, {1, 1}, .padding = {0, -1})}, .error = "padding"},
    {"groups that split a channel", {"1x4x4x3"}, {GROUPED(4, 2, {1, 1})}, .error = "groups"},
    {"groups that split a filter", {"1x4x4x4"}, {GROUPED(3, 2, {1, 1})}, .error = "groups"},
    {"negative groups", {"1x4x4x4"}, {GROUPED(4, -2, {1, 1})}, .error = "groups"},
};

static void test_dense(void **state) {
    (void)state;
    CHECK_CASES(dense_cases);
}

static void test_conv(void **state) {
    (void)state;
    CHECK_CASES(conv_cases);
}

/* One below, at or one above a small multiple of `tile`. */
static int near_an_edge(dice *d, int tile, int most_tiles) {
    int edge = tile * roll_int(d, 1, most_tiles);
    return edge + roll_int(d, -1, 1);
}

static void test_random_dense_layers(void **state) {
    (void)state;
    arena texts = {0};
    dice d = {2};
    for (int i = 0; i < 30; i++) {
        int rows = near_an_edge(&d, 6, 3), depth = near_an_edge(&d, 16, 5);
        int units = near_an_edge(&d, 16, 8);
        const char *x = shape_text(&texts, KEEL_SHAPE(rows, depth), "");
        check_case(&(op_case){arena_format(&texts, "dense %s to %d", x, units),
                              {x},
                              .steps = {DO(dense, .units = units, .no_bias = i % 3 == 0)}});
    }
    arena_free(&texts);
}

static void test_random_convolutions(void **state) {
    (void)state;
    static const int channels[] = {1, 2, 3, 7, 16, 17}, filters[] = {1, 3, 8, 15, 17, 33};
    arena texts = {0};
    dice d = {3};
    for (int i = 0; i < 60; i++) {
        op_step s = DO(conv, .groups = i % 3 ? 1 : roll_int(&d, 2, 3));
        keel_window *w = &s.window;
        keel_shape x = KEEL_SHAPE(1 + i % 2, 0, 0, (int64_t)s.groups * ROLL_ONE_OF(&d, channels));
        s.units = s.groups * ROLL_ONE_OF(&d, filters);
        for (size_t axis = 0; axis < 2; axis++) {
            w->size[axis] = roll_int(&d, 1, 4);
            w->stride[axis] = roll_int(&d, 1, 3);
            w->dilation[axis] = roll_int(&d, 1, 3);
            int before = w->padding[2 * axis] = roll_int(&d, 0, 2);
            int after = w->padding[2 * axis + 1] = roll_int(&d, 0, 2);
            int reach = (w->size[axis] - 1) * w->dilation[axis] + 1;
            x.dim[1 + axis] = max_i64(1, reach - before - after) + roll_int(&d, 0, 5);
        }
        const char *image = shape_text(&texts, x, "");
        const char *name = arena_format(
            &texts, "conv %s to %d in %d groups, %dx%d, stride %dx%d, dilation %dx%d, pad %d%d%d%d",
            image, s.units, s.groups, w->size[0], w->size[1], w->stride[0], w->stride[1],
            w->dilation[0], w->dilation[1], w->padding[0], w->padding[1], w->padding[2],
            w->padding[3]);
        check_case(&(op_case){name, {image}, .steps = {s}});
    }
    arena_free(&texts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dense),
        cmocka_unit_test(test_conv),
        cmocka_unit_test(test_random_dense_layers),
        cmocka_unit_test(test_random_convolutions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
