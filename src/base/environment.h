/* Shields Keel from its host program's thread state: rounding mode, flush-to-zero and locale.
 * Every public function that computes, parses or formats numbers runs between these two calls, so
 * the code inside may count on IEEE arithmetic, and on a point in strtod() and printf(). */
#ifndef KEEL_BASE_ENVIRONMENT_H
#define KEEL_BASE_ENVIRONMENT_H

#include <fenv.h>
#include <locale.h>

typedef struct host_environment {
    fenv_t arithmetic;
    locale_t locale, c_locale;
} host_environment;

host_environment environment_enter(void);
void environment_leave(const host_environment *saved);

/* The body of a public function whose work is one call that gives a keel_status. */
#define RETURN_SHIELDED(call)                                                                      \
    do {                                                                                           \
        host_environment host = environment_enter();                                               \
        keel_status shielded = (call);                                                             \
        environment_leave(&host);                                                                  \
        return shielded;                                                                           \
    } while (0)

#endif
