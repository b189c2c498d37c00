/* What a thread of the crew does with one photo: the scan's check, or its preparation. */
#ifndef KEEL_DATA_PHOTO_READING_H
#define KEEL_DATA_PHOTO_READING_H

#include "base/crew.h"
#include "base/strbuf.h"
#include "boxes/priors.h"
#include "data/mask/tally.h"
#include "data/photo/photo.h"
#include "image/view.h"

/* Photos that take more than this are read one at a time. */
enum { HUGE_PHOTO_BYTES = 64 << 20 };

/* What a photo may take when no scan has sized the plan. {0} sets no limits. */
typedef struct reading_limits {
    uint64_t beside; /* with more it is read one at a time */
    uint64_t alone;  /* with more it is refused */
    int threads;
} reading_limits;

/* What a job leaves beside the pixels. */
typedef enum marks_kind {
    MARKS_NONE,
    MARKS_TALLIES,    /* of a mask that is checked */
    MARKS_MATCHES,    /* of the boxes in view, with the priors */
    MARKS_LABELS,     /* of the mask in view: a uint16_t for each pixel of the input */
    MARKS_WHOLE_MASK, /* the same at full size; the photo is not read */
} marks_kind;

/* All that it points to must last until the job is finished or withdrawn. */
typedef struct photo_order {
    /* With no preparation, the photo is checked and described. */
    const image_preparation *preparation;
    image_augmentation augmentation;
    sample_key key;
    const photo *scanned; /* what the file must still be, or NULL */
    bool may_be_stray;    /* it is no fault if this is no picture at all */
    reading_limits limits;
    marks_kind marks;
    const char *mask_path;   /* for tallies */
    const prior_set *priors; /* for matches */
} photo_order;

typedef struct photo_job {
    crew_job link;
    strbuf path;
    photo_order order;

    keel_status status;
    strbuf problem; /* names the file */
    bool is_stray;
    uint64_t bytes;  /* that count against the limits; of a refused photo, those known so far */
    uint8_t *pixels; /* prepared; the room is the caller's, and holds the marks too */
    void *marks;
    photo described;           /* less the path; only a check finds the likeness */
    photo_mask described_mask; /* by a check */
} photo_job;

/* The room that a job needs. For a whole mask, `scanned` is the largest photo. */
size_t photo_room_bytes(const photo_order *order);
/* What the network sees of a photo. */
image_view photo_view(const photo_order *order, const photo *p);

/* A crew_task. */
void photo_read(crew_job *link, crew_worker *worker);

/* The most that photo_read() holds for any of some photos: on one thread, and on each of the
 * others at the same time. Start from {0}. */
typedef struct reading_needs {
    uint64_t alone, beside;
    uint64_t kept; /* by each thread's allocator, from the photos before */
} reading_needs;

/* Counts the photo's mask too. */
void reading_needs_add(reading_needs *needs, const photo *p, const photo_order *order);
uint64_t photo_crew_bytes(int threads, reading_needs needs);
/* What a crew holds beside what its limits allow. */
uint64_t limited_crew_bytes(int threads);

#endif
