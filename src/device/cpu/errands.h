/* Memory that a task will soon need. The micro-kernel prefetches a few lines of it at every turn,
 * so that waiting for memory overlaps arithmetic instead of alternating with it. */
#ifndef KEEL_DEVICE_CPU_ERRANDS_H
#define KEEL_DEVICE_CPU_ERRANDS_H

#include "base/pages.h"
#include "kernels/dialect.h"

/* Rows of bytes. */
typedef struct errand {
    const char *row;
    ptrdiff_t pitch, bytes;
    int rows;
    ptrdiff_t done; /* of the first row */
} errand;

/* Rows as wide as a tile, which are not only prefetched but copied: into the next panel. Where
 * they lie a power of two apart, the cache could not keep them until a copy of them all. */
typedef struct delivery {
    float *from, *to;
    ptrdiff_t pitch; /* of `from` */
    int rows;
} delivery;

enum { MOST_ERRANDS = 8 };

/* The last to be added is run first. */
typedef struct errands {
    errand at[MOST_ERRANDS];
    int count;
    delivery panel; /* comes before them all */
} errands;

enum { ROWS_DELIVERED_IN_A_TURN = 4, ROWS_PREFETCHED_FOR_DELIVERY = 16 };

INLINE void prefetch_row(const float *row, int columns) {
    UNROLL for (int c = 0; c < columns; c += CACHE_LINE / 4) __builtin_prefetch(row + c, 0, 2);
    __builtin_prefetch(row + columns - 1, 0, 2);
}

/* An errand is only a hint, so one that finds no room is dropped. */
static inline void add_errand(errands *list, errand e) {
    if (e.bytes == e.pitch) e = (errand){e.row, 0, e.bytes * e.rows, .rows = 1};
    if (list->count < MOST_ERRANDS && e.rows > 0) list->at[list->count++] = e;
}

INLINE void run_errands(errands *list, ptrdiff_t lines) {
    if (list->count == 0) return;
    errand *e = &list->at[list->count - 1];
    if (e->bytes - e->done > lines * CACHE_LINE) {
        UNROLL for (ptrdiff_t i = 0; i < lines; i++)
            __builtin_prefetch(e->row + e->done + i * CACHE_LINE, 0, 2);
        e->done += lines * CACHE_LINE;
        return;
    }
    errand own = *e;
    for (; lines > 0 && own.rows > 0; lines--) {
        __builtin_prefetch(own.row + own.done, 0, 2);
        own.done += CACHE_LINE;
        if (own.done < own.bytes) continue;
        own.row += own.pitch;
        own.rows--;
        own.done = 0;
    }
    *e = own;
    list->count -= own.rows == 0;
}

#endif
