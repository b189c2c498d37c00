/* Keel declares oneDNN's entry points itself. Here they meet its headers. */
#include "support/testing.h"

#ifdef HAS_ONEDNN_HEADERS
#include <oneapi/dnnl/dnnl.h>

#include "device/vendor/onednn_api.h"

static void constants_have_the_headers_values(void **state) {
    (void)state;
#define SAME_VALUE(ours, theirs, value) assert_int_equal(ours, theirs);
    ONEDNN_CONSTANTS(SAME_VALUE)
}

static void structs_have_the_headers_layout(void **state) {
    (void)state;
#define SAME_PLACE(member)                                                                         \
    assert_int_equal(offsetof(onednn_version, member), offsetof(dnnl_version_t, member))
    SAME_PLACE(major);
    SAME_PLACE(minor);
    SAME_PLACE(patch);
    SAME_PLACE(cpu_runtime);
    assert_int_equal(offsetof(onednn_argument, role), offsetof(dnnl_exec_arg_t, arg));
    assert_int_equal(offsetof(onednn_argument, memory), offsetof(dnnl_exec_arg_t, memory));
    assert_int_equal(sizeof(onednn_argument), sizeof(dnnl_exec_arg_t));
    assert_int_equal(sizeof(onednn_axes), sizeof(dnnl_dims_t));
}

static void check_type(bool same, const char *function) {
    if (!same) FAIL_TEST("%s has another type in oneDNN's header", function);
}

/* The two structs whose layout is checked above go by oneDNN's names from here. */
#define onednn_version dnnl_version_t
#define onednn_argument dnnl_exec_arg_t

static void functions_have_the_headers_types(void **state) {
    (void)state;
#define SAME_TYPE(result, name, ...)                                                               \
    check_type(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
    ONEDNN_FUNCTIONS(SAME_TYPE)
    assert_false(
        __builtin_types_compatible_p(__typeof__(dnnl_stream_wait), onednn_enum(onednn_engine *)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_the_headers_values),
        cmocka_unit_test(structs_have_the_headers_layout),
        cmocka_unit_test(functions_have_the_headers_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void the_headers_of_onednn_3_are_not_installed(void **state) {
    (void)state;
    skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_headers_of_onednn_3_are_not_installed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
