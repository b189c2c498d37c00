/* Takes a detector's outputs through each step of src/boxes and the SSD loss, for
 * tests/e2e/test_boxes_follow_pytorch.py:
 *
 *     box_probe < CASE.json > RESULTS.json
 *
 * tests/e2e/box_cases.py makes the cases. */
#include <stdio.h>
#include <string.h>

#include "boxes/detector.h"
#include "boxes/precision.h"
#include "ops/detection.h"
#include "ops/ops.h"
#include "run/executor.h"

#include <jansson.h>

typedef struct probe {
    arena memory;
    json_t *given, *results;
    prior_set priors;
    size_t pictures, classes, width; /* of a prior's outputs */
    prior_targets targets;           /* of all pictures */
    keel_graph *graph;
    keel_store *store;
    executor *executor;
} probe;

/* The numbers of an array. */
static float *read_floats(probe *p, const json_t *list, size_t *count) {
    float *values = ARENA_NEW(&p->memory, float, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++)
        values[i] = (float)json_number_value(json_array_get(list, i));
    if (count) *count = json_array_size(list);
    return values;
}

static float *given_floats(probe *p, const char *key, size_t index, size_t *count) {
    return read_floats(p, json_array_get(json_object_get(p->given, key), index), count);
}

static size_t given_count(const probe *p, const char *key) {
    return (size_t)json_integer_value(json_object_get(p->given, key));
}

/* Appends to the result of that name. */
static void put(probe *p, const char *key, double number) {
    if (!json_object_get(p->results, key)) json_object_set_new(p->results, key, json_array());
    json_array_append_new(json_object_get(p->results, key), json_real(number));
}

static void put_box(probe *p, const char *key, box b) {
    const float edges[] = {b.xmin, b.ymin, b.xmax, b.ymax};
    for (size_t i = 0; i < COUNT(edges); i++) put(p, key, edges[i]);
}

/* A map is its rows, its columns, its min and max sizes, and its ratios. */
static keel_status lay_out(probe *p, keel_error *error) {
    size_t count = json_array_size(json_object_get(p->given, "maps")), length;
    prior_map *maps = ARENA_NEW(&p->memory, prior_map, count);
    for (size_t m = 0; m < count; m++) {
        const float *row = given_floats(p, "maps", m, &length);
        maps[m] = (prior_map){.rows = (int)row[0],
                              .columns = (int)row[1],
                              .size_count = 1,
                              .min_sizes = {row[2]},
                              .max_sizes = {row[3]},
                              .ratio_count = length - 4};
        memcpy(maps[m].ratios, row + 4, maps[m].ratio_count * sizeof(float));
    }
    int width = (int)given_count(p, "width"), height = (int)given_count(p, "height");
    if (!priors_lay_out(&p->memory, maps, count, width, height, &p->priors))
        return fail_memory(error);
    return KEEL_OK;
}

/* A truth is its box, its label and whether it is difficult. */
static const truth_box *truths_of(probe *p, size_t picture, size_t *count) {
    const float *row = given_floats(p, "truths", picture, count);
    *count /= 6;
    truth_box *truths = ARENA_NEW(&p->memory, truth_box, *count);
    for (size_t t = 0; t < *count; t++, row += 6)
        truths[t] = (truth_box){{row[0], row[1], row[2], row[3]}, (int32_t)row[4], row[5] != 0};
    return truths;
}

static prior_targets targets_of(const probe *p, size_t picture) {
    size_t first = picture * p->priors.count;
    return (prior_targets){p->targets.classes + first, p->targets.offsets + first * BOX_OFFSETS};
}

static keel_status match(probe *p, keel_error *error) {
    size_t priors = p->priors.count, count;
    p->targets = (prior_targets){ARENA_NEW(&p->memory, int32_t, p->pictures * priors),
                                 ARENA_NEW(&p->memory, float, p->pictures *priors *BOX_OFFSETS)};
    for (size_t i = 0; i < p->pictures; i++) {
        const truth_box *truths = truths_of(p, i, &count);
        TRY(match_priors(&p->priors, truths, count, USUAL_MATCH_OVERLAP, targets_of(p, i), error));
    }
    for (size_t i = 0; i < p->pictures * priors; i++) put(p, "classes", p->targets.classes[i]);
    return KEEL_OK;
}

/* Each picture's input is one-hot, so a dense layer answers with a column of its weights. */
static keel_status load(void *context, int64_t first, int64_t count, void *const *data,
                        keel_error *error) {
    (void)error;
    const probe *p = context;
    size_t priors = (size_t)count * p->priors.count;
    prior_targets targets = targets_of(p, (size_t)first);
    float *choice = data[0];
    for (size_t i = 0; i < (size_t)count * p->pictures; i++)
        choice[i] = i % p->pictures == (size_t)first + i / p->pictures ? 1 : 0;
    memcpy(data[1], targets.classes, priors * sizeof(int32_t));
    memcpy(data[2], targets.offsets, priors * BOX_OFFSETS * sizeof(float));
    return KEEL_OK;
}

static ssd_loss build_loss(const probe *p, keel_tensor **inputs) {
    keel_graph *g = p->graph;
    int64_t priors = (int64_t)p->priors.count, width = (int64_t)p->width;
    inputs[0] = keel_input(g, "choice", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, (int64_t)p->pictures));
    inputs[1] = keel_input(g, "classes", KEEL_I32, KEEL_SHAPE(KEEL_BATCH, priors));
    inputs[2] = keel_input(g, "offsets", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, priors, BOX_OFFSETS));
    keel_dense_options table = {.units = (int)(priors * width), .no_bias = true};
    keel_tensor *outputs = keel_reshape(g, keel_dense(g, "outputs", inputs[0], table),
                                        KEEL_SHAPE(KEEL_BATCH, priors, width));
    prior_tensors answers = {op_slice(g, outputs, 2, BOX_OFFSETS, width),
                             op_slice(g, outputs, 2, 0, BOX_OFFSETS)};
    ssd_options options = USUAL_SSD;
    options.least_negatives = (float)given_count(p, "least_negatives");
    return op_ssd_loss(g, answers, (prior_tensors){inputs[1], inputs[2]}, options);
}

/* In groups of two. After one step of momentum, the velocity is the gradient. */
static keel_status differentiate(probe *p, keel_error *error) {
    keel_tensor *inputs[3];
    ssd_loss loss = build_loss(p, inputs);
    executor_options options = {
        .run = {.loss = loss.sum, .optimizer = keel_optimizer_defaults(KEEL_MOMENTUM), .group = 2},
        .divisor = loss.matched};
    TRY(keel_store_create((keel_store_options){.device = "cpu"}, &p->store, error));
    TRY(executor_create(p->store, p->graph, &options, &p->executor, error));

    size_t each = p->priors.count * p->width, count = p->pictures * each;
    float *table = ARENA_NEW(&p->memory, float, count);
    for (size_t i = 0; i < p->pictures; i++) {
        const float *outputs = given_floats(p, "outputs", i, NULL);
        for (size_t k = 0; k < each; k++) table[k * p->pictures + i] = outputs[k];
    }
    TRY(keel_store_set(p->store, "outputs.weight", table, count, error));
    batch_source batch = {(int64_t)p->pictures, inputs, COUNT(inputs), load, .context = p};
    step_result step;
    TRY(executor_train(p->executor, &batch, 1, &step, error));
    put(p, "loss", step.loss_sum / step.loss_divisor);
    TRY(keel_store_get(p->store, "outputs.weight/velocity", table, count, error));
    for (size_t i = 0; i < count; i++) put(p, "gradient", table[i % each * p->pictures + i / each]);
    return KEEL_OK;
}

static keel_status detect(probe *p, precision_tally *tally, keel_error *error) {
    nms_options options = {.threshold = 0.01f,
                           .overlap = 0.45f,
                           .top_k = given_count(p, "top_k"),
                           .keep = given_count(p, "keep")};
    detector *reader = detector_create(&p->memory, &p->priors, p->classes, options);
    double loss = 0, matched = 0;
    for (size_t i = 0, count, truth_count; i < p->pictures; i++) {
        detector_read(reader, given_floats(p, "outputs", i, NULL));
        prior_targets own = targets_of(p, i);
        picture_loss one = detector_loss(reader, own.classes, own.offsets, USUAL_SSD.negative_ratio,
                                         (float)given_count(p, "least_negatives"));
        loss += one.sum;
        matched += (double)one.matched;
        const detection *found = detector_find(reader, &count);
        for (const detection *d = found; d < found + count; d++) {
            put(p, "detections", (double)i);
            put_box(p, "detections", d->box);
            put(p, "detections", d->label);
            put(p, "detections", d->score);
        }
        const truth_box *truths = truths_of(p, i, &truth_count);
        if (!precision_add(tally, found, count, truths, truth_count)) return fail_memory(error);
    }
    put(p, "host_loss", matched > 0 ? loss / matched : loss);
    return KEEL_OK;
}

static keel_status perform(probe *p, keel_error *error) {
    p->pictures = json_array_size(json_object_get(p->given, "truths"));
    if (p->pictures == 0) return fail(error, KEEL_EINPUT, "usage: box_probe < CASE.json");
    p->classes = given_count(p, "classes");
    p->width = outputs_per_prior(p->classes);
    TRY(lay_out(p, error));
    TRY(match(p, error));
    TRY(differentiate(p, error));
    precision_tally *tally = precision_create(&p->memory, p->classes, 0, 0);
    TRY(detect(p, tally, error));
    for (int percent = 50; percent < 100; percent += 5) {
        average_precision mean = precision_mean(tally, (float)percent / 100);
        put(p, "integral", mean.integral);
        put(p, "eleven_point", mean.eleven_point);
    }
    if (json_dumpf(p->results, stdout, JSON_COMPACT) == 0) return KEEL_OK;
    return fail(error, KEEL_ESYSTEM, "cannot write the results");
}

int main(void) {
    probe p = {.given = json_loadf(stdin, 0, NULL),
               .results = json_object(),
               .graph = keel_graph_create()};
    keel_error error;
    keel_status status = perform(&p, &error);
    if (status != KEEL_OK) (void)fprintf(stderr, "%s\n", error.message);
    executor_destroy(p.executor);
    keel_store_destroy(p.store);
    keel_graph_destroy(p.graph);
    json_decref(p.results);
    json_decref(p.given);
    arena_free(&p.memory);
    return (int)status;
}
