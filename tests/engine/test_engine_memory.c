/* Memory is planned before the first step, and stays within its cap. */
#include <stdatomic.h>
#include <stdlib.h>

#include "run/executor.h"
#include "support/rig.h"
#include "support/testing.h"

static atomic_size_t allocations;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZER_OWNS_MALLOC
#endif
#endif

/* NOLINTBEGIN(*-reserved-*identifier,cert-dcl*,readability-*): names that others chose */
#define EXPORTED __attribute__((visibility("default")))
#if defined(SANITIZER_OWNS_MALLOC) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
EXPORTED void __sanitizer_malloc_hook(const volatile void *memory, size_t bytes);

void __sanitizer_malloc_hook(const volatile void *memory, size_t bytes) {
    (void)memory, (void)bytes;
    allocations++;
}
#else
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

EXPORTED void *malloc(size_t bytes) {
    allocations++;
    return __libc_malloc(bytes);
}

EXPORTED void *calloc(size_t count, size_t size) {
    allocations++;
    return __libc_calloc(count, size);
}

EXPORTED void *realloc(void *memory, size_t bytes) {
    allocations++;
    return __libc_realloc(memory, bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes) {
    allocations++;
    return __libc_memalign(alignment, bytes);
}
#endif
/* NOLINTEND(*-reserved-*identifier,cert-dcl*,readability-*) */

static void train_and_evaluate(net *n, uint64_t round) {
    net_data data;
    float logits[7 * NET_CLASSES];
    net_load(n, &data, 7, round);
    ASSERT_OK(net_train(n, 11, round, round + 1, &last_error));
    rig_evaluate(&n->rig, 7, data.images, logits);
}

static void test_later_steps_allocate_nothing(void **state) {
    (void)state;
    EACH_TARGET(t) {
        size_t at_the_start = allocations;
        net n = net_build(true);
        keel_run_options options = training_by(KEEL_ADAM, 4);
        options.optimizer.clip_norm = 1;
        rig_start(&n.rig, t, options);
        train_and_evaluate(&n, 0);
        size_t before = allocations;
        uint64_t bytes = executor_memory(n.rig.run).total;
        assert_true(before > at_the_start);
        for (uint64_t round = 1; round < 4; round++) train_and_evaluate(&n, round);
        assert_int_equal(allocations, before);
        assert_int_equal(executor_memory(n.rig.run).total, bytes);
        rig_free(&n.rig);
    }
}

enum { WIDTH = 300, PARAMETER_BYTES = (WIDTH + 1) * WIDTH * 4 };

static keel_status load_ones(void *context, int64_t first, int64_t count, void *const *data,
                             keel_error *error) {
    (void)context, (void)first, (void)error;
    for (int64_t i = 0; i < count * WIDTH; i++) ((float *)data[0])[i] = 1;
    return KEEL_OK;
}

static batch_source ones(rig *r, int64_t samples) {
    return (batch_source){samples, &r->x, 1, .load = load_ones};
}

/* One square layer, with Adam, in groups of 8. */
static rig planned(uint64_t cap, int64_t samples) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, WIDTH));
    r.loss = keel_tanh(r.g, keel_dense(r.g, "fc", r.x, (keel_dense_options){.units = WIDTH}));
    keel_store_options options = {.device = "cpu", .threads = 1, .memory = cap};
    ASSERT_OK(keel_store_create(options, &r.store, &last_error));
    executor_options training = {.run = training_by(KEEL_ADAM, 8)};
    training.run.loss = r.loss;
    ASSERT_OK(executor_create(r.store, r.g, &training, &r.run, &last_error));
    batch_source source = ones(&r, samples);
    ASSERT_OK(executor_plan(r.run, RUN_TRAIN, &source, &last_error));
    return r;
}

static engine_memory plan_for(int64_t samples) {
    rig r = planned(0, samples);
    engine_memory memory = executor_memory(r.run);
    rig_free(&r);
    return memory;
}

static void test_the_plan_grows_with_the_logarithm_of_the_batch(void **state) {
    (void)state;
    const uint64_t padded = PARAMETER_BYTES + 1024;
    engine_memory one = plan_for(8), many = plan_for(8192);
    assert_in_range(one.weights, PARAMETER_BYTES, padded);
    assert_in_range(one.slots, 2 * PARAMETER_BYTES, 2 * padded);
    assert_in_range(one.gradients, PARAMETER_BYTES, padded);
    assert_in_range(many.gradients, 2 * PARAMETER_BYTES, 11 * padded);
    assert_int_equal(many.activations, one.activations);
    assert_int_equal(many.feeds, one.feeds);
    assert_int_equal(many.total, many.weights + many.slots + many.gradients + many.activations +
                                     many.feeds + many.kernels);
}

static void test_a_plan_fits_a_cap_of_its_own_size(void **state) {
    (void)state;
    uint64_t needed = plan_for(21).total;
    rig r = planned(needed, 21);
    ASSERT_OK(executor_reserve(r.run, &last_error));
    size_t before = allocations;
    batch_source source = ones(&r, 21);
    step_result result;
    ASSERT_OK(executor_train(r.run, &source, 0.1, &result, &last_error));
    assert_int_equal(allocations, before);
    assert_int_equal(executor_memory(r.run).total, needed);
    rig_free(&r);

    r = planned(needed - 1, 21);
    ASSERT_FAILS(executor_reserve(r.run, &last_error), KEEL_EMEMORY, "MiB");
    rig_free(&r);
}

static void test_a_batch_that_does_not_fit_spoils_nothing(void **state) {
    (void)state;
    static float x[512 * WIDTH];
    rig r = planned(plan_for(8).total + PARAMETER_BYTES, 8);
    ASSERT_OK(rig_train(&r, 8, x, 0.1, NULL));
    uint64_t before = rig_fingerprint(&r);
    ASSERT_FAILS(rig_train(&r, 512, x, 0.1, NULL), KEEL_EMEMORY, "MiB");
    assert_int_equal(rig_fingerprint(&r), before);
    ASSERT_OK(rig_train(&r, 8, x, 0.1, NULL));
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_later_steps_allocate_nothing),
        cmocka_unit_test(test_the_plan_grows_with_the_logarithm_of_the_batch),
        cmocka_unit_test(test_a_plan_fits_a_cap_of_its_own_size),
        cmocka_unit_test(test_a_batch_that_does_not_fit_spoils_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
