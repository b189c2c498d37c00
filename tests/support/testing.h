/* What every C test includes: cmocka, checks of statuses, and scratch files. */
#ifndef KEEL_TESTS_TESTING_H
#define KEEL_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* The engine has a fail() of its own. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")
#undef fail_msg

#include "base/error.h"

/* Ends the test with a message. */
_Noreturn void test_failed(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define FAIL_TEST(...) test_failed(__FILE__, __LINE__, __VA_ARGS__)

/* Pass &last_error to the call that these two check. */
extern keel_error last_error;
#define ASSERT_OK(call) check_status(call, KEEL_OK, "", __FILE__, __LINE__)
#define ASSERT_FAILS(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
void check_status(keel_status got, keel_status wanted, const char *words, const char *file,
                  int line);

/* A path in a folder that is removed when the test program ends. */
const char *scratch_path(const char *name);
/* Writes such a file, and returns its path. */
const char *scratch_file(const char *name, const void *data, size_t bytes);
const char *scratch_text(const char *name, const char *text);

#endif
