#include "data/feeder.h"

#include <stdlib.h>
#include <string.h>

#include "data/loading/samples.h"
#include "data/photo/lanes.h"
#include "data/photo/truth.h"

struct feeder {
    feed_plan plan;
    arena memory;
    sample_order orders[FEED_PASSES];
    feed_pass pass; /* the current one */
    feed_batch batch;
    /* For photos alone. */
    photo_crew readers;
    photo_lanes *lanes[FEED_PASSES];
    truth_reader truths; /* where photos are marked */
};

static bool has_pass(const feed_plan *plan, feed_pass pass) {
    return plan->sizes[pass].batch > 0 && feed_set(plan, pass)->count > 0;
}

uint64_t feeder_bytes(const feed_plan *plan) {
    bool has_photos = plan->data->schema.photo != NULL;
    uint64_t bytes = 0;
    reading_needs needs = {0};
    for (feed_pass pass = 0; pass < FEED_PASSES; pass++) {
        if (!has_pass(plan, pass)) continue;
        bytes += order_bytes(plan, pass);
        if (!has_photos) continue;
        bytes += lanes_bytes(plan, pass);
        lanes_add_needs(plan, pass, &needs);
    }
    if (task_marks_photos(plan->data->schema.task)) bytes += truth_reader_bytes(plan);
    return has_photos ? bytes + photo_crew_bytes(photo_threads(plan->threads), needs) : bytes;
}

static keel_status open_passes(feeder *f, reporter *r, keel_error *error) {
    const feed_plan *plan = &f->plan;
    bool has_photos = plan->data->schema.photo != NULL;
    if (has_photos) TRY(photo_crew_open(&f->readers, photo_threads(plan->threads), r, error));
    for (feed_pass pass = 0; pass < FEED_PASSES; pass++) {
        if (!has_pass(plan, pass)) continue;
        TRY(order_create(&f->memory, plan, pass, &f->orders[pass], error));
        if (has_photos)
            TRY(lanes_create(plan, pass, &f->orders[pass], &f->readers, &f->lanes[pass], error));
    }
    if (!task_marks_photos(plan->data->schema.task)) return KEEL_OK;
    return truth_reader_open(&f->truths, plan, &f->readers, error);
}

keel_status feeder_create(const feed_plan *plan, reporter *r, feeder **made, keel_error *error) {
    *made = NULL;
    feeder *f = calloc(1, sizeof *f);
    if (!f) return fail_memory(error);
    f->plan = *plan;
    keel_status status = open_passes(f, r, error);
    if (status == KEEL_OK)
        *made = f;
    else
        feeder_destroy(f);
    return status;
}

void feeder_destroy(feeder *f) {
    if (!f) return;
    for (feed_pass pass = 0; pass < FEED_PASSES; pass++) lanes_destroy(f->lanes[pass]);
    truth_reader_close(&f->truths);
    photo_crew_close(&f->readers);
    arena_free(&f->memory);
    free(f);
}

feed_batch feeder_begin(feeder *f, feed_pass pass, int64_t step) {
    f->pass = pass;
    f->batch = (feed_batch){.set = feed_set(&f->plan, pass)};
    if (!has_pass(&f->plan, pass)) return f->batch;
    order_turn_to(&f->orders[pass], step);
    if (f->lanes[pass]) lanes_begin(f->lanes[pass]);
    return f->batch = order_batch(&f->orders[pass], step);
}

/* Of a task with one target for each sample. */
static void load_targets(const feeder *f, const uint32_t *samples, size_t count,
                         feed_arrays arrays) {
    if (arrays.targets) samples_targets(f->batch.set, samples, count, arrays.targets);
    for (size_t i = 0; arrays.weights && i < count; i++) {
        sample_target target;
        samples_targets(f->batch.set, &samples[i], 1, &target);
        arrays.weights[i] = class_weight(&f->plan, target.class_index);
    }
}

keel_status feeder_load(feeder *f, int64_t first, int64_t count, feed_arrays arrays,
                        keel_error *error) {
    const uint32_t *samples = f->batch.samples + first;
    if (!task_marks_photos(f->plan.data->schema.task))
        load_targets(f, samples, (size_t)count, arrays);
    if (f->lanes[f->pass]) return lanes_load(f->lanes[f->pass], first, count, arrays, error);
    samples_features(f->batch.set, samples, (size_t)count, arrays.features);
    return KEEL_OK;
}

keel_status feeder_truth(feeder *f, int64_t index, sample_truth *truth, keel_error *error) {
    if (task_marks_photos(f->plan.data->schema.task))
        return truth_read(&f->truths, f->pass, lanes_order(f->lanes[f->pass], index), truth, error);
    *truth = (sample_truth){0};
    bool is_value = f->plan.data->schema.task == DATA_TASK_REGRESS;
    load_targets(f, f->batch.samples + index, 1,
                 (feed_arrays){.targets = is_value ? (void *)&truth->value : &truth->label});
    return KEEL_OK;
}

static size_t picture_room(const data_schema *schema) {
    return photo_room_bytes(&(photo_order){.preparation = schema->photo});
}

uint64_t feeder_picture_bytes(const data_schema *schema) {
    return schema->photo ? photo_queue_bytes(1, picture_room(schema)) : 0;
}

static keel_status read_picture(photo_queue *q, photo_order order, uint8_t *pixels,
                                keel_error *error) {
    photo_queue_add(q, order.scanned->path, order);
    const photo_job *job;
    TRY(photo_queue_oldest(q, &job, error));
    if (job->status != KEEL_OK) return fail(error, job->status, "%s", strbuf_text(&job->problem));
    memcpy(pixels, job->pixels, image_bytes(order.preparation->size));
    return KEEL_OK;
}

/* With fewer than three channels, it is taken for grey. */
static void copy_idx_picture(const data_schema *schema, const uint8_t *stored, uint8_t *pixels) {
    int64_t channels = schema->shape.dim[2];
    for (size_t i = 0; i < image_area(schema_picture_size(schema)); i++, stored += channels)
        for (int colour = 0; colour < IMAGE_CHANNELS; colour++)
            *pixels++ = stored[channels < IMAGE_CHANNELS ? 0 : colour];
}

keel_status feeder_picture(feeder *f, uint32_t sample, uint8_t *pixels, keel_error *error) {
    const data_schema *schema = &f->plan.data->schema;
    const sample_set *set = &f->plan.data->val;
    const void *stored = sample_at(set->rows, set->members[sample]);
    if (!schema->photo) {
        copy_idx_picture(schema, stored, pixels);
        return KEEL_OK;
    }
    photo_queue queue;
    keel_status status = photo_queue_open(&queue, &f->readers, 1, picture_room(schema), error);
    photo_order order = {.preparation = schema->photo, .scanned = stored};
    if (status == KEEL_OK) status = read_picture(&queue, order, pixels, error);
    photo_queue_close(&queue);
    return status;
}

double feeder_seconds_waited(const feeder *f) {
    return f->lanes[FEED_TRAIN] ? lanes_seconds_waited(f->lanes[FEED_TRAIN]) : 0;
}
