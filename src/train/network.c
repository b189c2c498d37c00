#include "train/network.h"

#include <math.h>
#include <string.h>

#include "run/store.h"

/* Chunks change no result. These keep the device busy, and very wide samples within reason. */
enum { MAX_CHUNK = 128, MAX_CHUNK_FEATURES = 1 << 20 };

static size_t output_count(const network *n) {
    return (size_t)n->task->output_count(n->schema);
}

static keel_tensor *add_input(network *n, const char *name, keel_type type, keel_shape sample) {
    keel_shape shape = {.rank = sample.rank + 1, .dim = {KEEL_BATCH}};
    for (int axis = 0; axis < sample.rank; axis++) shape.dim[axis + 1] = sample.dim[axis];
    keel_tensor *input = keel_input(n->graph, name, type, shape);
    n->inputs[n->input_count++] = input;
    return input;
}

static executor_options add_objective(network *n, const recipe *r) {
    const keel_shape scalar = {0};
    keel_tensor *targets = add_input(n, "targets", n->task->target_type, scalar);
    objective goal = n->task->build_objective(n->graph, n->output, targets);
    if (r->balance)
        goal.loss =
            keel_multiply(n->graph, goal.loss, add_input(n, "loss_weights", KEEL_F32, scalar));
    return (executor_options){.run = {.loss = goal.loss,
                                      .optimizer = r->optimizer,
                                      .rate_factors = r->rate_factors,
                                      .rate_factor_count = r->rate_factor_count,
                                      .group = r->group},
                              .tallies = {goal.tally},
                              .tally_count = goal.tally ? 1 : 0};
}

keel_status network_create(network *n, const model *m, const data_schema *schema,
                           const recipe *training, network_place place, keel_error *error) {
    *n = (network){.schema = schema, .task = task_for(schema), .graph = keel_graph_create()};
    n->chunk = training ? min_i64(training->group, training->batch)
                        : min_i64(MAX_CHUNK,
                                  ceil_div(MAX_CHUNK_FEATURES, (int64_t)schema_features(schema)));
    keel_tensor *features = add_input(n, "features", KEEL_F32, schema->shape);
    TRY(keel_graph_check(n->graph, error));
    TRY(model_build(m, n->graph, features, (int64_t)output_count(n), &n->output, error));
    executor_options settings =
        training ? add_objective(n, training) : (executor_options){.run.group = n->chunk};
    TRY(keel_graph_check(n->graph, error));

    keel_store_options devices = {.seed = training ? training->seed : 0,
                                  .device = place.options->device,
                                  .threads = (int)place.options->threads};
    TRY(store_create(devices, place.cluster, &n->store, error));
    n->chunk *= store_team(n->store)->members;
    settings.watch = place.watch;
    return executor_create(n->store, n->graph, &settings, &n->executor, error);
}

void network_destroy(network *n) {
    if (n->executor) executor_destroy(n->executor);
    if (n->store) store_destroy(n->store);
    keel_graph_destroy(n->graph);
    arena_free(&n->memory);
    *n = (network){0};
}

static keel_status load_features(void *context, int64_t first, int64_t count, void *const *data,
                                 keel_error *error) {
    (void)error;
    const network *n = context;
    size_t features = schema_features(n->schema);
    memcpy(data[INPUT_FEATURES], n->features + (size_t)first * features,
           (size_t)count * features * sizeof(float));
    return KEEL_OK;
}

/* The batch points to `fetch`. */
static batch_source chunk_batch(network *n, int64_t count, keel_fetch *fetch) {
    *fetch = (keel_fetch){n->output, n->outputs, (size_t)count * output_count(n) * sizeof(float)};
    return (batch_source){.samples = count,
                          .inputs = n->inputs,
                          .input_count = 1,
                          .load = load_features,
                          .context = n,
                          .fetches = fetch,
                          .fetch_count = 1};
}

static keel_status plan_batch(network *n, run_mode mode, int64_t samples, keel_error *error) {
    keel_fetch fetch;
    batch_source batch = {.samples = samples, .inputs = n->inputs, .input_count = n->input_count};
    if (mode == RUN_EVALUATE) batch = chunk_batch(n, samples, &fetch);
    return executor_plan(n->executor, mode, &batch, error);
}

static keel_status plan_pass(network *n, run_mode mode, int64_t samples, int64_t batch,
                             keel_error *error) {
    if (samples >= batch) TRY(plan_batch(n, mode, batch, error));
    return samples % batch > 0 ? plan_batch(n, mode, samples % batch, error) : KEEL_OK;
}

keel_status network_plan_training(network *n, int64_t samples, int64_t batch, keel_error *error) {
    return plan_pass(n, RUN_TRAIN, samples, batch, error);
}

keel_status network_plan_inference(network *n, int64_t samples, keel_error *error) {
    n->chunk = min_i64(n->chunk, max_i64(samples, 1));
    return plan_pass(n, RUN_EVALUATE, samples, n->chunk, error);
}

uint64_t network_chunk_bytes(const network *n) {
    return (uint64_t)n->chunk * (schema_features(n->schema) + output_count(n) + 1) * sizeof(float);
}

keel_status network_reserve(network *n, keel_error *error) {
    size_t chunk = (size_t)n->chunk;
    n->features = ARENA_NEW(&n->memory, float, schema_features(n->schema) * chunk);
    n->outputs = ARENA_NEW(&n->memory, float, output_count(n) * chunk);
    n->targets = arena_array(&n->memory, chunk, sizeof(float));
    return n->memory.failed ? fail_memory(error) : executor_reserve(n->executor, error);
}

keel_status network_infer(network *n, int64_t count, keel_error *error) {
    keel_fetch fetch;
    batch_source batch = chunk_batch(n, count, &fetch);
    return executor_evaluate(n->executor, &batch, error);
}

const float *network_outputs_of(const network *n, int64_t sample) {
    return n->outputs + (size_t)sample * output_count(n);
}

bool network_outputs_are_finite(const network *n, int64_t sample) {
    const float *outputs = network_outputs_of(n, sample);
    size_t count = output_count(n);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(outputs[i])) return false;
    return true;
}

keel_status network_find_fault(network *n, int64_t count, keel_error *error) {
    keel_fetch fetch;
    batch_source batch = chunk_batch(n, count, &fetch);
    step_result where;
    return executor_find_fault(n->executor, &batch, &where, error);
}
