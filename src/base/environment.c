#include "base/environment.h"

host_environment environment_enter(void) {
    /* Neither glibc nor musl allocates for the "C" locale. */
    host_environment saved = {.c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0)};
    saved.locale = uselocale(saved.c_locale);
    (void)fegetenv(&saved.arithmetic);
    (void)fesetenv(FE_DFL_ENV);
    return saved;
}

void environment_leave(const host_environment *saved) {
    (void)fesetenv(&saved->arithmetic);
    (void)uselocale(saved->locale);
    if (saved->c_locale) freelocale(saved->c_locale);
}
