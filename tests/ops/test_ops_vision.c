/* The ops that detectors and segmentation nets add: transposed convolution, resizing, slices and
 * the choice of a row's largest. */
#include "support/oracle/op_case.h"
#include "support/testing.h"

#define SPREAD(filters, ...) DO(conv_transpose, .units = (filters), .window = {.size = __VA_ARGS__})
#define BILINEAR(...) DO(resize, .window.size = {__VA_ARGS__})
#define NEAREST(...) DO(resize, .window.size = {__VA_ARGS__}, .interpolation = KEEL_NEAREST)
#define SLICE(along, ...) DO(slice, .axis = (along), .range = {__VA_ARGS__})

static const op_case transposed[] = {
    {"doubling", {"2x3x4x9"}, {SPREAD(17, {2, 2}, .stride = {2, 2})}, .out = "2x6x8x17"},
    {"overlapping",
     {"1x4x3x5"},
     {SPREAD(3, {4, 4}, .stride = {2, 2}, .padding = {1, 1, 1, 1})},
     .out = "1x8x6x3"},
    {"uneven padding",
     {"1x3x3x2"},
     {SPREAD(3, {3, 3}, .stride = {2, 1}, .padding = {1, 0, 0, 2})},
     .out = "1x6x3x3"},
    {"gaps",
     {"1x3x2x2"},
     {SPREAD(3, {1, 2}, .stride = {3, 4}, .dilation = {1, 2})},
     .out = "1x7x7x3"},
    {"groups",
     {"1x3x3x6"},
     {DO(conv_transpose, .units = 4, .groups = 2, .window = {{2, 2}, .stride = {2, 2}})},
     .out = "1x6x6x4"},
    {"depthwise",
     {"1x3x3x9"},
     {DO(conv_transpose, .units = 9, .groups = 9, .window = {{3, 3}, .stride = {2, 2}})},
     .out = "1x7x7x9"},
    {"between norms",
     {"Nx3x3x4"},
     {DO(batch_norm), DO(relu), SPREAD(5, {2, 2}, .stride = {2, 2}), DO(batch_norm), DO(relu)},
     .out = "Nx6x6x5",
     .samples = 3},

    {"of a table", {"4x8"}, {SPREAD(3, {2, 2})}, .error = "[4,8]"},
    {"all padding", {"1x1x1x3"}, {SPREAD(3, {2, 2}, .padding = {1, 1})}, .error = "leaves nothing"},
};

static const op_case resized[] = {
    {"bilinear, doubling", {"2x3x4x17"}, {BILINEAR(6, 8)}, .out = "2x6x8x17"},
    {"bilinear, from one pixel", {"2x1x1x3"}, {BILINEAR(3, 2)}, .out = "2x3x2x3"},
    {"bilinear, to one pixel", {"1x4x5x3"}, {BILINEAR(1, 1)}, .out = "1x1x1x3"},
    {"bilinear, unchanged", {"1x4x5x3"}, {BILINEAR(4, 5)}, .out = "1x4x5x3"},
    {"bilinear, of u8", {"Nx2x2x3 u8"}, {BILINEAR(5, 3)}, .samples = 3, .forward_only = true},
    {"nearest, doubling", {"2x3x4x17"}, {NEAREST(6, 8)}, .out = "2x6x8x17"},
    {"nearest keeps an infinity to itself",
     {"Nx2x2x1 = 1 inf 3 4"},
     {NEAREST(4, 4)},
     .forward_only = true},

    {"of a table", {"4x8"}, {BILINEAR(2, 2)}, .error = "[4,8]"},
    {"to nothing", {"1x4x4x1"}, {NEAREST(0, 2)}, .error = "0x2"},
    {"too large", {"1x4x4x1"}, {BILINEAR(2, 16385)}, .error = "16384"},
};

static const op_case slices[] = {
    {"the start", {"3x5x7"}, {SLICE(-1, 0, 4)}, .out = "3x5x4"},
    {"the end", {"3x5x7"}, {SLICE(2, 4, 7), DO(exp)}, .out = "3x5x3"},
    {"the middle", {"3x5x7"}, {DO(tanh), SLICE(1, 2, 3)}, .out = "3x1x7"},
    {"all", {"4x2"}, {SLICE(0, 0, 4)}, .out = "4x2"},
    {"of a batch", {"Nx6"}, {DO(dense, .units = 9), SLICE(1, 2, 7)}, .out = "Nx5", .samples = 4},

    {"beyond the end", {"4x2"}, {SLICE(1, 1, 3)}, .error = "[4,2]"},
    {"nothing", {"4x2"}, {SLICE(1, 1, 1)}, .error = "[4,2]"},
    {"along the batch", {"Nx2"}, {SLICE(0, 0, 1)}, .error = "[N,2]"},
};

#define KEEP {DO(keep_largest)}, .samples = 7, .forward_only = true
static const op_case largest[] = {
    {"any count", {"Nx300", "Nx1 = 0 1 7.9 299 300 1e10 -2"}, KEEP},
    {"ties", {"Nx40 ties", "Nx1 = 1 5 9 20 33 39 nan"}, KEEP},
    {"special values", {"Nx8 = -0 0 -inf nan 1e-40 inf -nan -1e-40", "Nx1 = 1 2 3 4 5 6 7"}, KEEP},
    {"rows of one", {"Nx1", "Nx1 = 0 1"}, KEEP},

    {"a count for each score", {"3x4", "3x4"}, {DO(keep_largest)}, .error = "[3,4]"},
};

static void test_transposed_convolution(void **state) {
    (void)state;
    CHECK_CASES(transposed);
}

static void test_resize(void **state) {
    (void)state;
    CHECK_CASES(resized);
}

static void test_random_resizes(void **state) {
    (void)state;
    arena texts = {0};
    dice d = {6};
    for (int i = 0; i < 30; i++) {
        op_step s = DO(resize, .interpolation = i % 3 ? KEEL_BILINEAR : KEEL_NEAREST);
        keel_shape x = KEEL_SHAPE(1 + i % 2, 0, 0, 1 + i % 9);
        for (int axis = 0; axis < 2; axis++) {
            x.dim[1 + axis] = roll_int(&d, 1, 9);
            s.window.size[axis] = roll_int(&d, 1, 11);
        }
        const char *image = shape_text(&texts, x, "");
        const char *name = arena_format(&texts, "resize %d: %s to %dx%d", i, image,
                                        s.window.size[0], s.window.size[1]);
        check_case(&(op_case){name, {image}, .steps = {s}});
    }
    arena_free(&texts);
}

static void test_slices(void **state) {
    (void)state;
    CHECK_CASES(slices);
}

static void test_keep_largest(void **state) {
    (void)state;
    CHECK_CASES(largest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_transposed_convolution), cmocka_unit_test(test_resize),
        cmocka_unit_test(test_random_resizes),         cmocka_unit_test(test_slices),
        cmocka_unit_test(test_keep_largest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
