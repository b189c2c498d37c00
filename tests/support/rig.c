#include "support/rig.h"

#include "graph/shape.h"
#include "run/store.h"
#include "support/dice.h"
#include "support/testing.h"

enum { MAX_STATE = 1 << 16 };

rig rig_begin(keel_shape x) {
    rig r = {.g = keel_graph_create()};
    r.x = keel_input(r.g, "x", KEEL_F32, x);
    return r;
}

void rig_start(rig *r, const target *t, keel_run_options options) {
    if (!r->store) r->store = target_store(t, 1);
    options.loss = r->loss;
    r->run = target_run(t, r->store, r->g, options);
}

void rig_stop(rig *r) {
    keel_run_destroy(r->run);
    keel_store_destroy(r->store);
    r->run = NULL;
    r->store = NULL;
}

void rig_free(rig *r) {
    rig_stop(r);
    keel_graph_destroy(r->g);
}

static size_t bytes_of(const keel_tensor *x, int64_t samples) {
    return (size_t)resolve_count(shape_elements(keel_shape_of(x)), samples) * sizeof(float);
}

static keel_fetch fetch_y(const rig *r, int64_t samples, void *data) {
    return (keel_fetch){r->y, data, data ? bytes_of(r->y, samples) : 0};
}

keel_status rig_train(rig *r, int64_t samples, const float *x, double rate, float *y) {
    keel_feed feed = {r->x, x, bytes_of(r->x, samples)};
    keel_fetch fetch = fetch_y(r, samples, y);
    keel_batch batch = {samples, &feed, 1, &fetch, y != NULL};
    return keel_run_train(r->run, batch, rate, NULL, &last_error);
}

void rig_evaluate(rig *r, int64_t samples, const float *x, float *y) {
    keel_feed feed = {r->x, x, bytes_of(r->x, samples)};
    keel_fetch fetch = fetch_y(r, samples, y);
    ASSERT_OK(keel_run_evaluate(r->run, (keel_batch){samples, &feed, 1, &fetch, 1}, &last_error));
}

static size_t state_size(const rig *r, const char *name) {
    const state_spec *spec = store_find(r->store, name);
    if (!spec) FAIL_TEST("the store has no %s", name);
    assert_true(shape_elements(spec->shape) <= MAX_STATE);
    return (size_t)shape_elements(spec->shape);
}

const float *rig_state(const rig *r, const char *name) {
    static float values[MAX_STATE];
    ASSERT_OK(keel_store_get(r->store, name, values, state_size(r, name), &last_error));
    return values;
}

void rig_fill(rig *r, const char *name, float value) {
    static float values[MAX_STATE];
    size_t count = state_size(r, name);
    for (size_t i = 0; i < count; i++) values[i] = value;
    ASSERT_OK(keel_store_set(r->store, name, values, count, &last_error));
}

uint64_t rig_fingerprint(const rig *r) {
    uint64_t fingerprint = 0;
    ASSERT_OK(keel_store_fingerprint(r->store, &fingerprint, &last_error));
    return fingerprint;
}

keel_run_options training_by(keel_method method, int64_t group) {
    return (keel_run_options){.optimizer = keel_optimizer_defaults(method), .group = group};
}

rig gradient_rig(int64_t width) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, width));
    keel_tensor *w = keel_parameter(r.g, "w", KEEL_SHAPE(width), (keel_init){KEEL_CONSTANT, 0});
    r.y = r.loss = keel_reduce(r.g, keel_multiply(r.g, r.x, w), KEEL_SUM, (int[]){1}, 1);
    return r;
}

static keel_tensor *noted(net *n, keel_tensor *x) {
    return n->inner[n->inner_count++] = x;
}

net net_build(bool with_norm) {
    net n = {.rig = rig_begin(KEEL_SHAPE(KEEL_BATCH, 6, 6, 2))};
    keel_graph *g = n.rig.g;
    keel_conv_options conv = {.filters = 5, .window = {.size = {3, 3}, .padding = {1, 1, 1, 1}}};
    keel_tensor *x = noted(&n, keel_conv(g, "conv", n.rig.x, conv));
    if (with_norm) x = noted(&n, keel_batch_norm(g, "norm", x, (keel_norm_options){0}));
    x = noted(&n, keel_relu(g, x));
    x = noted(&n, keel_max_pool(g, x, (keel_window){.size = {2, 2}, .stride = {2, 2}}));
    x = noted(&n, keel_flatten(g, x));
    x = noted(&n, keel_dropout(g, "drop", x, 0.25f));
    x = noted(&n, keel_dense(g, "fc1", x, (keel_dense_options){.units = 20}));
    x = noted(&n, keel_elu(g, x, 1));
    n.rig.y = noted(&n, keel_dense(g, "fc2", x, (keel_dense_options){.units = NET_CLASSES}));
    n.rig.labels = keel_input(g, "labels", KEEL_I32, KEEL_SHAPE(KEEL_BATCH));
    n.rig.loss =
        noted(&n, keel_cross_entropy(g, noted(&n, keel_softmax(g, n.rig.y)), n.rig.labels));
    return n;
}

void net_load(const net *n, net_data *data, int64_t samples, uint64_t round) {
    dice d = {round};
    size_t count = (size_t)samples;
    for (size_t sample = 0; sample < count; sample++) {
        int label = data->labels[sample] = roll_int(&d, 0, NET_CLASSES - 1);
        /* A class brightens its own third of the image. */
        for (int i = 0; i < NET_PIXELS; i++) {
            int level = roll_int(&d, -1000, 1000) + (i * NET_CLASSES / NET_PIXELS == label) * 700;
            data->images[sample * NET_PIXELS + (size_t)i] = (float)level / 1024;
        }
    }
    data->feeds[0] = (keel_feed){n->rig.x, data->images, count * NET_PIXELS * sizeof(float)};
    data->feeds[1] = (keel_feed){n->rig.labels, data->labels, count * sizeof(int32_t)};
    data->batch = (keel_batch){samples, data->feeds, .feed_count = 2};
}

keel_status net_train(net *n, int64_t samples, uint64_t first, uint64_t end, keel_error *error) {
    net_data data;
    for (uint64_t round = first; round < end; round++) {
        net_load(n, &data, samples, round);
        TRY(keel_run_train(n->rig.run, data.batch, 0.01, NULL, error));
    }
    return KEEL_OK;
}
