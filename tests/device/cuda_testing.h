/* What the tests of the CUDA driver share. CUDA_DOUBLE, the path of the double of libcuda, is
 * defined where the toolkit is installed. */
#ifndef KEEL_TESTS_DEVICE_CUDA_TESTING_H
#define KEEL_TESTS_DEVICE_CUDA_TESTING_H

#include <stdlib.h>

#include "base/library.h"
#include "support/testing.h"

#ifdef CUDA_DOUBLE

/* Plans a fault, as doubles/cuda/double.h describes, and returns how many calls counted towards
 * the last plan. The first call loads the double, which the loader then takes for libcuda.so.1. */
static inline long plan_fault(const char *plan) {
    library *loaded;
    long (*rearm)(void);
    assert_int_equal(setenv("DOUBLE_FAULT", plan, 1), 0);
    ASSERT_OK(library_open(CUDA_DOUBLE, &loaded, &last_error));
    ASSERT_OK(library_find(loaded, "cuda_double_rearm", &rearm, &last_error));
    return rearm();
}

/* A cmocka setup: the double as it is by default. */
static inline int use_double(void **state) {
    (void)state;
    plan_fault("none");
    return unsetenv("CUDA_VISIBLE_DEVICES") | unsetenv("DOUBLE_CUDA_RELEASE") |
           unsetenv("DOUBLE_CUDA_CAPABILITY") | unsetenv("DOUBLE_CUDA_HASTY");
}

#else

static void the_cuda_toolkit_is_not_installed(void **state) {
    (void)state;
    skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_cuda_toolkit_is_not_installed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
#endif
