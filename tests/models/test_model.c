#include "graph/shape.h"
#include "graph/summary.h"
#include "models/builtin.h"
#include "support/testing.h"

enum { OUTPUTS = 10 };

static arena memory;
static model described;
static strbuf summary; /* of the last build: each named layer with its shape and parameters */

static int clean_up(void **state) {
    (void)state;
    arena_free(&memory);
    strbuf_free(&summary);
    return 0;
}

static keel_status describe(const char *yaml) {
    setting_reader r = {.memory = &memory};
    setting list;
    described = (model){.name = "custom"};
    if (setting_from_yaml(&r, yaml, "net.yaml", true, &list))
        field_layers.read(&r, &(field){.name = "layers"}, &list, &described.layers);
    return setting_reader_finish(&r, &last_error);
}

static void describe_builtin(const char *name, integer_list hidden) {
    setting_reader r = {.memory = &memory};
    assert_true(builtin_describe(&r, builtin_find(name), hidden, &described));
    ASSERT_OK(setting_reader_finish(&r, &last_error));
}

static keel_status build(keel_shape input) {
    keel_graph *g = keel_graph_create();
    keel_tensor *y = NULL;
    keel_status status =
        model_build(&described, g, keel_input(g, "x", KEEL_F32, input), OUTPUTS, &y, &last_error);
    layer_summaries layers = {0};
    if (status == KEEL_OK) status = graph_summarize(&memory, g, &layers, &last_error);
    strbuf_clear(&summary);
    for (const layer_summary *l = layers.items; l && l < layers.items + layers.count; l++)
        strbuf_format(&summary, "%s %s %lld; ", l->name, show_shape(l->shape).text,
                      (long long)l->parameters);
    keel_graph_destroy(g);
    return status;
}

static void the_builtin_models_have_their_sizes(void **state) {
    (void)state;
    describe_builtin("mlp", (integer_list){(int64_t[]){470, 470}, 2});
    ASSERT_OK(build(KEEL_SHAPE(KEEL_BATCH, 4, 4, 8)));
    assert_string_equal(strbuf_text(&summary),
                        "fc1 [N,470] 60630; fc2 [N,470] 221370; fc3 [N,10] 4710; ");
    assert_string_equal(model_head_name(&described), "fc3");
    describe_builtin("cnn", (integer_list){(int64_t[]){128}, 1});
    ASSERT_OK(build(KEEL_SHAPE(KEEL_BATCH, 28, 28, 1)));
    assert_string_equal(strbuf_text(&summary),
                        "conv1 [N,28,28,32] 288; bn1 [N,28,28,32] 64; conv2 [N,14,14,64] 18432; "
                        "bn2 [N,14,14,64] 128; fc1 [N,128] 401536; fc2 [N,10] 1290; ");
}

static const char every_kind[] =
    "- conv: {filters: 6, size: [2, 3], dilation: [3, 1], padding: same, groups: 2}\n"
    "- relu6\n"
    "- conv: {filters: 4, stride: [2, 1], padding: [0, 1, 2, 0], bias: no, name: conv1}\n"
    "- batch_norm: {momentum: 0.5}\n"
    "- leaky_relu: 0.1\n"
    "- max_pool: [1, 2]\n"
    "- average_pool: {size: 3, stride: 1, padding: [1, 0]}\n"
    "- conv: {filters: 5, size: 1}\n"
    "- global_pool\n"
    "- dropout: 0.25\n"
    "- flatten\n"
    "- dense: 7\n"
    "- sigmoid\n- tanh\n- elu: 2\n- relu:\n"
    "- dense: {name: out}\n";

static void settings_reach_the_graph_and_survive_json(void **state) {
    (void)state;
    ASSERT_OK(describe(every_kind));
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(build(KEEL_SHAPE(KEEL_BATCH, 10, 12, 4)));
        assert_string_equal(strbuf_text(&summary),
                            "conv_2 [N,10,12,6] 78; conv1 [N,5,12,4] 216; bn1 [N,5,12,4] 8; "
                            "conv3 [N,5,4,5] 25; dropout1 [N,5] 0; fc1 [N,7] 42; out [N,10] 80; ");
        assert_true(described.layers.items[3].momentum == 0.5);
        assert_true(described.layers.items[4].slope == 0.1);
        assert_true(described.layers.items[9].rate == 0.25);
        assert_true(described.layers.items[14].alpha == 2);
        json_t *json = model_to_json(&described);
        ASSERT_OK(model_from_json(&memory, json, "w", &described, &last_error));
        json_decref(json);
    }
}

static void bad_layers_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"- relu\n- maxpool", "net.yaml:2: unknown layer 'maxpool'; did you mean 'max_pool'?"},
        {"- conv: {filters: 2, kernel_size: 3}",
         "conv has no key 'kernel_size'; did you mean 'size'?"},
        {"- conv:\n  filters: 2", "one kind with its settings"},
        {"- conv", "conv needs its number of filters"},
        {"- relu: 3", "relu takes no settings"},
        {"- dropout: 1", "rate must be at least 0 and below 1"},
        {"- max_pool: [1, 2, 3]", "size must be one number or [height, width]"},
        {"- max_pool: {padding: [1, 2, 3]}", "padding must be one number"},
        {"- dense\n- relu", "net.yaml:1: dense needs its number of units"},
        {"- dense: {units: 2, name: a}\n- dense: {name: a.b}",
         "net.yaml:2: the name 'a.b' clashes"},
        {"- dense: {name: a/b}", "the name 'a/b' must be"},
        {"relu", "layers must be a list"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(describe(cases[i][0]), KEEL_EINPUT, cases[i][1]);
}

static void a_shape_that_does_not_fit_names_its_layer(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"- max_pool: 4\n- max_pool: 4",
         "net.yaml:2: layer pool2 (max_pool) does not fit its input [N,2,2,3]"},
        {"- conv: {filters: 4, groups: 2}",
         "layer conv1 (conv) does not fit its input [N,8,8,3]: 2 groups"},
        {"- conv: {filters: 4, size: 9}", "layer conv1 (conv) does not fit"},
        {"- flatten\n- conv: 4", "its input [N,192]: it needs images"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ASSERT_OK(describe(cases[i][0]));
        ASSERT_FAILS(build(KEEL_SHAPE(KEEL_BATCH, 8, 8, 3)), KEEL_EINPUT, cases[i][1]);
    }
    describe_builtin("cnn", (integer_list){0});
    ASSERT_FAILS(build(KEEL_SHAPE(KEEL_BATCH, 16)), KEEL_EINPUT, "for a table, use --model mlp");
}

static void damaged_json_is_refused(void **state) {
    (void)state;
    static const char *const cases[] = {
        "[]",
        "{}",
        "{\"name\": \"a\", \"layers\": []}",
        "{\"name\": \"a\", \"layers\": [{\"dense\": -1}]}",
        "{\"name\": \"a\", \"layers\": [[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]}",
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_t *json = json_loads(cases[i], 0, NULL);
        assert_non_null(json);
        ASSERT_FAILS(model_from_json(&memory, json, "w.safetensors", &described, &last_error),
                     KEEL_EINPUT, "w.safetensors: ");
        json_decref(json);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_builtin_models_have_their_sizes),
        cmocka_unit_test(settings_reach_the_graph_and_survive_json),
        cmocka_unit_test(bad_layers_are_named),
        cmocka_unit_test(a_shape_that_does_not_fit_names_its_layer),
        cmocka_unit_test(damaged_json_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
