#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

static keel_status fail_loading(const char *what, keel_error *error) {
    const char *reason = dlerror();
    return fail(error, KEEL_EDEVICE, "%s", reason ? reason : what);
}

keel_status library_open(const char *file, library **l, keel_error *error) {
    *l = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    return *l ? KEEL_OK : fail_loading(file, error);
}

keel_status library_find(library *l, const char *symbol, void *function, keel_error *error) {
    void *found = dlsym(l, symbol);
    /* ISO C has no cast from a pointer to data to a pointer to a function. */
    memcpy(function, &found, sizeof found);
    return found ? KEEL_OK : fail_loading(symbol, error);
}
