/* Decoding a pass's photos ahead. A device takes a run of each batch's samples, and has a lane of
 * its own: a queue that follows those runs from step to step. */
#ifndef KEEL_DATA_PHOTO_LANES_H
#define KEEL_DATA_PHOTO_LANES_H

#include "data/order.h"
#include "data/photo/queue.h"

typedef struct photo_lanes photo_lanes;

/* The queues of one pass, and what reading its photos takes. */
uint64_t lanes_bytes(const feed_plan *plan, feed_pass pass);
void lanes_add_needs(const feed_plan *plan, feed_pass pass, reading_needs *needs);

/* All that these point to must outlive the lanes. Destroy them after a failure too. */
keel_status lanes_create(const feed_plan *plan, feed_pass pass, const sample_order *order,
                         photo_crew *readers, photo_lanes **made, keel_error *error);
void lanes_destroy(photo_lanes *lanes);

/* After the order has turned to a step, and while nothing loads. */
void lanes_begin(photo_lanes *lanes);
/* As feeder_load(). */
keel_status lanes_load(photo_lanes *lanes, int64_t first, int64_t count, feed_arrays arrays,
                       keel_error *error);
/* How a sample of the current batch is made. */
photo_order lanes_order(const photo_lanes *lanes, int64_t index);
double lanes_seconds_waited(const photo_lanes *lanes);

#endif
