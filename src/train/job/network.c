#include "train/job/network.h"

#include <math.h>
#include <string.h>

#include "run/store.h"
#include "tasks/classify.h"

/* Chunks change no result. These keep the device busy, and very wide samples within reason. */
enum { MAX_CHUNK = 128, MAX_CHUNK_FEATURES = 1 << 20 };

int64_t network_chunk_for(size_t features) {
    return min_i64(MAX_CHUNK, ceil_div(MAX_CHUNK_FEATURES, (int64_t)features));
}

size_t sample_elements(const keel_tensor *tensor) {
    keel_shape shape = keel_shape_of(tensor);
    size_t count = 1;
    for (int axis = 1; axis < shape.rank; axis++) count *= (size_t)shape.dim[axis];
    return count;
}

static keel_tensor *add_input(network *n, const char *name, keel_type type, keel_shape sample) {
    keel_shape shape = {.rank = sample.rank + 1, .dim = {KEEL_BATCH}};
    for (int axis = 0; axis < sample.rank; axis++) shape.dim[axis + 1] = sample.dim[axis];
    keel_tensor *input = keel_input(n->graph, name, type, shape);
    n->inputs[n->input_count++] = input;
    return input;
}

static void add_targets(network *n, bool is_balanced) {
    const task_training *t = &n->task->training;
    keel_shape shape = t->target_shape ? t->target_shape(&n->setup) : (keel_shape){0};
    n->fed.targets = add_input(n, "targets", t->target_type, shape);
    if (t->weights == WEIGHTS_ALWAYS || (t->weights == WEIGHTS_IF_BALANCED && is_balanced))
        n->fed.weights = add_input(n, "loss_weights", KEEL_F32, shape);
    shape.dim[shape.rank++] = BOX_OFFSETS;
    if (t->takes_offsets) n->fed.offsets = add_input(n, "offsets", KEEL_F32, shape);
}

static executor_options add_objective(network *n, const recipe *r) {
    add_targets(n, r->balance);
    objective goal = n->task->training.build_objective(n->graph, &n->setup, n->output, n->fed,
                                                       (float)r->label_smoothing);
    return (executor_options){.run = {.loss = goal.loss,
                                      .optimizer = r->optimizer,
                                      .rate_factors = r->rate_factors,
                                      .rate_factor_count = r->rate_factor_count,
                                      .group = r->group},
                              .divisor = goal.divisor,
                              .precision = r->precision,
                              .tallies = {goal.tally},
                              .tally_count = goal.tally ? 1 : 0};
}

static keel_status lay_out_priors(network *n, const model *m, keel_error *error) {
    if (model_task(m) != DATA_TASK_DETECT) return KEEL_OK;
    prior_set *priors = ARENA_NEW(&n->memory, prior_set, 1);
    if (!priors) return fail_memory(error);
    n->setup.priors = priors;
    return model_lay_out_priors(&n->memory, m, n->setup.schema->shape, priors, error);
}

int decoding_threads(network_place place) {
    int asked = (int)place.options->threads;
    return asked > 0 ? asked : cluster_place_of(place.cluster).cores;
}

keel_status network_create(network *n, const model *m, const data_schema *schema,
                           const recipe *training, network_place place, keel_error *error) {
    *n = (network){.task = task_for(schema),
                   .setup = {.schema = schema, .nms = training ? training->nms : (nms_options){0}},
                   .graph = keel_graph_create(),
                   .report = place.report};
    n->chunk = training ? min_i64(training->group, training->batch)
                        : network_chunk_for(schema_features(schema));
    keel_tensor *features = add_input(n, "features", KEEL_F32, schema->shape);
    TRY(keel_graph_check(n->graph, error));
    TRY(model_build(m, n->graph, features, n->task->output_count(schema), &n->output, error));
    TRY(lay_out_priors(n, m, error));
    executor_options settings =
        training ? add_objective(n, training) : (executor_options){.run.group = n->chunk};
    TRY(keel_graph_check(n->graph, error));

    keel_store_options devices = {.seed = training ? training->seed : 0,
                                  .device = place.options->device,
                                  .threads = (int)place.options->threads};
    TRY(store_create(devices, training ? training->engine : ENGINE_OWN, place.cluster, &n->store,
                     error));
    const team *t = store_team(n->store);
    n->group = settings.run.group;
    n->chunk *= t->members;
    n->feed = (feed_plan){.first_device = t->first_members[t->rank],
                          .devices = t->replicas,
                          .all_devices = t->members,
                          .threads = decoding_threads(place)};
    settings.watch = place.watch;
    return executor_create(n->store, n->graph, &settings, &n->executor, error);
}

void network_retire(network *n) {
    if (n->feeder) feeder_destroy(n->feeder);
    if (n->executor) executor_destroy(n->executor);
    if (n->store) store_destroy(n->store);
    n->feeder = NULL;
    n->executor = NULL;
    n->store = NULL;
}

void network_destroy(network *n) {
    network_retire(n);
    keel_graph_destroy(n->graph);
    arena_free(&n->memory);
    *n = (network){0};
}

/* ---- Loading ---- */

keel_status network_load(const network *n, int64_t first, int64_t count, feed_arrays arrays,
                         keel_error *error) {
    if (!n->feeder) {
        size_t each = schema_features(n->setup.schema);
        memcpy(arrays.features, n->features + (size_t)first * each,
               (size_t)count * each * sizeof(float));
        return KEEL_OK;
    }
    keel_status status = feeder_load(n->feeder, first, count, arrays, error);
    /* The other ranks are in mid-step, and cannot join in an orderly stop. */
    bool is_failure = status == KEEL_ESTOPPED && store_team(n->store)->cluster;
    if (is_failure && error) error->status = KEEL_ESYSTEM;
    return is_failure ? KEEL_ESYSTEM : status;
}

feed_arrays network_arrays(const network *n, void *const *data) {
    feed_arrays arrays = {.features = data[0]};
    for (size_t i = 1; i < n->input_count; i++) {
        if (n->inputs[i] == n->fed.targets) arrays.targets = data[i];
        if (n->inputs[i] == n->fed.offsets) arrays.offsets = data[i];
        if (n->inputs[i] == n->fed.weights) arrays.weights = data[i];
    }
    return arrays;
}

/* The current chunk's samples from `first` on, as the executor takes them. */
typedef struct chunk_part {
    const network *network;
    int64_t first;
    keel_fetch fetch;
} chunk_part;

static keel_status load_part(void *context, int64_t first, int64_t count, void *const *data,
                             keel_error *error) {
    const chunk_part *part = context;
    return network_load(part->network, part->first + first, count,
                        (feed_arrays){.features = data[0]}, error);
}

/* The batch points to `part`. */
static batch_source chunk_batch(network *n, int64_t first, int64_t count, chunk_part *part) {
    size_t bytes = (size_t)count * sample_elements(n->output) * sizeof(float);
    *part = (chunk_part){n, first, {n->output, n->outputs, bytes}};
    return (batch_source){.samples = count,
                          .inputs = n->inputs,
                          .input_count = 1,
                          .load = load_part,
                          .context = part,
                          .fetches = &part->fetch,
                          .fetch_count = 1};
}

/* ---- Planning ---- */

static keel_status plan_batch(network *n, run_mode mode, int64_t samples, keel_error *error) {
    chunk_part part;
    batch_source batch = {.samples = samples, .inputs = n->inputs, .input_count = n->input_count};
    if (mode == RUN_EVALUATE) batch = chunk_batch(n, 0, samples, &part);
    return executor_plan(n->executor, mode, &batch, error);
}

static keel_status plan_pass(network *n, run_mode mode, int64_t samples, int64_t batch,
                             keel_error *error) {
    if (samples >= batch) TRY(plan_batch(n, mode, batch, error));
    return samples % batch > 0 ? plan_batch(n, mode, samples % batch, error) : KEEL_OK;
}

static keel_status balance_classes(network *n, const dataset *data, keel_error *error) {
    float *weights = ARENA_NEW(&n->memory, float, data->schema.class_count);
    if (!weights) return fail_memory(error);
    rarity_weights(data->train.class_counts, data->schema.class_count, weights);
    n->feed.class_weights = weights;
    return KEEL_OK;
}

keel_status network_plan_training(network *n, const dataset *data, const recipe *r,
                                  keel_error *error) {
    n->feed.data = data;
    n->feed.sizes[FEED_TRAIN] = (feed_sizes){r->batch, n->group};
    n->feed.seed = r->seed;
    n->feed.augmentation = r->augmentation;
    n->feed.priors = n->setup.priors;
    if (r->balance) TRY(balance_classes(n, data, error));
    return plan_pass(n, RUN_TRAIN, (int64_t)data->train.count, r->batch, error);
}

keel_status network_plan_scoring(network *n, const dataset *data, keel_error *error) {
    int64_t samples = (int64_t)data->val.count;
    n->chunk = min_i64(n->chunk, max_i64(samples, 1));
    n->feed.data = data;
    if (samples == 0) return KEEL_OK;
    n->feed.sizes[FEED_VAL] = (feed_sizes){n->chunk, n->group};
    n->scorer_bytes = n->task->scoring.bytes(&n->setup, &data->val);
    return plan_pass(n, RUN_EVALUATE, samples, n->chunk, error);
}

keel_status network_plan_streaming(network *n, uint64_t stream_bytes, keel_error *error) {
    n->stream_bytes = stream_bytes;
    return plan_batch(n, RUN_EVALUATE, n->chunk, error);
}

static size_t chunk_features(const network *n) {
    return n->feed.data ? 0 : (size_t)n->chunk * schema_features(n->setup.schema);
}

uint64_t network_loader_bytes(const network *n) {
    if (!n->feed.data) return n->stream_bytes;
    uint64_t feeding = feeder_bytes(&n->feed), checking = n->feed.data->checking_bytes;
    return feeding > checking ? feeding : checking;
}

uint64_t network_chunk_bytes(const network *n) {
    size_t floats = chunk_features(n) + (size_t)n->chunk * sample_elements(n->output);
    return floats * sizeof(float) + n->scorer_bytes;
}

keel_status network_reserve(network *n, keel_error *error) {
    n->features = ARENA_NEW(&n->memory, float, chunk_features(n));
    n->outputs = ARENA_NEW(&n->memory, float, (size_t)n->chunk *sample_elements(n->output));
    if (n->memory.failed) return fail_memory(error);
    TRY(executor_reserve(n->executor, error));
    return n->feed.data ? feeder_create(&n->feed, n->report, &n->feeder, error) : KEEL_OK;
}

/* ---- Inference ---- */

keel_status network_infer(network *n, int64_t count, keel_error *error) {
    chunk_part part;
    batch_source batch = chunk_batch(n, 0, count, &part);
    return executor_evaluate(n->executor, &batch, error);
}

const float *network_outputs_of(const network *n, int64_t sample) {
    return n->outputs + (size_t)sample * sample_elements(n->output);
}

bool network_outputs_are_finite(const network *n, int64_t sample) {
    const float *outputs = network_outputs_of(n, sample);
    size_t count = sample_elements(n->output);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(outputs[i])) return false;
    return true;
}

keel_status network_find_fault(network *n, int64_t sample, keel_error *error) {
    chunk_part part;
    batch_source batch = chunk_batch(n, sample, 1, &part);
    step_result where;
    return executor_find_fault(n->executor, &batch, &where, error);
}
