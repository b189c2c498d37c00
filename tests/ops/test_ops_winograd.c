/* Winograd's convolution and its gradients, against plain sums in double precision. Its error is
 * spread over a tile, so it is measured against the size of the whole tensor, not of each element
 * as the op table does. */
#include <math.h>

#include "ops/ops.h"
#include "support/dice.h"
#include "support/rig.h"
#include "support/testing.h"

static const keel_window same_3x3 = {{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};

typedef struct layer_case {
    const char *name;
    int samples, height, width, inputs, outputs;
} layer_case;

enum { IMAGE, FILTER, RESULT, TENSORS };

/* The operand, and what comes out in its shape: the result itself, or a gradient. */
typedef struct tensor {
    const char *what;
    size_t count;
    float *given, *got, *got_on_ref;
    double *wanted;
} tensor;

static tensor random_tensor(arena *a, dice *d, const char *what, int count, double low) {
    size_t n = (size_t)count;
    tensor t = {what,
                n,
                ARENA_NEW(a, float, n),
                ARENA_NEW(a, float, n),
                ARENA_NEW(a, float, n),
                ARENA_NEW(a, double, n)};
    roll_floats(d, t.given, n, low, 1);
    return t;
}

static void add_products(const layer_case *c, tensor *t, int from, int to, int tap) {
    for (int k = 0; k < c->outputs; k++)
        for (int i = 0; i < c->inputs; i++) {
            int x = from * c->inputs + i, w = (k * c->inputs + i) * 9 + tap,
                y = to * c->outputs + k;
            t[RESULT].wanted[y] += (double)t[IMAGE].given[x] * t[FILTER].given[w];
            t[IMAGE].wanted[x] += (double)t[RESULT].given[y] * t[FILTER].given[w];
            t[FILTER].wanted[w] += (double)t[RESULT].given[y] * t[IMAGE].given[x];
        }
}

static void convolve(const layer_case *c, tensor *t) {
    for (int pixel = 0; pixel < c->samples * c->height * c->width; pixel++)
        for (int tap = 0; tap < 9; tap++) {
            int down = tap / 3 - 1, right = tap % 3 - 1;
            int y = pixel / c->width % c->height + down, x = pixel % c->width + right;
            if (y >= 0 && y < c->height && x >= 0 && x < c->width)
                add_products(c, t, pixel + down * c->width + right, pixel, tap);
        }
}

/* The input is the gradient of the result. After one step, a velocity is a gradient. */
static void run_layer(const layer_case *c, tensor *t, const target *on) {
    keel_shape image = KEEL_SHAPE(c->samples, c->height, c->width, c->inputs);
    keel_shape flat = KEEL_SHAPE((int64_t)t[RESULT].count);
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, flat.dim[0]));
    r.y = keel_conv(r.g, "conv", keel_parameter(r.g, "image", image, (keel_init){0}),
                    (keel_conv_options){c->outputs, same_3x3, .no_bias = true});
    keel_tensor *products = keel_multiply(r.g, r.x, keel_reshape(r.g, r.y, flat));
    r.loss = keel_reduce(r.g, products, KEEL_SUM, (int[]){1}, 1);
    rig_start(&r, on, training_by(KEEL_MOMENTUM, 1));
    ASSERT_OK(keel_store_set(r.store, "image", t[IMAGE].given, t[IMAGE].count, &last_error));
    ASSERT_OK(
        keel_store_set(r.store, "conv.weight", t[FILTER].given, t[FILTER].count, &last_error));
    ASSERT_OK(rig_train(&r, 1, t[RESULT].given, 0, t[RESULT].got));
    ASSERT_OK(keel_store_get(r.store, "image/velocity", t[IMAGE].got, t[IMAGE].count, &last_error));
    ASSERT_OK(keel_store_get(r.store, "conv.weight/velocity", t[FILTER].got, t[FILTER].count,
                             &last_error));
    rig_free(&r);
}

static void check_error(const layer_case *c, const tensor *t) {
    double size = 0, squares = 0, worst = 0;
    for (size_t i = 0; i < t->count; i++) {
        double miss = fabs(t->got_on_ref[i] - t->wanted[i]);
        size += t->wanted[i] * t->wanted[i];
        squares += miss * miss;
        worst = fmax(worst, miss);
    }
    double typical = sqrt(squares / size), largest = worst / sqrt(size / (double)t->count);
    print_message("%s: %s is off by %.1e of its size, and at worst %.1e\n", c->name, t->what,
                  typical, largest);
    assert_true(typical < 1.5e-6 && largest < 1.5e-5);
}

static void test_all_three_directions(void **state) {
    (void)state;
    static const layer_case cases[] = {
        {"whole tiles", 2, 8, 8, 32, 32},
        {"tiles over the edge", 3, 7, 10, 32, 48},
        {"one pixel in a tile", 1, 9, 13, 48, 32},
        {"the widest", 1, 7, 7, 256, 64},
    };
    for (const layer_case *c = cases; c < cases + COUNT(cases); c++) {
        assert_true(winograd_pays(KEEL_SHAPE(c->samples, c->height, c->width, c->inputs),
                                  KEEL_SHAPE(3, 3, c->inputs, c->outputs), same_3x3, true));
        arena a = {0};
        dice d = {7};
        int pixels = c->samples * c->height * c->width;
        /* An image is seldom negative, since it follows a ReLU. */
        tensor t[TENSORS] = {
            random_tensor(&a, &d, "the image's gradient", pixels * c->inputs, 0),
            random_tensor(&a, &d, "the filter's gradient", 9 * c->inputs * c->outputs, -1),
            random_tensor(&a, &d, "the result", pixels * c->outputs, -1)};
        convolve(c, t);
        EACH_TARGET(on) {
            run_layer(c, t, on);
            for (int i = 0; i < TENSORS; i++)
                check_like_ref(t[i].what, on, t[i].got, t[i].got_on_ref, t[i].count);
        }
        for (int i = 0; i < TENSORS; i++) check_error(c, &t[i]);
        arena_free(&a);
    }
}

/* Some targets do not fuse. A shift above zero would show in the padding, were it applied there. */
static void test_a_fused_norm_changes_no_bit(void **state) {
    (void)state;
    enum { SAMPLES = 5, VALUES = SAMPLES * 9 * 10 * 32 };
    static float x[VALUES], y[VALUES], on_ref[VALUES];
    roll_floats(&(dice){8}, x, VALUES, -1, 1);
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 9, 10, 32));
    keel_tensor *image = keel_relu(r.g, keel_batch_norm(r.g, "norm", r.x, (keel_norm_options){0}));
    r.loss = r.y =
        keel_conv(r.g, "conv", image, (keel_conv_options){32, same_3x3, .no_bias = true});
    EACH_TARGET(on) {
        rig_start(&r, on, training_by(KEEL_SGD, SAMPLES));
        rig_fill(&r, "norm.bias", 0.25F);
        for (int step = 0; step < 2; step++) ASSERT_OK(rig_train(&r, SAMPLES, x, 0.1, y));
        check_like_ref("the second step's result", on, y, on_ref, VALUES);
        rig_stop(&r);
    }
    rig_free(&r);
}

static void test_other_convolutions_stay_direct(void **state) {
    (void)state;
    keel_shape image = KEEL_SHAPE(KEEL_BATCH, 14, 14, 256), filter = KEEL_SHAPE(3, 3, 256, 256);
    keel_window strided = same_3x3, dilated = same_3x3, lopsided = same_3x3;
    strided.stride[1] = dilated.dilation[0] = lopsided.padding[3] = 2;
    assert_true(winograd_pays(image, filter, same_3x3, true));
    assert_false(winograd_pays(image, filter, same_3x3, false));
    assert_false(winograd_pays(image, filter, strided, true));
    assert_false(winograd_pays(image, filter, dilated, true));
    assert_false(winograd_pays(image, filter, lopsided, true));
    assert_false(winograd_pays(image, KEEL_SHAPE(3, 3, 128, 256), same_3x3, true));
    assert_false(winograd_pays(image, KEEL_SHAPE(3, 3, 256, 250), same_3x3, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_all_three_directions),
                                       cmocka_unit_test(test_a_fused_norm_changes_no_bit),
                                       cmocka_unit_test(test_other_convolutions_stay_direct)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
