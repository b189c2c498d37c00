/* A small run on the double of libcuda, made to fail at each of its calls in turn. The double ends
 * the program if a handle is leaked or misused, and the sanitizers watch the host's memory. */
#include "device/cuda_testing.h"

#ifdef CUDA_DOUBLE
#include <stdio.h>
#include <string.h>

#include "device/gpu/gpu.h"
#include "run/store.h"
#include "run/team.h"
#include "support/rig.h"

enum { WIDTH = 3, SAMPLES = 3, STEPS = 2 };

/* Skips the device's proof, which takes a hundred times as long as the rest. */
static keel_status move_to_card(keel_store *store) {
    gpu_card cards[MAX_CARDS];
    int count;
    device *d;
    TRY(cuda_driver.list(cards, &count, &last_error));
    TRY(gpu_open(&cuda_driver, 0, &cards[0], &d, &last_error));
    team *all = store_team(store);
    all->devices.at[0]->calls->close(all->devices.at[0]);
    all->work[0].device = all->devices.at[0] = d;
    return KEEL_OK;
}

static keel_status train(rig *r, uint64_t *fingerprint) {
    static const float x[SAMPLES * WIDTH] = {1, 2, 3, 5, 7, 11, 13, 17, 19};
    keel_run_options options = training_by(KEEL_ADAM, 2);
    options.loss = r->loss;
    TRY(keel_run_create(r->store, r->g, options, &r->run, &last_error));
    for (int step = 0; step < STEPS; step++) TRY(rig_train(r, SAMPLES, x, 0.1, NULL));
    return keel_store_fingerprint(r->store, fingerprint, &last_error);
}

typedef struct outcome {
    keel_status status;
    uint64_t fingerprint;
    long occasions; /* for the fault, before the run was over */
} outcome;

static outcome run(bool on_card, const char *kind, long at) {
    char plan[64];
    (void)snprintf(plan, sizeof plan, "%s %ld", kind, at);
    rig r = gradient_rig(WIDTH);
    r.store = target_store(&usual_target, 1);
    plan_fault(plan);
    outcome o = {on_card ? move_to_card(r.store) : KEEL_OK, 0, 0};
    if (o.status == KEEL_OK) o.status = train(&r, &o.fingerprint);
    if (o.status == KEEL_OK) o.occasions = plan_fault("none");
    rig_free(&r);
    return o;
}

/* Returns how many of the faults were got over. */
static long fail_everywhere(const char *kind, const char *words) {
    uint64_t wanted = run(false, "none", 0).fingerprint;
    ASSERT_OK(run(true, "none", 0).status); /* fills the cache */
    outcome clean = run(true, kind, 0);
    assert_true(clean.status == KEEL_OK && clean.fingerprint == wanted && clean.occasions > 0);
    print_message("%ld places for \"%s\"\n", clean.occasions, kind);
    long survived = 0;
    for (long at = 1; at <= clean.occasions; at++) {
        outcome o = run(true, kind, at);
        survived += o.status == KEEL_OK;
        if (o.status == KEEL_OK && o.fingerprint != wanted)
            FAIL_TEST("fault %ld went unnoticed, and changed the weights", at);
        if (o.status == KEEL_OK) continue;
        bool lacks_memory = strstr(last_error.message, "CUDA_ERROR_OUT_OF_MEMORY") != NULL;
        ASSERT_FAILS(o.status, lacks_memory ? KEEL_EMEMORY : KEEL_EDEVICE, words);
    }
    return survived;
}

/* Only a kernel from the cache gets a second chance: it is compiled anew. */
static void any_call_that_fails_stops_the_run(void **state) {
    (void)state;
    long survived = fail_everywhere("any", "CUDA");
    assert_int_equal(survived, run(true, "cuModuleLoadData", 0).occasions +
                                   run(true, "cuModuleGetFunction", 0).occasions);
}

static void any_copy_or_launch_that_fails_late_stops_the_run(void **state) {
    (void)state;
    assert_int_equal(fail_everywhere("late", "CUDA_ERROR_ILLEGAL_ADDRESS"), 0);
    assert_non_null(strstr(last_error.message, "cuda:0"));
}

int main(void) {
    if (setenv("XDG_CACHE_HOME", scratch_path("cache"), 1) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_call_that_fails_stops_the_run, use_double),
        cmocka_unit_test_setup(any_copy_or_launch_that_fails_late_stops_the_run, use_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
