/* The marks of single photos, as scoring and drawing want them. */
#ifndef KEEL_DATA_PHOTO_TRUTH_H
#define KEEL_DATA_PHOTO_TRUTH_H

#include "data/feeder.h"
#include "data/photo/queue.h"

/* Start from {0}. */
typedef struct truth_reader {
    truth_box *boxes;  /* in view */
    photo_queue masks; /* so that a read that stalls is noticed */
} truth_reader;

uint64_t truth_reader_bytes(const feed_plan *plan);
/* Close it after a failure too. */
keel_status truth_reader_open(truth_reader *t, const feed_plan *plan, photo_crew *readers,
                              keel_error *error);
void truth_reader_close(truth_reader *t);

/* `order` is the one that the photo's pixels were made by. */
keel_status truth_read(truth_reader *t, feed_pass pass, photo_order order, sample_truth *truth,
                       keel_error *error);

#endif
