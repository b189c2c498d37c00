/* Optional shared libraries, loaded at run time so that one binary starts on any machine. */
#ifndef KEEL_BASE_LIBRARY_H
#define KEEL_BASE_LIBRARY_H

#include "base/error.h"

typedef struct library library;

/* Fails with KEEL_EDEVICE and the loader's reason. A library stays loaded until the process ends,
 * since its threads may outlive any use of it; opening it again is cheap. A null `file` stands for
 * all that the process started with. */
keel_status library_open(const char *file, library **l, keel_error *error);

/* Sets the function pointer that `function` points to, or fails with KEEL_EDEVICE. */
keel_status library_find(library *l, const char *symbol, void *function, keel_error *error);

#endif
