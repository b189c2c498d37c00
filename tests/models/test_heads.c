#include <math.h>

#include "graph/shape.h"
#include "graph/summary.h"
#include "models/builtin.h"
#include "support/testing.h"

enum { OUTPUTS = 25 }; /* VOC's: four offsets, the background and 20 classes */

static arena memory;
static model described;

typedef struct built {
    short_text shape;
    int64_t parameters;
} built;

static int clean_up(void **state) {
    (void)state;
    arena_free(&memory);
    return 0;
}

/* A built-in model, or a list of layers. Either is used as a weights file would give it back. */
static keel_status describe(const char *text) {
    setting_reader r = {.memory = &memory};
    setting list;
    described = (model){.name = "custom"};
    if (builtin_find(text))
        builtin_describe(&r, builtin_find(text), (integer_list){0}, &described);
    else if (setting_from_yaml(&r, text, "net.yaml", true, &list))
        field_layers.read(&r, &(field){.name = "layers"}, &list, &described.layers);
    TRY(setting_reader_finish(&r, &last_error));
    json_t *json = model_to_json(&described);
    keel_status status = model_from_json(&memory, json, "w", &described, &last_error);
    json_decref(json);
    return status;
}

static keel_status build(int64_t height, int64_t width, built *result) {
    keel_graph *g = keel_graph_create();
    keel_tensor *x = keel_input(g, "x", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, height, width, 3));
    keel_tensor *y = NULL;
    layer_summaries layers = {0};
    keel_status status = model_build(&described, g, x, OUTPUTS, &y, &last_error);
    if (status == KEEL_OK) status = graph_summarize(&memory, g, &layers, &last_error);
    *result = (built){.shape = show_shape(keel_shape_of(y))};
    for (size_t i = 0; i < layers.count; i++) result->parameters += layers.items[i].parameters;
    keel_graph_destroy(g);
    return status;
}

static prior_set priors_at(int64_t height, int64_t width) {
    prior_set priors;
    keel_shape sample = KEEL_SHAPE(height, width, 3);
    ASSERT_OK(model_lay_out_priors(&memory, &described, sample, &priors, &last_error));
    return priors;
}

static void assert_pixels(float share, int side, double pixels) {
    assert_true(fabs((double)share * side - pixels) < 1e-3);
}

/* The counts and sizes are those of PaddlePaddle's multi_box_head. */
static void mobilenet_ssd_has_the_published_priors(void **state) {
    (void)state;
    static const struct {
        int count, cells;
        double min, last;
    } maps[] = {{1083, 19, 60, 60 * 60 / 2.0}, {600, 10, 105, 105 * 150}, {150, 5, 150, 150 * 195},
                {54, 3, 195, 195 * 240},       {24, 2, 240, 240 * 285},   {6, 1, 285, 285 * 300}};
    ASSERT_OK(describe("mobilenet-ssd"));
    prior_set priors = priors_at(300, 300);
    assert_int_equal(priors.count, 1917);
    const box *first = priors.boxes;
    for (size_t i = 0; i < COUNT(maps); first += maps[i++].count) {
        const box *last = first + maps[i].count - 1;
        assert_pixels(first->xmax - first->xmin, 300, maps[i].min);
        assert_pixels(first->xmax + first->xmin, 300, 300.0 / maps[i].cells);
        assert_pixels(last->xmax - last->xmin, 300, sqrt(maps[i].last));
    }
}

static void priors_scale_with_the_shorter_side(void **state) {
    (void)state;
    ASSERT_OK(describe("mobilenet-ssd"));
    prior_set priors = priors_at(160, 320);
    assert_pixels(priors.boxes[0].xmax - priors.boxes[0].xmin, 320, 32);
    assert_pixels(priors.boxes[0].ymax - priors.boxes[0].ymin, 160, 32);
    const box *next_row = &priors.boxes[60]; /* after 20 cells of 3 */
    assert_pixels(next_row->xmin + next_row->xmax, 320, 16);
    assert_pixels(next_row->ymin + next_row->ymax, 160, 48);
}

static void weights_serve_every_size(void **state) {
    (void)state;
    static const char *const names[] = {"mobilenet-ssd", "resnet18-ssd", "unet", "resnet18-unet"};
    static const int64_t sizes[][2] = {{300, 300}, {360, 480}, {45, 33}, {16, 16}};
    for (size_t m = 0; m < COUNT(names); m++) {
        ASSERT_OK(describe(names[m]));
        assert_int_equal(model_task(&described), m < 2 ? DATA_TASK_DETECT : DATA_TASK_SEGMENT);
        built usual, b;
        ASSERT_OK(build(sizes[0][0], sizes[0][1], &usual));
        for (size_t s = 0; s < COUNT(sizes); s++) {
            int64_t height = sizes[s][0], width = sizes[s][1];
            int64_t priors = (int64_t)priors_at(height, width).count;
            keel_shape wanted = m < 2 ? KEEL_SHAPE(KEEL_BATCH, priors, OUTPUTS)
                                      : KEEL_SHAPE(KEEL_BATCH, height, width, OUTPUTS);
            ASSERT_OK(build(height, width, &b));
            assert_string_equal(b.shape.text, show_shape(wanted).text);
            assert_int_equal(b.parameters, usual.parameters);
        }
    }
}

static void bad_heads_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"- ssd", "ssd needs its priors"},
        {"- ssd: {priors: [{min: 0.2}], size: 2}", "ssd needs an odd size"},
        {"- ssd: 0.2", "priors must be a list"},
        {"- ssd: [0.2]", "each item of priors must be like"},
        {"- ssd: [{max: 0.2}]", "min must have 1 to 8 sizes"},
        {"- ssd: [{min: [1, 1, 1, 1, 1, 1, 1, 1, 1]}]", "min must have 1 to 8 sizes"},
        {"- ssd: [{min: 1, ratios: [1, 2, 3, 4, 5, 6, 7, 8, 9]}]", "at most 8 ratios"},
        {"- ssd: [{min: 1, ratios: 0}]", "ratios must be"},
        {"- ssd: [{min: [0.1, 0.2], max: 0.3}]", "max must have as many sizes as min"},
        {"- ssd: [{min: 0.3, max: 0.2}]", "below its min"},
        {"- ssd: [{min: 60}]", "for 60 pixels of 300, write 0.2"},
        {"- ssd: [{min_sizes: 0.2}]", "did you mean 'min'?"},
        {"- relu\n- decoder\n- relu", "net.yaml:2: decoder is a head, so no layer can follow it"},
        {"- decoder: {upsample: cubic}", "bilinear"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(describe(cases[i][0]), KEEL_EINPUT, cases[i][1]);
}

static void a_head_must_fit_its_body(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[plain: 4, ssd: [{min: 0.1}, {min: 0.2}]]", "priors has 2 items"},
        {"[plain: 4, ssd: {extras: [2, 2], priors: [{min: 0.1}]}]", "must have 2 to 3"},
        {"[plain: 4, max_pool, decoder: [4, 4]]", "filters has 2 items"},
        {"[global_pool, decoder]", "it needs images"},
    };
    built b;
    for (size_t i = 0; i < COUNT(cases); i++) {
        ASSERT_OK(describe(cases[i][0]));
        ASSERT_FAILS(build(8, 8, &b), KEEL_EINPUT, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mobilenet_ssd_has_the_published_priors),
        cmocka_unit_test(priors_scale_with_the_shorter_side),
        cmocka_unit_test(weights_serve_every_size),
        cmocka_unit_test(bad_heads_are_named),
        cmocka_unit_test(a_head_must_fit_its_body),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
