#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "keel/keel.h"
#include "run/store.h"

enum { SAMPLES = 4, FEATURES = 3 };

/* One dense layer that learns to give zeros. */
typedef struct learner {
    keel_graph *graph;
    keel_store *store;
    keel_run *run;
    keel_tensor *x;
} learner;

static learner make_learner(keel_method method, uint64_t seed) {
    learner l = {.graph = keel_graph_create()};
    keel_graph *g = l.graph;
    l.x = keel_input(g, "x", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, FEATURES));
    keel_tensor *y = keel_dense(g, "fc", l.x, (keel_dense_options){.units = 2});
    keel_run_options options = {.loss = keel_multiply(g, y, y),
                                .optimizer = keel_optimizer_defaults(method)};
    ASSERT_OK(
        keel_store_create((keel_store_options){.seed = seed, .threads = 1}, &l.store, &last_error));
    ASSERT_OK(keel_run_create(l.store, g, options, &l.run, &last_error));
    return l;
}

static void destroy(learner l) {
    keel_run_destroy(l.run);
    keel_store_destroy(l.store);
    keel_graph_destroy(l.graph);
}

static void train(learner l, int steps) {
    static const float x[SAMPLES * FEATURES] = {1, 2, 3, -1, 0, 2, 4, 1, -2, 0.5f, 0, 1};
    keel_feed feed = {l.x, x, sizeof x};
    keel_batch batch = {.samples = SAMPLES, .feeds = &feed, .feed_count = 1};
    for (int i = 0; i < steps; i++)
        ASSERT_OK(keel_run_train(l.run, batch, 0.01, NULL, &last_error));
}

static uint64_t fingerprint(learner l) {
    uint64_t hash;
    ASSERT_OK(keel_store_fingerprint(l.store, &hash, &last_error));
    return hash;
}

static const char *saved(learner l) {
    const char *path = scratch_path("store.safetensors");
    ASSERT_OK(keel_store_save(l.store, path, &last_error));
    return path;
}

static void a_loaded_store_trains_on_to_the_same_bits(void **state) {
    (void)state;
    learner first = make_learner(KEEL_ADAM, 1), second = make_learner(KEEL_ADAM, 2);
    train(first, 3);
    assert_true(fingerprint(first) != fingerprint(second));
    ASSERT_OK(keel_store_load(second.store, saved(first), &last_error));
    train(first, 2);
    train(second, 2);
    assert_true(fingerprint(first) == fingerprint(second));
    destroy(first);
    destroy(second);
}

static long current_version(void) {
    learner l = make_learner(KEEL_SGD, 1);
    safetensors file;
    ASSERT_OK(safetensors_open(&file, saved(l), &last_error));
    long version = strtol(safetensors_metadata(&file, "keel.version"), NULL, 10);
    safetensors_close(&file);
    destroy(l);
    return version;
}

/* Each file is of Adam and seed 1, after 3 steps. If one fails, mend Keel and not the file. */
static void a_kept_store_of_every_version_trains_on(void **state) {
    (void)state;
    static const float recorded[2 * FEATURES] = {-0.2872219f, -0.988852f,  -1.041167f,
                                                 0.1021222f,  -0.6516606f, 0.617782f};
    long newest = current_version();
    assert_true(newest >= 1);
    for (long version = 1; version <= newest; version++) {
        char path[sizeof KEPT_STORES + 64];
        (void)snprintf(path, sizeof path, "%s/store-%ld.safetensors", KEPT_STORES, version);
        learner l = make_learner(KEEL_ADAM, 2);
        ASSERT_OK(keel_store_load(l.store, path, &last_error));
        assert_int_equal(store_steps(l.store), 3);
        train(l, 2);
        float weight[COUNT(recorded)];
        ASSERT_OK(keel_store_get(l.store, "fc.weight", weight, COUNT(weight), &last_error));
        for (size_t i = 0; i < COUNT(weight); i++)
            assert_true(fabsf(weight[i] - recorded[i]) < 1e-6f);
        destroy(l);
    }
}

static void slots_and_steps_start_anew_if_the_file_lacks_slots(void **state) {
    (void)state;
    learner plain = make_learner(KEEL_SGD, 1);
    learner used = make_learner(KEEL_ADAM, 2), fresh = make_learner(KEEL_ADAM, 3);
    train(plain, 2);
    train(used, 5);
    ASSERT_OK(keel_store_load(used.store, saved(plain), &last_error));
    float weight[2 * FEATURES], bias[2];
    ASSERT_OK(keel_store_get(plain.store, "fc.weight", weight, COUNT(weight), &last_error));
    ASSERT_OK(keel_store_get(plain.store, "fc.bias", bias, COUNT(bias), &last_error));
    ASSERT_OK(keel_store_set(fresh.store, "fc.weight", weight, COUNT(weight), &last_error));
    ASSERT_OK(keel_store_set(fresh.store, "fc.bias", bias, COUNT(bias), &last_error));
    train(used, 2);
    train(fresh, 2);
    assert_true(fingerprint(used) == fingerprint(fresh));
    destroy(plain);
    destroy(used);
    destroy(fresh);
}

/* The bias, which loads first, is always good; the weight starts with `*context`. */
static keel_status fill(void *context, size_t index, float *values, keel_error *error) {
    (void)error;
    memset(values, 0, (index == 0 ? 2 : 2 * FEATURES) * sizeof(float));
    if (index == 1) values[0] = *(float *)context;
    return KEEL_OK;
}

static void a_failed_load_names_the_cause_and_changes_nothing(void **state) {
    (void)state;
    static const struct {
        tensor_heading weight;
        float value;
        const char *version, *words;
    } cases[] = {
        {{"fc.weight", {2, {3, 2}}}, 0, "1", "fc.weight is [3,2], and the model needs [2,3]"},
        {{"fc.kernel", {2, {2, 3}}}, 0, "1", "lacks fc.weight"},
        {{"fc.weight", {2, {2, 3}}}, NAN, "1", "fc.weight holds a NaN"},
        {{"fc.weight", {2, {2, 3}}}, INFINITY, "1", "fc.weight holds a NaN"},
        {{"fc.weight", {2, {2, 3}}}, 0, "2", "has format version 2"},
        {{"fc.weight", {2, {2, 3}}}, 0, "one", "keel.version is not a count"},
    };
    learner l = make_learner(KEEL_ADAM, 1);
    train(l, 1);
    uint64_t before = fingerprint(l);
    const char *path = scratch_path("odd.safetensors");
    for (size_t i = 0; i < COUNT(cases); i++) {
        tensor_heading tensors[] = {{"fc.bias", {1, {2}}}, cases[i].weight};
        metadata_entry version = {"keel.version", cases[i].version};
        float value = cases[i].value;
        safetensors_contents contents = {tensors, COUNT(tensors), &version, 1, fill, &value};
        ASSERT_OK(safetensors_write(path, &contents, &last_error));
        ASSERT_FAILS(keel_store_load(l.store, path, &last_error), KEEL_EINPUT, cases[i].words);
        assert_true(fingerprint(l) == before);
    }
    destroy(l);
}

static void nothing_non_finite_replaces_a_good_file(void **state) {
    (void)state;
    learner l = make_learner(KEEL_SGD, 1);
    const char *path = saved(l);
    uint64_t good = fingerprint(l);
    const float bias[] = {0, INFINITY};
    ASSERT_OK(store_write(l.store, store_find(l.store, "fc.bias"), bias, &last_error));
    ASSERT_FAILS(keel_store_save(l.store, path, &last_error), KEEL_ENONFINITE, "fc.bias");
    ASSERT_OK(keel_store_load(l.store, path, &last_error));
    assert_true(fingerprint(l) == good);
    destroy(l);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_store_trains_on_to_the_same_bits),
        cmocka_unit_test(a_kept_store_of_every_version_trains_on),
        cmocka_unit_test(slots_and_steps_start_anew_if_the_file_lacks_slots),
        cmocka_unit_test(a_failed_load_names_the_cause_and_changes_nothing),
        cmocka_unit_test(nothing_non_finite_replaces_a_good_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
