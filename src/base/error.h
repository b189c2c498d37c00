/* Failing. A message says where, what came and what was wanted. */
#ifndef KEEL_BASE_ERROR_H
#define KEEL_BASE_ERROR_H

#include <stdarg.h>

#include "base/common.h"
#include "keel/status.h"

/* Returns from the calling function unless `call` gives KEEL_OK. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        keel_status tried = (call);                                                                \
        if (tried != KEEL_OK) return tried;                                                        \
    } while (0)

/* Describes a failure and gives its status: `return fail(error, KEEL_EINPUT, "...")`. A macro, so
 * that static analysis sees which status comes back. `error` may be NULL. */
#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), (keel_status)(status))
#define fail_memory(error) fail(error, KEEL_EMEMORY, "out of memory")
/* Appends ": " and the text of errno. */
#define fail_errno(error, status, ...)                                                             \
    (error_set_errno(error, status, __VA_ARGS__), (keel_status)(status))

void error_set(keel_error *error, keel_status status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_list(keel_error *error, keel_status status, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
void error_set_errno(keel_error *error, keel_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Add what a caller knows to the message of a failure that it passes on. */
void error_prepend(keel_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(keel_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
