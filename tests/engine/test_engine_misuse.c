/* A caller's mistake gets an error that names it, and costs the caller nothing else. */
#include <math.h>
#include <stdlib.h>

#include "support/rig.h"
#include "support/testing.h"

#define REFUSED(call, words) ASSERT_FAILS(call, KEEL_EINPUT, words)

enum { SAMPLES = 11 };

/* A network that is ready to train, with a good batch for a test to spoil. */
static net n;
static net_data data;
static uint64_t untouched;

static int set_up(void **state) {
    (void)state;
    n = net_build(true);
    rig_start(&n.rig, &usual_target, training_by(KEEL_ADAM, 4));
    net_load(&n, &data, SAMPLES, 0);
    untouched = rig_fingerprint(&n.rig);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    assert_int_equal(rig_fingerprint(&n.rig), untouched);
    ASSERT_OK(net_train(&n, SAMPLES, 0, 1, &last_error));
    rig_free(&n.rig);
    return 0;
}

/* Then mends the batch for the next mistake. */
static void check_batch_refused(const char *words) {
    static float losses[SAMPLES];
    REFUSED(keel_run_train(n.rig.run, data.batch, 0.1, NULL, &last_error), words);
    assert_int_equal(keel_run_train(n.rig.run, data.batch, 0.1, NULL, NULL), KEEL_EINPUT);
    keel_fetch loss = {n.rig.loss, losses, sizeof(losses)};
    if (data.batch.fetch_count == 0) {
        data.batch.fetches = &loss;
        data.batch.fetch_count = 1;
    }
    REFUSED(keel_run_evaluate(n.rig.run, data.batch, &last_error), words);
    net_load(&n, &data, SAMPLES, 0);
}

static void test_labels_out_of_range(void **state) {
    (void)state;
    data.labels[SAMPLES - 1] = NET_CLASSES;
    check_batch_refused("3");
    data.labels[0] = -7;
    check_batch_refused("-7");
    data.labels[5] = INT32_MAX;
    check_batch_refused("2147483647");
}

static void test_reshaped_labels_out_of_range(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 3));
    r.labels = keel_input(r.g, "labels", KEEL_I32, KEEL_SHAPE(KEEL_BATCH, 1));
    r.y = keel_cross_entropy(r.g, keel_softmax(r.g, r.x),
                             keel_reshape(r.g, r.labels, KEEL_SHAPE(KEEL_REST)));
    rig_start(&r, &usual_target, (keel_run_options){0});
    float x[3] = {0}, y = 0;
    int32_t label = 55;
    keel_feed feeds[] = {{r.x, x, sizeof(x)}, {r.labels, &label, sizeof(label)}};
    keel_batch batch = {1, feeds, 2, &(keel_fetch){r.y, &y, sizeof(y)}, 1};
    REFUSED(keel_run_evaluate(r.run, batch, &last_error), "55");
    rig_free(&r);
}

static void test_bad_feeds(void **state) {
    (void)state;
    data.feeds[1].bytes -= 4;
    check_batch_refused("44");
    data.feeds[1].bytes *= 2; /* as if the labels had 64 bits */
    check_batch_refused("labels");
    data.batch.feed_count = 1;
    check_batch_refused("labels");
    data.feeds[1].data = NULL;
    check_batch_refused("labels");
    data.feeds[1].input = NULL;
    check_batch_refused("");
    data.feeds[1].input = n.rig.loss;
    check_batch_refused("input");
    data.batch.feeds = NULL;
    check_batch_refused("");
    data.batch.feeds = (keel_feed[]){data.feeds[0], data.feeds[1], data.feeds[1]};
    data.batch.feed_count = 3;
    check_batch_refused("labels");
}

static void test_bad_sample_counts(void **state) {
    (void)state;
    static const int64_t counts[] = {0, -1, SAMPLES + 1, SAMPLES + (1LL << 62), INT64_MAX};
    for (size_t i = 0; i < COUNT(counts); i++) {
        data.batch.samples = counts[i];
        check_batch_refused("");
    }
}

static void check_fetch_refused(keel_fetch fetch, const char *words) {
    data.batch.fetches = &fetch;
    data.batch.fetch_count = 1;
    check_batch_refused(words);
}

static void test_bad_fetches(void **state) {
    (void)state;
    float y[SAMPLES * NET_CLASSES];
    check_fetch_refused((keel_fetch){n.rig.y, y, sizeof(y) - 4}, "132");
    check_fetch_refused((keel_fetch){n.rig.y, NULL, sizeof(y)}, "");
    check_fetch_refused((keel_fetch){NULL, y, sizeof(y)}, "");
    /* The run sees the graph as it was. */
    check_fetch_refused((keel_fetch){keel_relu(n.rig.g, n.rig.y), y, sizeof(y)}, "graph");
    data.batch.fetch_count = 1;
    check_batch_refused("");
}

static void test_tensors_that_cannot_be_computed_or_fetched(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 1, 1));
    keel_tensor *turned = keel_transpose(r.g, r.x, (int[]){1, 0, 2}, 3);
    keel_tensor *rows = keel_parameter(r.g, "rows", KEEL_SHAPE(30000, 1), (keel_init){0});
    keel_tensor *columns = keel_parameter(r.g, "columns", KEEL_SHAPE(30000), (keel_init){0});
    /* One sample's elements can be counted in 32 bits, and those of five cannot. */
    keel_tensor *vast = keel_add(r.g, keel_add(r.g, r.x, rows), columns);
    keel_tensor *sums = keel_reduce(r.g, vast, KEEL_SUM, (int[]){1, 2}, 2);
    rig_start(&r, &usual_target, (keel_run_options){0});
    float x[5] = {0}, y[5];
    keel_fetch fetch = {turned, y, sizeof(y)};
    keel_batch batch = {5, &(keel_feed){r.x, x, sizeof(x)}, 1, &fetch, 1};
    REFUSED(keel_run_evaluate(r.run, batch, &last_error), "[1,N,1]");
    fetch.tensor = sums;
    ASSERT_FAILS(keel_run_evaluate(r.run, batch, &last_error), KEEL_EMEMORY, "4500000000");
    rig_free(&r);
}

static void test_bad_rates(void **state) {
    (void)state;
    static const double rates[] = {-0.1, NAN, INFINITY};
    for (size_t i = 0; i < COUNT(rates); i++)
        REFUSED(keel_run_train(n.rig.run, data.batch, rates[i], NULL, &last_error), "rate");
}

static keel_status try_run(const keel_graph *g, keel_run_options options) {
    keel_run *run = NULL;
    keel_status status = keel_run_create(n.rig.store, g, options, &run, &last_error);
    assert_int_equal(run != NULL, status == KEEL_OK);
    keel_run_destroy(run);
    return status;
}

static void test_bad_run_options(void **state) {
    (void)state;
    static const keel_rate_factor negative = {"fc1", -1}, unmatched = {"fc", 1},
                                  unnamed = {NULL, 1};
    static const struct {
        keel_run_options options;
        const char *words;
    } mistakes[] = {
        {{.group = -1}, "group"},
        {{.optimizer.method = (keel_method)99}, "99"},
        {{.optimizer = {KEEL_MOMENTUM, .momentum = -0.5}}, "momentum"},
        {{.optimizer = {KEEL_ADAM, .momentum = 1, .epsilon = 1e-8}}, "momentum"},
        {{.optimizer = {KEEL_ADAM, .beta2 = 1, .epsilon = 1e-8}}, "beta2"},
        {{.optimizer = {KEEL_ADAM, .epsilon = -1}}, "epsilon"},
        {{.optimizer.weight_decay = NAN}, "decay"},
        {{.optimizer.clip_value = -1}, "clip"},
        {{.optimizer.clip_norm = NAN}, "clip"},
        {{.rate_factors = &negative, .rate_factor_count = 1}, "fc1"},
        {{.rate_factors = &unmatched, .rate_factor_count = 1}, "fc"},
        {{.rate_factors = &unnamed, .rate_factor_count = 1}, ""},
        {{.rate_factor_count = 1}, ""},
    };
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        keel_run_options options = mistakes[i].options;
        options.loss = n.rig.loss;
        REFUSED(try_run(n.rig.g, options), mistakes[i].words);
    }
}

static void test_training_needs_a_loss(void **state) {
    (void)state;
    keel_run *run = target_run(&usual_target, n.rig.store, n.rig.g, (keel_run_options){0});
    REFUSED(keel_run_train(run, data.batch, 0.1, NULL, &last_error), "loss");
    keel_run_destroy(run);
}

static void test_tensors_of_another_graph(void **state) {
    (void)state;
    net other = net_build(true);
    float y[SAMPLES * NET_CLASSES];
    data.feeds[0].input = other.rig.x;
    check_batch_refused("graph");
    check_fetch_refused((keel_fetch){other.rig.y, y, sizeof(y)}, "graph");
    REFUSED(try_run(n.rig.g, (keel_run_options){.loss = other.rig.loss}), "graph");
    assert_null(keel_add(other.rig.g, other.rig.y, n.rig.y));
    REFUSED(keel_graph_check(other.rig.g, &last_error), "graph");
    rig_free(&other.rig);
}

static void test_a_name_reused_with_another_shape(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 20));
    keel_dense(r.g, "a_new_layer", r.x, (keel_dense_options){.units = 2});
    keel_dense(r.g, "fc2", r.x, (keel_dense_options){.units = 4});
    REFUSED(try_run(r.g, (keel_run_options){0}), "fc2.");
    REFUSED(last_error.status, "[4");
    REFUSED(last_error.status, "[3");
    assert_null(keel_dense(r.g, "fc2", r.x, (keel_dense_options){.units = 5}));
    REFUSED(keel_graph_check(r.g, &last_error), "fc2.");
    rig_free(&r);
}

static void test_bad_store_access(void **state) {
    (void)state;
    keel_store *store = n.rig.store;
    float values[4] = {0};
    REFUSED(keel_store_get(store, "fc3.bias", values, 3, &last_error), "fc3.bias");
    REFUSED(keel_store_set(store, "fc3.bias", values, 3, &last_error), "fc3.bias");
    REFUSED(keel_store_get(store, "fc2.bias", values, 2, &last_error), "fc2.bias");
    REFUSED(keel_store_set(store, "fc2.bias", values, 4, &last_error), "fc2.bias");
}

static void test_null_arguments(void **state) {
    (void)state;
    keel_store *store = n.rig.store;
    keel_run *run = NULL;
    keel_run_options options = {0};
    float values[3] = {0};
    uint64_t fingerprint = 0;
    REFUSED(keel_store_create((keel_store_options){0}, NULL, &last_error), "");
    REFUSED(keel_store_get(NULL, "fc2.bias", values, 3, &last_error), "");
    REFUSED(keel_store_get(store, NULL, values, 3, &last_error), "");
    REFUSED(keel_store_get(store, "fc2.bias", NULL, 3, &last_error), "");
    REFUSED(keel_store_set(NULL, "fc2.bias", values, 3, &last_error), "");
    REFUSED(keel_store_set(store, NULL, values, 3, &last_error), "");
    REFUSED(keel_store_set(store, "fc2.bias", NULL, 3, &last_error), "");
    REFUSED(keel_store_save(store, NULL, &last_error), "");
    REFUSED(keel_store_load(store, NULL, &last_error), "");
    REFUSED(keel_store_fingerprint(NULL, &fingerprint, &last_error), "");
    REFUSED(keel_store_fingerprint(store, NULL, &last_error), "");
    REFUSED(keel_run_create(NULL, n.rig.g, options, &run, &last_error), "");
    REFUSED(keel_run_create(store, n.rig.g, options, NULL, &last_error), "");
    REFUSED(keel_run_train(NULL, data.batch, 0.1, NULL, &last_error), "");
    REFUSED(keel_run_evaluate(NULL, data.batch, &last_error), "");

    /* A NULL graph is what keel_graph_create() gives when memory runs out. */
    assert_null(keel_relu(NULL, keel_input(NULL, "x", KEEL_F32, KEEL_SHAPE(KEEL_BATCH))));
    ASSERT_FAILS(keel_graph_check(NULL, &last_error), KEEL_EMEMORY, "memory");
    ASSERT_FAILS(try_run(NULL, options), KEEL_EMEMORY, "memory");
    assert_int_equal(keel_shape_of(NULL).rank, 0);
    keel_run_destroy(NULL);
    keel_store_destroy(NULL);
    keel_graph_destroy(NULL);
}

static void test_bad_store_options(void **state) {
    (void)state;
    keel_store *store = NULL;
    REFUSED(keel_store_create((keel_store_options){.device = "abacus"}, &store, &last_error),
            "abacus");
    REFUSED(keel_store_create((keel_store_options){.threads = -2}, &store, &last_error), "threads");
    assert_int_equal(setenv("KEEL_ISA", "abacus", 1), 0);
    keel_status status = keel_store_create((keel_store_options){0}, &store, &last_error);
    assert_int_equal(unsetenv("KEEL_ISA"), 0);
    REFUSED(status, "KEEL_ISA");
    assert_null(store);
}

/* Gives the words of mistake number `which`, after making it; NULL past the last. */
static const char *make_mistake(keel_graph *g, keel_tensor *x, int which) {
    const keel_shape batch = KEEL_SHAPE(KEEL_BATCH, 3);
    const keel_init zero = {0};
    const keel_dense_options dense = {.units = 1};
    const int64_t large = 1LL << 32;
    switch (which) {
    case 0: keel_input(g, "y", KEEL_F32, KEEL_SHAPE(4, 3)); return "[4,3]";
    case 1: keel_input(g, "y", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, KEEL_BATCH)); return "[N,N]";
    case 2: keel_input(g, "y", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, 0)); return "[N,0]";
    case 3: keel_input(g, "y", (keel_type)7, batch); return "type";
    case 4: keel_input(g, NULL, KEEL_F32, batch); return "name";
    case 5: keel_parameter(g, "w", batch, zero); return "[N,3]";
    case 6: keel_parameter(g, "w", (keel_shape){.rank = KEEL_MAX_RANK + 1}, zero); return "rank";
    case 7: keel_parameter(g, "w", (keel_shape){.rank = -1}, zero); return "rank";
    case 8: keel_parameter(g, "w", KEEL_SHAPE(large, large), zero); return "4294967296";
    case 9: keel_parameter(g, "w", KEEL_SHAPE(1), (keel_init){KEEL_NORMAL, NAN}); return "w";
    case 10:
        keel_parameter(g, "w", KEEL_SHAPE(1), (keel_init){(keel_distribution)7, 1});
        return "w";
    case 11: keel_parameter(g, "", KEEL_SHAPE(1), zero); return "name";
    case 12: keel_dense(g, NULL, x, dense); return "name";
    case 13: keel_dense(g, "fc", NULL, dense); return "NULL";
    case 14: keel_add(g, x, NULL); return "NULL";
    case 15: keel_concat(g, NULL, 2, 0); return "NULL";
    case 16: keel_concat(g, &x, 0, 0); return "concat";
    case 17: keel_concat(g, (keel_tensor *[]){x, NULL}, 2, 0); return "NULL";
    case 18: keel_transpose(g, x, NULL, 2); return "transpose";
    case 19: keel_reduce(g, x, KEEL_SUM, NULL, 1); return "";
    case 20: keel_reshape(g, x, (keel_shape){.rank = KEEL_MAX_RANK + 1}); return "rank";
    case 21: keel_cross_entropy(g, x, NULL); return "NULL";
    case 22: keel_dense(g, "a/b", x, dense); return "a/b";
    case 23: keel_elu(g, x, -1); return "alpha";
    case 24: keel_leaky_relu(g, x, NAN); return "slope";
    case 25: keel_dropout(g, "drop", keel_transpose(g, x, (int[]){1, 0}, 2), 0.5f); return "[3,N]";
    default: return NULL;
    }
}

static void test_a_graph_keeps_its_first_mistake(void **state) {
    (void)state;
    for (int which = 0;; which++) {
        rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, 3));
        const char *words = make_mistake(r.g, r.x, which);
        if (words) {
            keel_error first;
            if (keel_graph_check(r.g, &first) == KEEL_OK) FAIL_TEST("mistake %d passed", which);
            assert_null(keel_relu(r.g, r.x));
            assert_null(keel_dense(r.g, "later", r.x, (keel_dense_options){0}));
            REFUSED(try_run(r.g, (keel_run_options){0}), words);
            assert_string_equal(last_error.message, first.message);
        }
        rig_free(&r);
        if (!words) break;
    }
}

#define WITH_A_NETWORK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_A_NETWORK(test_labels_out_of_range),
        cmocka_unit_test(test_reshaped_labels_out_of_range),
        WITH_A_NETWORK(test_bad_feeds),
        WITH_A_NETWORK(test_bad_sample_counts),
        WITH_A_NETWORK(test_bad_fetches),
        cmocka_unit_test(test_tensors_that_cannot_be_computed_or_fetched),
        WITH_A_NETWORK(test_bad_rates),
        WITH_A_NETWORK(test_bad_run_options),
        WITH_A_NETWORK(test_training_needs_a_loss),
        WITH_A_NETWORK(test_tensors_of_another_graph),
        WITH_A_NETWORK(test_a_name_reused_with_another_shape),
        WITH_A_NETWORK(test_bad_store_access),
        WITH_A_NETWORK(test_null_arguments),
        cmocka_unit_test(test_bad_store_options),
        WITH_A_NETWORK(test_a_graph_keeps_its_first_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
