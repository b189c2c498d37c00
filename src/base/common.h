/* Small things that every folder uses. */
#ifndef KEEL_BASE_COMMON_H
#define KEEL_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* Points `name` at each item in turn. If there are none, `first` may be NULL, to which C11 lets
 * nothing be added, not even 0. */
#define FOR_EACH(type, name, first, count) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */        \
    for (type *name = (first); (count) > 0 && (name) < (first) + (count); (name)++)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ceil_div(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

static inline int64_t round_up(int64_t count, int64_t multiple) {
    return ceil_div(count, multiple) * multiple;
}

#endif
