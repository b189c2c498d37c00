/* Memory that is held briefly and may be large. free() can leave tens of megabytes with each
 * thread, which no memory plan could foresee; these blocks go back to the system instead. */
#ifndef KEEL_BASE_TRANSIENT_H
#define KEEL_BASE_TRANSIENT_H

#include "base/common.h"

/* Smaller blocks come from malloc(), which reuses them without faulting their pages in again. */
enum { TRANSIENT_MAPPED_BYTES = 1 << 20 };

/* Zeroed, and aligned to a cache line; NULL if there is none. */
void *transient_allocate(size_t bytes);
/* `bytes` is what was asked for. `block` may be NULL. */
void transient_release(void *block, size_t bytes);

#endif
