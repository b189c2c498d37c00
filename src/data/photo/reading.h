/* What a thread of the crew does with one photo: the scan's check, or its preparation. */
#ifndef KEEL_DATA_PHOTO_READING_H
#define KEEL_DATA_PHOTO_READING_H

#include "base/crew.h"
#include "base/strbuf.h"
#include "data/photo/photo.h"
#include "image/view.h"

/* Photos that take more than this are read one at a time. */
enum { HUGE_PHOTO_BYTES = 64 << 20 };

typedef struct photo_order {
    /* With no preparation, the photo is checked and described. */
    const image_preparation *preparation;
    image_augmentation augmentation;
    sample_key key;
    const photo *scanned; /* what the file must still be, or NULL */
    bool may_be_stray;    /* it is no fault if this is no picture at all */
} photo_order;

typedef struct photo_job {
    crew_job link;
    strbuf path;
    photo_order order;

    keel_status status;
    strbuf problem; /* names the file */
    bool is_stray;
    uint8_t *pixels; /* prepared; the room is the caller's */
    photo described; /* by a check, less the path */
} photo_job;

/* A crew_task. */
void photo_read(crew_job *link, crew_worker *worker);

/* The most that photo_read() holds for any of some photos: on one thread, and on each of the
 * others at the same time. Start from {0}. */
typedef struct reading_needs {
    uint64_t alone, beside;
    uint64_t kept; /* by each thread's allocator, from the photos before */
} reading_needs;

void reading_needs_add(reading_needs *needs, const photo *p, const photo_order *order);
uint64_t photo_crew_bytes(int threads, reading_needs needs);

#endif
