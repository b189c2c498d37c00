/* How a test double ends a process that has misused it. */
#ifndef KEEL_TESTS_DOUBLES_COMPLAIN_H
#define KEEL_TESTS_DOUBLES_COMPLAIN_H

#include <stdio.h>
#include <stdlib.h>

#define COMPLAIN(...)                                                                              \
    ((void)fprintf(stderr, "test double: " __VA_ARGS__), (void)fputc('\n', stderr), abort())
#define REQUIRE(condition, ...) ((condition) ? (void)0 : COMPLAIN(__VA_ARGS__))

/* For what malloc() and its kin return. */
static inline void *allocated(void *memory) {
    REQUIRE(memory, "out of memory");
    return memory;
}

#endif
