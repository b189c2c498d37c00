/* Keel declares CUDA's and NVRTC's entry points itself. Here they meet the toolkit's headers. */
#include "device/cuda_testing.h"

#ifdef CUDA_DOUBLE
#include <cuda.h>
#include <nvrtc.h>

#include "device/gpu/cuda_api.h"
#include "device/gpu/cuda_compiler.h"

static void constants_have_the_headers_values(void **state) {
    (void)state;
    assert_int_equal(CUDA_OK, CUDA_SUCCESS);
    assert_int_equal(CUDA_NO_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(CUDA_NO_CARD, CUDA_ERROR_NO_DEVICE);
    assert_int_equal(CUDA_NOT_READY, CUDA_ERROR_NOT_READY);
    assert_int_equal(CUDA_CARD_IS_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED);
    assert_int_equal(CUDA_CARD_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    assert_int_equal(CUDA_CARD_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    assert_int_equal(CUDA_STREAM_INDEPENDENT, CU_STREAM_NON_BLOCKING);
    assert_int_equal(CUDA_EVENT_SLEEPS, CU_EVENT_BLOCKING_SYNC);
    assert_int_equal(CUDA_EVENT_UNTIMED, CU_EVENT_DISABLE_TIMING);
    assert_int_equal(NVRTC_OK, NVRTC_SUCCESS);
    assert_int_equal(NVRTC_NO_MEMORY, NVRTC_ERROR_OUT_OF_MEMORY);
}

static void structs_have_the_headers_layout(void **state) {
    (void)state;
#define SAME_PLACE(ours, theirs)                                                                   \
    assert_int_equal(offsetof(cuda_kernel_node, ours), offsetof(CUDA_KERNEL_NODE_PARAMS, theirs))
    SAME_PLACE(function, func);
    SAME_PLACE(grid[0], gridDimX);
    SAME_PLACE(grid[2], gridDimZ);
    SAME_PLACE(block[0], blockDimX);
    SAME_PLACE(block[2], blockDimZ);
    SAME_PLACE(shared_bytes, sharedMemBytes);
    SAME_PLACE(parameters, kernelParams);
    SAME_PLACE(extra, extra);
    SAME_PLACE(library_kernel, kern);
    SAME_PLACE(context, ctx);
    assert_int_equal(sizeof(cuda_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS));
    assert_int_equal(sizeof(cuda_uuid), sizeof(CUuuid));
}

/* The header chooses a function's version with a macro, which SPELLED expands. */
static void symbols_are_those_that_the_header_chooses(void **state) {
    (void)state;
#define SPELLED(name) #name
#define SAME_SYMBOL(name, suffix, ...) assert_string_equal(#name suffix, SPELLED(name));
    CUDA_FUNCTIONS(SAME_SYMBOL)
}

static void check_type(bool same, const char *function) {
    if (!same) FAIL_TEST("%s has another type in the toolkit's header", function);
}

/* Two structs whose layout is checked above, and a handle, go by the toolkit's names from here. */
#define cuda_kernel_node CUDA_KERNEL_NODE_PARAMS
#define cuda_uuid CUuuid
#define nvrtc_program nvrtcProgram

static void functions_have_the_headers_types(void **state) {
    (void)state;
#define SAME_TYPE(result, name, ...)                                                               \
    check_type(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#define SAME_DRIVER_TYPE(name, suffix, ...) SAME_TYPE(cuda_result, name, __VA_ARGS__)
    CUDA_FUNCTIONS(SAME_DRIVER_TYPE)
    NVRTC_FUNCTIONS(SAME_TYPE)
    assert_false(__builtin_types_compatible_p(__typeof__(cuMemAlloc),
                                              cuda_result(cuda_pointer *, unsigned)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_the_headers_values),
        cmocka_unit_test(structs_have_the_headers_layout),
        cmocka_unit_test(symbols_are_those_that_the_header_chooses),
        cmocka_unit_test(functions_have_the_headers_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
