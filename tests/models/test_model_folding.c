/* In evaluation a batch norm costs no pass over memory: it is part of its convolution's launch. */
#include <string.h>

#include "models/model.h"
#include "run/executor.h"
#include "support/rig.h"
#include "support/testing.h"

/* Every feature map then has a multiple of 3 x 3 elements, and no other tensor has. */
enum { SIDE = 24, CLASSES = 2, ODD_FACTOR = 9 };

static keel_status count_image(void *context, const watched_piece *piece, keel_error *error) {
    (void)error;
    *(int *)context +=
        piece->first == 0 && piece->sample_elements > 0 && piece->sample_elements % ODD_FACTOR == 0;
    return KEEL_OK;
}

static keel_status load_zeros(void *context, int64_t first, int64_t count, void *const *data,
                              keel_error *error) {
    (void)context, (void)first, (void)error;
    memset(data[0], 0, (size_t)count * SIDE * SIDE * sizeof(float));
    return KEEL_OK;
}

/* How many feature maps a model writes to score one sample. */
static int images_written(const char *layers) {
    arena memory = {0};
    setting_reader reader = {.memory = &memory};
    setting list;
    model m = {0};
    assert_true(setting_from_yaml(&reader, layers, "layers", false, &list) &&
                field_layers.read(&reader, &(field){.name = "layers"}, &list, &m.layers));
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, 1));
    ASSERT_OK(model_build(&m, r.g, r.x, CLASSES, &r.y, &last_error));
    r.store = target_store(&usual_target, 1);

    int count = 0;
    executor_options options = {.watch = {count_image, &count}};
    ASSERT_OK(executor_create(r.store, r.g, &options, &r.run, &last_error));
    float logits[CLASSES];
    keel_fetch fetch = {r.y, logits, sizeof logits};
    batch_source batch = {1, &r.x, 1, load_zeros, .fetches = &fetch, .fetch_count = 1};
    ASSERT_OK(executor_evaluate(r.run, &batch, &last_error));
    rig_free(&r);
    arena_free(&memory);
    return count;
}

static void only_convolutions_and_pools_write_images(void **state) {
    (void)state;
    /* Each stage has two blocks, of which the first projects its shortcut if it has one. */
    static const struct {
        const char *layers;
        int images;
    } cases[] = {
        {"[conv: {filters: 4, padding: 1}, batch_norm, relu, max_pool, global_pool]", 2},
        {"[residual: {filters: 4, stride: 2, blocks: 2}, global_pool]", 3 + 2},
        {"[bottleneck: {filters: 4, stride: 2, blocks: 2}, global_pool]", 4 + 3},
        {"[separable: {filters: 4, stride: 2, blocks: 2}, global_pool]", 2 + 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(images_written(cases[i].layers), cases[i].images);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_convolutions_and_pools_write_images)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
