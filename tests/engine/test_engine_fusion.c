/* Norms that move into the convolutions around them: as a prologue, and on the CPU as a sequel.
 * The targets include `ref` without fusion, which the op tests hold to the maths. */
#include "run/executor.h"
#include "support/dice.h"
#include "support/rig.h"
#include "support/testing.h"

enum { SAMPLES = 2 };

typedef keel_tensor *activation(keel_graph *g, keel_tensor *x);

/* A 1x1 convolution to `channels`, a norm, an activation, the convolution under test and a norm. */
typedef struct block_case {
    const char *name;
    int height, width, channels;
    activation *activate; /* optional */
    keel_conv_options conv;
    bool residual, pooled;
} block_case;

#define SAME(n) .size = {n, n}, .padding = {(n) / 2, (n) / 2, (n) / 2, (n) / 2}

static const block_case cases[] = {
    {"padding stays zero", 5, 6, 3, keel_relu, .conv = {4, .window = {SAME(3)}}},
    {"no activation", 5, 6, 17, NULL, .conv = {4, .window = {SAME(3), .stride = {2, 2}}}},
    {"a clamp, before groups", 4, 5, 38, keel_relu6, .conv = {6, .window = {SAME(3)}, .groups = 2}},
    {"an activation that no prologue has", 4, 5, 3, keel_tanh, .conv = {4, .window = {SAME(3)}}},
    {"a single tap under a stride", 7, 8, 5, keel_relu,
     .conv = {4, .window = {{1, 1}, {2, 3}, .padding = {1, 2, 2, 4}}}},
    {"a second reader", 4, 5, 3, keel_relu, .conv = {3, .window = {SAME(3)}}, .residual = true},
    {"a pool", 7, 6, 19, keel_relu, .conv = {19, .window = {SAME(1)}}, .pooled = true},
    {"chains that end inside lines", 29, 31, 5, keel_relu, .conv = {7, .window = {SAME(3)}}},
    {"phases across tasks", 41, 43, 3, keel_relu,
     .conv = {9, .window = {SAME(3), .stride = {2, 2}}}},
    {"channels that crowd the cache", 3, 4, 128, keel_relu, .conv = {70, .window = {SAME(1)}}},
    {"several shares of the channels", 13, 14, 400, keel_relu, .conv = {2, .window = {SAME(1)}}},
    {"depthwise", 23, 25, 19, keel_relu6, .conv = {19, .window = {SAME(3)}, .groups = 19}},
    {"depthwise, in several shares", 5, 6, 270, keel_relu,
     .conv = {270, .window = {SAME(3), .stride = {2, 2}}, .groups = 270}},
};

static rig build(const block_case *c) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, c->height, c->width, 1));
    keel_graph *g = r.g;
    keel_tensor *x =
        keel_conv(g, "first", r.x, (keel_conv_options){c->channels, .window = {SAME(1)}});
    x = keel_batch_norm(g, "norm", x, (keel_norm_options){0});
    if (c->activate) x = c->activate(g, x);
    if (c->pooled) x = keel_max_pool(g, x, (keel_window){SAME(3), .stride = {2, 2}});
    keel_tensor *y = keel_conv(g, "second", x, c->conv);
    if (c->residual) y = keel_add(g, y, x);
    y = keel_batch_norm(g, "last", y, (keel_norm_options){0});
    r.loss = keel_global_pool(g, keel_sigmoid(g, y));
    return r;
}

static uint64_t trained(const block_case *c, const target *t) {
    static float x[SAMPLES * 41 * 43];
    roll_floats(&(dice){1}, x, COUNT(x), -1, 1);
    rig r = build(c);
    rig_start(&r, t, training_by(KEEL_MOMENTUM, SAMPLES));
    /* Large enough to reach the top of a clamp, and with a shift that padding must not get. */
    rig_fill(&r, "norm.weight", 5);
    rig_fill(&r, "norm.bias", 1);
    ASSERT_OK(rig_train(&r, SAMPLES, x, 0.1, NULL));
    uint64_t fingerprint = rig_fingerprint(&r);
    rig_free(&r);
    return fingerprint;
}

static void test_fused_norms_change_no_bit(void **state) {
    (void)state;
    for (const block_case *c = cases; c < cases + COUNT(cases); c++) {
        uint64_t wanted = trained(c, &usual_target);
        EACH_TARGET(t) {
            if (trained(c, t) != wanted) FAIL_TEST("%s: %s trains differently", c->name, t->name);
        }
    }
}

static keel_status count_images(void *context, const watched_piece *piece, keel_error *error) {
    (void)error;
    *(int *)context +=
        piece->first == 0 && piece->origin.pass == PASS_FORWARD &&
        piece->sample_elements == (int64_t)cases[0].height * cases[0].width * cases[0].channels;
    return KEEL_OK;
}

static keel_status load_zeros(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    (void)context, (void)first, (void)error;
    for (int64_t i = 0; i < count * cases[0].height * cases[0].width; i++)
        ((float *)data[0])[i] = 0;
    return KEEL_OK;
}

/* How many tensors the size of the first convolution's result a forward pass writes. */
static int images_written(bool no_fusion) {
    int count = 0;
    rig r = build(&cases[0]);
    r.store = target_store(&usual_target, 1);
    executor_options options = {training_by(KEEL_SGD, SAMPLES), .no_fusion = no_fusion,
                                .watch = {count_images, &count}};
    options.run.loss = r.loss;
    ASSERT_OK(executor_create(r.store, r.g, &options, &r.run, &last_error));
    batch_source batch = {SAMPLES, &r.x, 1, .load = load_zeros};
    ASSERT_OK(executor_train(r.run, &batch, 0.1, &(step_result){0}, &last_error));
    rig_free(&r);
    return count;
}

static void test_a_norm_before_a_convolution_is_never_stored(void **state) {
    (void)state;
    assert_true(images_written(true) >= 3);
    assert_int_equal(images_written(false), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fused_norms_change_no_bit),
        cmocka_unit_test(test_a_norm_before_a_convolution_is_never_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
