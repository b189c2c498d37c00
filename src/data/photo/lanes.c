#include "data/photo/lanes.h"

#include <stdlib.h>

#include "base/lock.h"
#include "data/loading/samples.h"
#include "data/photo/marks.h"
#include "image/prepare.h"
#include "run/tree.h"

/* One group is taken while the next is made, and no thread should run out of work meanwhile. */
enum { GROUPS_AHEAD = 2, JOBS_PER_THREAD = 2 };

/* A sample of a batch. */
typedef struct place {
    int64_t step, index;
} place;

typedef struct lane {
    thread_lock lock;
    int device;
    photo_queue queue;
    place *places; /* of the queue's jobs, at the same positions */
    place next;    /* to be queued */
    int64_t end;   /* of the run that `next` is in */
} lane;

struct photo_lanes {
    const feed_plan *plan;
    feed_pass pass;
    const sample_order *order;
    lane lanes[];
};

static size_t lane_capacity(const feed_plan *plan, feed_pass pass) {
    int64_t group = min_i64(plan->sizes[pass].group, plan->sizes[pass].batch);
    int64_t threads = ceil_div(photo_threads(plan->threads), plan->devices);
    return (size_t)max_i64(GROUPS_AHEAD * group, JOBS_PER_THREAD * threads);
}

static photo_order order_for(const feed_plan *plan, feed_pass pass) {
    photo_order order = {.preparation = plan->data->schema.photo, .key.seed = plan->seed};
    if (pass == FEED_VAL) return order;
    order.augmentation = plan->augmentation;
    order.priors = plan->priors;
    if (plan->data->schema.task == DATA_TASK_SEGMENT)
        order.marks = MARKS_LABELS;
    else if (plan->priors)
        order.marks = MARKS_MATCHES;
    return order;
}

static size_t room_bytes(const feed_plan *plan, feed_pass pass) {
    photo_order order = order_for(plan, pass);
    return photo_room_bytes(&order);
}

uint64_t lanes_bytes(const feed_plan *plan, feed_pass pass) {
    size_t capacity = lane_capacity(plan, pass);
    return (uint64_t)plan->devices *
           (photo_queue_bytes(capacity, room_bytes(plan, pass)) + capacity * sizeof(place));
}

void lanes_add_needs(const feed_plan *plan, feed_pass pass, reading_needs *needs) {
    const sample_set *set = feed_set(plan, pass);
    photo_order order = order_for(plan, pass);
    for (size_t i = 0; i < set->count; i++)
        reading_needs_add(needs, photo_at(set->rows, set->members[i]), &order);
}

keel_status lanes_create(const feed_plan *plan, feed_pass pass, const sample_order *order,
                         photo_crew *readers, photo_lanes **made, keel_error *error) {
    photo_lanes *all = *made = calloc(1, sizeof *all + (size_t)plan->devices * sizeof(lane));
    if (!all) return fail_memory(error);
    *all = (photo_lanes){plan, pass, order};
    size_t capacity = lane_capacity(plan, pass);
    for (int i = 0; i < plan->devices; i++) {
        lane *l = &all->lanes[i];
        *l = (lane){.lock = LOCK_FREE,
                    .device = plan->first_device + i,
                    .places = calloc(capacity, sizeof(place))};
        if (!l->places) return fail_memory(error);
        TRY(photo_queue_open(&l->queue, readers, capacity, room_bytes(plan, pass), error));
    }
    return KEEL_OK;
}

void lanes_destroy(photo_lanes *lanes) {
    if (!lanes) return;
    for (int i = 0; i < lanes->plan->devices; i++) {
        photo_queue_close(&lanes->lanes[i].queue);
        free(lanes->lanes[i].places);
    }
    free(lanes);
}

/* The samples of a step's batch that fall to a lane's device. */
static share run_of(const photo_lanes *all, const lane *l, int64_t step) {
    int64_t samples = order_batch(all->order, step).count;
    if (samples == 0) return (share){0};
    int64_t groups = ceil_div(samples, all->plan->sizes[all->pass].group);
    share own = share_of(groups, all->plan->all_devices, l->device, l->device + 1);
    return share_of(samples, groups, own.first, own.end);
}

/* No batch has more groups than the first of an epoch. */
static bool is_always_idle(const photo_lanes *all, const lane *l) {
    const sample_order *order = all->order;
    return share_size(run_of(all, l, order->step - order->step % order->steps_per_epoch)) == 0;
}

static photo_order order_at(const photo_lanes *all, place at) {
    feed_batch batch = order_batch(all->order, at.step);
    photo_order order = order_for(all->plan, all->pass);
    order.key.epoch = (uint64_t)order_epoch(all->order, at.step);
    order.key.sample = batch.samples[at.index];
    order.scanned = photo_at(batch.set->rows, batch.set->members[order.key.sample]);
    return order;
}

photo_order lanes_order(const photo_lanes *lanes, int64_t index) {
    return order_at(lanes, (place){lanes->order->step, index});
}

static void queue_next(const photo_lanes *all, lane *l) {
    photo_order order = order_at(all, l->next);
    l->places[(l->queue.first + l->queue.count) % l->queue.capacity] = l->next;
    photo_queue_add(&l->queue, order.scanned->path, order);
    l->next.index++;
}

/* Queues one more sample. False if there is no room, or none is known yet. */
static bool extend(const photo_lanes *all, lane *l) {
    if (photo_queue_is_full(&l->queue)) return false;
    while (l->next.index == l->end) {
        if (is_always_idle(all, l) || order_batch(all->order, l->next.step + 1).count == 0)
            return false;
        share run = run_of(all, l, ++l->next.step);
        l->next.index = run.first;
        l->end = run.end;
    }
    queue_next(all, l);
    return true;
}

static place oldest_place(const lane *l) {
    return l->queue.count > 0 ? l->places[l->queue.first] : l->next;
}

static void restart(const photo_lanes *all, lane *l, share run) {
    photo_queue_clear(&l->queue);
    l->next = (place){all->order->step, run.first};
    l->end = run.end;
}

void lanes_begin(photo_lanes *lanes) {
    int64_t step = lanes->order->step;
    lane *end = lanes->lanes + lanes->plan->devices;
    for (lane *l = lanes->lanes; l < end; l++) {
        share run = run_of(lanes, l, step);
        place oldest = oldest_place(l);
        bool has_work = share_size(run) > 0;
        bool is_ready =
            has_work ? oldest.step == step && oldest.index == run.first : oldest.step > step;
        if (l->queue.count == 0 || !is_ready || order_batch(lanes->order, l->next.step).count == 0)
            restart(lanes, l, run);
    }
    /* In turns, so that no device waits for another's second group. */
    for (bool grew = true; grew;) {
        grew = false;
        for (lane *l = lanes->lanes; l < end; l++) grew |= extend(lanes, l);
    }
}

/* Any lane can serve a sample that is another rank's. */
static lane *lane_for(photo_lanes *all, int64_t index) {
    lane *l = all->lanes + all->plan->devices - 1;
    while (l > all->lanes && run_of(all, l, all->order->step).first > index) l--;
    return l;
}

static void unpack(const feed_plan *plan, const photo_job *job, size_t index, feed_arrays arrays) {
    const data_schema *schema = &plan->data->schema;
    image_to_floats(job->pixels, schema->photo, arrays.features + index * schema_features(schema));
    if (job->order.marks != MARKS_NONE) marks_to_arrays(plan, job->marks, index, arrays);
}

/* `rest` is what the caller still wants, and `index` is the place of its first in the arrays. */
static keel_status take_one(const photo_lanes *all, lane *l, share rest, size_t index,
                            feed_arrays arrays, keel_error *error) {
    int64_t step = all->order->step;
    place oldest = oldest_place(l);
    if (l->queue.count == 0 || oldest.step != step || oldest.index != rest.first)
        restart(all, l, (share){rest.first, max_i64(rest.end, run_of(all, l, step).end)});
    while (extend(all, l)) continue;
    const photo_job *job;
    TRY(photo_queue_oldest(&l->queue, &job, error));
    keel_status status = job->status;
    if (status == KEEL_OK)
        unpack(all->plan, job, index, arrays);
    else
        error_set(error, status, "%s", strbuf_text(&job->problem));
    photo_queue_drop_oldest(&l->queue);
    (void)extend(all, l);
    return status;
}

keel_status lanes_load(photo_lanes *lanes, int64_t first, int64_t count, feed_arrays arrays,
                       keel_error *error) {
    lane *l = lane_for(lanes, first);
    keel_status status = KEEL_OK;
    lock_take(&l->lock);
    for (int64_t i = 0; status == KEEL_OK && i < count; i++)
        status = take_one(lanes, l, (share){first + i, first + count}, (size_t)i, arrays, error);
    lock_release(&l->lock);
    return status;
}

double lanes_seconds_waited(const photo_lanes *lanes) {
    double longest = 0;
    for (int i = 0; i < lanes->plan->devices; i++)
        if (lanes->lanes[i].queue.seconds_waited > longest)
            longest = lanes->lanes[i].queue.seconds_waited;
    return longest;
}
