/* Fluid spells a layer as several ops on NCHW images. They must compile to no more work than the
 * engine's own layers, which is counted here as the bytes that a step's launches touch. */
#include "fluid/scope.h"
#include "programs.h"
#include "run/executor_parts.h"
#include "support/targets.h"

enum { SAMPLES = 16, SIDE = 16 };

/* clang-format off */
#define WEIGHTS(X)                                                                                 \
    X("f1", "[8, 1, 3, 3]") X("b1", "[8]") X("f2", "[16, 8, 3, 3]") X("scale", "[16]")             \
    X("shift", "[16]") X("w1", "[576, 32]") X("b2", "[32]") X("w2", "[32, 10]") X("b3", "[10]")
#define OTHERS(X) X("mean", "[16]") X("variance", "[16]") X("rate", "[1]")
#define DECLARE(name, shape) "," STORED(name, shape)
#define START(name, shape) "," FILL(name, shape, "0.01")
#define TRAIN(name, shape)                                                                         \
    "," OP("sgd", SLOT("Param", name) "," SLOT("Loss", "loss") "," SLOT("LearningRate", "rate"), "", "")
#define CONV(x, filter) OP("conv2d", SLOT("Input", x) "," SLOT("Filter", filter), SLOT("Output", "h"), "")
#define BIAS(name) OP("elementwise_add", SLOT("X", "h") "," SLOT("Y", name), SLOT("Out", "h"), "'axis': 1")

static const char variables[] =
    "{'name': 'x', 'shape': [-1, 1, 16, 16]}, {'name': 'label', 'dtype': 'int64', 'shape': [-1, 1]}"
    WEIGHTS(DECLARE) OTHERS(DECLARE);
static const char startup[] = FILL("rate", "[1]", "0") WEIGHTS(START) OTHERS(START);
static const char network[] =
    CONV("x", "f1") "," BIAS("b1") "," UNARY("relu", "h", "h", "") "," CONV("h", "f2") ","
    OP("batch_norm", SLOT("X", "h") "," SLOT("Scale", "scale") "," SLOT("Bias", "shift") ","
       SLOT("Mean", "mean") "," SLOT("Variance", "variance"), SLOT("Y", "h"), "") ","
    UNARY("relu", "h", "h", "") "," UNARY("pool2d", "h", "h", "'ksize': [2, 2], 'strides': [2, 2]") ","
    BINARY("mul", "h", "w1", "h") "," BIAS("b2") "," UNARY("elu", "h", "h", "") ","
    BINARY("mul", "h", "w2", "h") "," BIAS("b3") "," UNARY("softmax", "h", "h", "") ","
    OP("cross_entropy2", SLOT("X", "h") "," SLOT("Label", "label"), SLOT("Y", "h"), "") ","
    UNARY("mean", "h", "loss", "") WEIGHTS(TRAIN);
/* clang-format on */

static float pixels[SAMPLES * SIDE * SIDE];
static int32_t labels[SAMPLES];

static int64_t bytes_touched(const executor *e) {
    const program *code = &e->programs[0]->bound.code;
    int64_t bytes = 0;
    for (size_t i = 0; i < code->launch_count; i++)
        for (int slot = 0; slot < code->launches[i].footprint.operand_count; slot++)
            bytes += code->launches[i].footprint.bytes[slot];
    return bytes;
}

static int64_t bytes_in_fluid(void) {
    keel_scope *scope;
    ASSERT_OK(keel_scope_create(&scope, &last_error));
    keel_array feeds[] = {{"x", KEEL_FLOAT32, KEEL_SHAPE(SAMPLES, 1, SIDE, SIDE), .data = pixels},
                          {"label", KEEL_INT32, KEEL_SHAPE(SAMPLES, 1), .data = labels}};
    const char *in_turn[] = {startup, network};
    for (size_t i = 0; i < COUNT(in_turn); i++) {
        keel_program *p = program_of(variables, in_turn[i]);
        ASSERT_OK(keel_scope_run(scope, p, (keel_scope_options){.store.device = "cpu"}, feeds,
                                 COUNT(feeds), NULL, 0, &last_error));
        keel_program_destroy(p);
    }
    int64_t bytes = bytes_touched(scope->plans[0]->executor);
    keel_scope_destroy(scope);
    return bytes;
}

static int64_t bytes_in_layers(void) {
    keel_graph *g = keel_graph_create();
    keel_tensor *x = keel_input(g, "x", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, 1));
    keel_tensor *label = keel_input(g, "label", KEEL_I32, KEEL_SHAPE(KEEL_BATCH));
    keel_tensor *h =
        keel_relu(g, keel_conv(g, "a", x, (keel_conv_options){8, .window.size = {3, 3}}));
    h = keel_conv(g, "b", h, (keel_conv_options){16, .window.size = {3, 3}, .no_bias = true});
    h = keel_relu(g, keel_batch_norm(g, "c", h, (keel_norm_options){0}));
    h = keel_flatten(g, keel_max_pool(g, h, (keel_window){.size = {2, 2}}));
    h = keel_elu(g, keel_dense(g, "d", h, (keel_dense_options){.units = 32}), 1);
    h = keel_softmax(g, keel_dense(g, "e", h, (keel_dense_options){.units = 10}));
    keel_store *store = target_store(&usual_target, 0);
    keel_run *run = target_run(&usual_target, store, g,
                               (keel_run_options){.loss = keel_cross_entropy(g, h, label)});
    keel_feed feeds[] = {{x, pixels, sizeof pixels}, {label, labels, sizeof labels}};
    ASSERT_OK(keel_run_train(run, (keel_batch){SAMPLES, feeds, .feed_count = COUNT(feeds)}, 0.01,
                             NULL, &last_error));
    int64_t bytes = bytes_touched(run);
    keel_run_destroy(run);
    keel_store_destroy(store);
    keel_graph_destroy(g);
    return bytes;
}

static void test_ops_fuse_as_layers_do(void **unused) {
    (void)unused;
    int64_t own = bytes_in_layers();
    assert_in_range(bytes_in_fluid(), own - own / 100, own + own / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_ops_fuse_as_layers_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
