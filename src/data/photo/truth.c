#include "data/photo/truth.h"

#include <stdlib.h>

static size_t box_bytes(const feed_plan *plan) {
    return (plan->data->train.most_boxes + 1) * sizeof(truth_box);
}

static size_t mask_room(const feed_plan *plan) {
    if (plan->data->schema.task != DATA_TASK_SEGMENT || plan->sizes[FEED_VAL].batch == 0) return 0;
    photo largest = {.facts.size = plan->data->val.largest};
    return photo_room_bytes(&(photo_order){.scanned = &largest, .marks = MARKS_WHOLE_MASK});
}

uint64_t truth_reader_bytes(const feed_plan *plan) {
    return box_bytes(plan) + photo_queue_bytes(1, mask_room(plan));
}

keel_status truth_reader_open(truth_reader *t, const feed_plan *plan, photo_crew *readers,
                              keel_error *error) {
    t->boxes = malloc(box_bytes(plan));
    if (!t->boxes) return fail_memory(error);
    return photo_queue_open(&t->masks, readers, 1, mask_room(plan), error);
}

void truth_reader_close(truth_reader *t) {
    photo_queue_close(&t->masks);
    free(t->boxes);
    t->boxes = NULL;
}

static keel_status read_labels(truth_reader *t, const photo *p, const uint16_t **labels,
                               keel_error *error) {
    photo_queue_clear(&t->masks);
    photo_queue_add(&t->masks, p->path, (photo_order){.scanned = p, .marks = MARKS_WHOLE_MASK});
    const photo_job *job;
    TRY(photo_queue_oldest(&t->masks, &job, error));
    if (job->status != KEEL_OK) return fail(error, job->status, "%s", strbuf_text(&job->problem));
    *labels = job->marks;
    return KEEL_OK;
}

keel_status truth_read(truth_reader *t, feed_pass pass, photo_order order, sample_truth *truth,
                       keel_error *error) {
    const photo *p = order.scanned;
    *truth = (sample_truth){.size = p->facts.size, .boxes = p->truths, .box_count = p->truth_count};
    if (pass == FEED_VAL) return p->mask ? read_labels(t, p, &truth->labels, error) : KEEL_OK;
    truth->boxes = t->boxes;
    truth->box_count =
        view_boxes(photo_view(&order, p), p->facts.size, p->truths, p->truth_count, t->boxes);
    return KEEL_OK;
}
