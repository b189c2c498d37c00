/* Several devices share a step, and give one device's bits. */
#include <math.h>

#include "run/executor.h"
#include "support/dice.h"
#include "support/rig.h"
#include "support/testing.h"

static const target teams[] = {
    {.name = "two", .device = "cpu,cpu", .threads = 1},
    {.name = "three, mixed", .device = "cpu,ref,cpu", .threads = 2},
    {.name = "four", .device = "cpu,cpu,cpu,cpu", .threads = 1},
    {.name = "seven", .device = "cpu,cpu,cpu,cpu,cpu,cpu,cpu", .threads = 1},
};

static void start_on(rig *r, const target *t, keel_run_options options) {
    keel_store_options place = {.seed = 1, .device = t->device, .threads = t->threads};
    ASSERT_OK(keel_store_create(place, &r->store, &last_error));
    int listed = 1;
    for (const char *c = t->device; *c; c++) listed += *c == ',';
    assert_int_equal(store_team(r->store)->members, listed);
    rig_start(r, t, options);
}

/* The tree, as its definition has it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static float tree_sum(const float *leaves, int count, int pitch) {
    if (count == 1) return *leaves;
    int left = 1;
    while (2 * left < count) left *= 2;
    return tree_sum(leaves, left, pitch) +
           tree_sum(leaves + (ptrdiff_t)left * pitch, count - left, pitch);
}

/* Magnitudes differ so much that another order of addition gives other bits. */
static void test_any_team_adds_in_the_trees_order(void **state) {
    (void)state;
    enum { WIDTH = 37, MOST_GROUPS = 41 };
    float x[MOST_GROUPS * WIDTH], wanted[WIDTH];
    dice d = {5};
    for (size_t i = 0; i < COUNT(x); i++)
        x[i] = ldexpf(roll_float(&d, -1, 1), roll_int(&d, -12, 12));
    for (const target *t = teams; t < teams + COUNT(teams); t++) {
        rig r = gradient_rig(WIDTH);
        keel_run_options options = training_by(KEEL_MOMENTUM, 1);
        options.optimizer.momentum = 0;
        start_on(&r, t, options);
        for (int groups = 1; groups <= MOST_GROUPS; groups++) {
            ASSERT_OK(rig_train(&r, groups, x, 0, NULL));
            for (int i = 0; i < WIDTH; i++)
                wanted[i] = tree_sum(x + i, groups, WIDTH) / (float)groups;
            check_same_bits("the gradient", t, rig_state(&r, "w/velocity"), wanted, WIDTH);
        }
        rig_free(&r);
    }
}

/* Four floats of totals leave some of seven devices without a shard. */
static void test_devices_may_outnumber_the_totals(void **state) {
    (void)state;
    rig r = gradient_rig(1);
    start_on(&r, &teams[3], training_by(KEEL_MOMENTUM, 1));
    ASSERT_OK(rig_train(&r, 4, (float[]){1, 2, 4, 9}, 0, NULL));
    assert_true(*rig_state(&r, "w/velocity") == 4);
    rig_free(&r);
}

typedef struct trained {
    uint64_t fingerprint;
    float logits[NET_MAX_SAMPLES * NET_CLASSES], mean_loss;
} trained;

static trained train_on(const target *t, int64_t group) {
    enum { SAMPLES = 23 };
    net n = net_build(true);
    keel_tensor *mean_loss = keel_reduce(n.rig.g, n.rig.loss, KEEL_MEAN, NULL, 0);
    start_on(&n.rig, t, training_by(KEEL_ADAM, group));
    ASSERT_OK(net_train(&n, SAMPLES, 0, 3, &last_error));
    ASSERT_OK(store_check_replicas(n.rig.store, &last_error));
    trained result = {.fingerprint = rig_fingerprint(&n.rig)};
    net_data data;
    net_load(&n, &data, SAMPLES, 9);
    keel_fetch fetches[] = {{n.rig.y, result.logits, sizeof(float) * SAMPLES * NET_CLASSES},
                            {mean_loss, &result.mean_loss, sizeof(float)}};
    data.batch.fetches = fetches;
    data.batch.fetch_count = COUNT(fetches);
    ASSERT_OK(keel_run_evaluate(n.rig.run, data.batch, &last_error));
    rig_free(&n.rig);
    return result;
}

static void test_teams_train_and_fetch_like_one_device(void **state) {
    (void)state;
    static const int64_t groups[] = {2, 5, 23};
    for (size_t i = 0; i < COUNT(groups); i++) {
        trained alone = train_on(&usual_target, groups[i]);
        for (const target *t = teams; t < teams + COUNT(teams); t++) {
            trained shared = train_on(t, groups[i]);
            assert_int_equal(shared.fingerprint, alone.fingerprint);
            check_same_bits("the logits", t, shared.logits, alone.logits, COUNT(alone.logits));
            check_same_bits("the mean loss", t, &shared.mean_loss, &alone.mean_loss, 1);
        }
    }
}

static void test_a_fault_on_one_device_spares_all(void **state) {
    (void)state;
    rig r = gradient_rig(1);
    start_on(&r, &teams[2], training_by(KEEL_SGD, 2));
    uint64_t before = rig_fingerprint(&r);
    ASSERT_FAILS(rig_train(&r, 8, (float[]){1, 1, 1, 1, 1, NAN, 1, NAN}, 1, NULL), KEEL_ENONFINITE,
                 "for sample 5");
    assert_int_equal(rig_fingerprint(&r), before);
    ASSERT_OK(store_check_replicas(r.store, &last_error));
    rig_free(&r);
}

static void test_replicas_that_part_are_named(void **state) {
    (void)state;
    rig r = gradient_rig(1);
    start_on(&r, &teams[1], training_by(KEEL_SGD, 1));
    ASSERT_OK(store_check_replicas(r.store, &last_error));
    device *second = store_team(r.store)->work[1].device;
    device_buffer *weight = store_buffer(store_find(r.store, "w"), 1);
    ASSERT_OK(second->calls->write(second, weight, 0, &(float){123}, sizeof(float), &last_error));
    ASSERT_FAILS(store_check_replicas(r.store, &last_error), KEEL_EDEVICE, "cpu and ref");
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_team_adds_in_the_trees_order),
        cmocka_unit_test(test_devices_may_outnumber_the_totals),
        cmocka_unit_test(test_teams_train_and_fetch_like_one_device),
        cmocka_unit_test(test_a_fault_on_one_device_spares_all),
        cmocka_unit_test(test_replicas_that_part_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
