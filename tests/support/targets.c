#include "support/targets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "run/executor.h"
#include "run/store.h"
#include "support/emulation/pairs.h"
#include "support/fence.h"
#include "support/testing.h"

static const target targets[] = {
    {"ref", "ref", .threads = 1},
    {"ref, unfused", "ref", .threads = 1, .no_fusion = true},
    {"cpu, unfused", "cpu", .threads = 2, .no_fusion = true},
    {"generic, 1 thread", "cpu", .isa = "generic", .threads = 1},
    {"generic, 3 threads", "cpu", .isa = "generic", .threads = 3},
    {"avx2, 1 thread", "cpu", .isa = "avx2", .threads = 1},
    {"avx2, 3 threads", "cpu", .isa = "avx2", .threads = 3},
    {"avx512, 1 thread", "cpu", .isa = "avx512", .threads = 1},
    {"avx512, 3 threads", "cpu", .isa = "avx512", .threads = 3},
    {"neon, 1 thread", "cpu", .isa = "neon", .threads = 1},
    {"neon, 3 threads", "cpu", .isa = "neon", .threads = 3},
};

const target usual_target = {"cpu", "cpu", .threads = 1};
const target emulated_pairs_target = {"emulated vdpbf16ps", "cpu", .threads = 3};

/* Asks the processor, so that an engine that overlooks an instruction set fails the tests. */
static bool machine_has(const char *isa) {
#if defined(__x86_64__)
    if (strcmp(isa, "avx2") == 0)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (strcmp(isa, "avx512") == 0)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#elif defined(__aarch64__)
    if (strcmp(isa, "neon") == 0) return true;
#endif
    return strcmp(isa, "generic") == 0;
}

/* ---- The device that KEEL_TEST_DEVICE names ---- */

static target named_target;
/* All its stores share it, since opening one and loading its kernels take most of a second. */
static device_set named_device;

device *device_under_test(const char *otherwise) {
    const char *name = getenv("KEEL_TEST_DEVICE");
    if (named_device.count > 0) return named_device.at[0];
    device_request request = {.names = name ? name : otherwise};
    keel_status status = devices_open(&request, &named_device, &last_error);
    /* The machine has no such driver. */
    if (!name && status == KEEL_EDEVICE && strstr(last_error.message, "cannot be used")) skip();
    ASSERT_OK(status);
    return named_device.at[0];
}

static void fence_store(const target *t, keel_store *store) {
    team *all = store_team(store);
    device *inner = all->devices.at[0];
    if (t == &named_target || t == &emulated_pairs_target) {
        inner->calls->close(inner);
        inner = t == &named_target ? device_under_test(NULL)
                                   : open_with_emulated_pairs(t->threads, AS_DOCUMENTED);
        all->description = inner->description.text;
    }
    all->work[0].device = all->devices.at[0] = fence_device(inner, t != &named_target);
}

/* ---- Targets ---- */

const target *next_target(const target *t) {
    const char *name = getenv("KEEL_TEST_DEVICE");
    if (name && t) {
        named_target = (target){name, name, .threads = 1};
        return t == targets ? &named_target : NULL;
    }
    for (t = t ? t + 1 : targets; t < targets + COUNT(targets); t++)
        if (!t->isa || machine_has(t->isa)) return t;
    return NULL;
}

keel_store *target_store(const target *t, uint64_t seed) {
    keel_store_options options = {.seed = seed, .device = t->device, .threads = t->threads};
    if (t == &named_target) options.device = "ref"; /* until fence_store() */
    keel_store *store = NULL;
    if (t->isa) assert_int_equal(setenv("KEEL_ISA", t->isa, 1), 0);
    keel_status status = keel_store_create(options, &store, &last_error);
    assert_int_equal(unsetenv("KEEL_ISA"), 0);
    ASSERT_OK(status);
    if (t != &usual_target && store_team(store)->replicas == 1) fence_store(t, store);
    if (!strstr(store_device_text(store), t->isa ? t->isa : t->device))
        FAIL_TEST("asked for %s and got %s", t->name, store_device_text(store));
    return store;
}

/* Behind the public API, so it does that API's duty to the caller's thread. */
keel_run *target_run_in(precision_kind precision, const target *t, keel_store *store,
                        const keel_graph *g, keel_run_options options) {
    keel_run *run = NULL;
    executor_options inner = {.run = options, .precision = precision, .no_fusion = t->no_fusion};
    host_environment host = environment_enter();
    keel_status status = executor_create(store, g, &inner, &run, &last_error);
    environment_leave(&host);
    ASSERT_OK(status);
    return run;
}

keel_run *target_run(const target *t, keel_store *store, const keel_graph *g,
                     keel_run_options options) {
    if (t->no_fusion) return target_run_in(PRECISION_FP32, t, store, g, options);
    keel_run *run = NULL;
    ASSERT_OK(keel_run_create(store, g, options, &run, &last_error));
    return run;
}

void check_same_bits(const char *what, const target *t, const float *got, const float *wanted,
                     size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (isnan(got[i]) && isnan(wanted[i])) continue;
        if (got[i] == wanted[i] && !signbit(got[i]) == !signbit(wanted[i])) continue;
        FAIL_TEST("%s, on %s: element %zu of %zu is %a, and should be exactly %a", what, t->name, i,
                  count, (double)got[i], (double)wanted[i]);
    }
}

void check_like_ref(const char *what, const target *t, const float *got, float *first,
                    size_t count) {
    if (t == targets) memcpy(first, got, count * sizeof(float));
    check_same_bits(what, t, got, first, count);
}

void check_near(const char *what, size_t element, double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance))
        FAIL_TEST("%s: element %zu is %.17g, and should be %.17g within %.3g", what, element, got,
                  wanted, tolerance);
}
