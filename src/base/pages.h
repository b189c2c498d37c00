/* Memory for tensors. */
#ifndef KEEL_BASE_PAGES_H
#define KEEL_BASE_PAGES_H

#include "base/common.h"

enum { CACHE_LINE = 64 };

/* Aligned to a cache line, and on huge pages where the system gives them. Not zeroed; NULL if
 * there is none. Release it with free(). */
void *pages_allocate(size_t bytes);

#endif
