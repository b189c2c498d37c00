/* Trains a small network to tell two spirals apart, saves it, and checks it in a second store. */
#include <keel/keel.h>
#include <math.h>
#include <stdio.h>

enum { POINTS = 256, CLASSES = 2, STEPS = 400 };

static float points[POINTS][2], scores[POINTS][CLASSES];
static int32_t labels[POINTS];

static void make_spirals(void) {
    for (int i = 0; i < POINTS; i++) {
        labels[i] = i % CLASSES;
        float radius = 0.2F + 2.0F * (float)i / POINTS;
        float angle = 4 * radius + 3.14159F * (float)labels[i];
        points[i][0] = radius * cosf(angle);
        points[i][1] = radius * sinf(angle);
    }
}

typedef struct network {
    keel_tensor *point, *label, *probabilities, *loss;
} network;

/* No builder is checked here: keel_run_create() reports the first that failed. */
static network build(keel_graph *g) {
    network net = {
        .point = keel_input(g, "point", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, 2)),
        .label = keel_input(g, "label", KEEL_I32, KEEL_SHAPE(KEEL_BATCH)),
    };
    keel_tensor *x =
        keel_tanh(g, keel_dense(g, "fc1", net.point, (keel_dense_options){.units = 32}));
    x = keel_tanh(g, keel_dense(g, "fc2", x, (keel_dense_options){.units = 32}));
    net.probabilities =
        keel_softmax(g, keel_dense(g, "fc3", x, (keel_dense_options){.units = CLASSES}));
    net.loss = keel_cross_entropy(g, net.probabilities, net.label);
    return net;
}

static keel_status train(const keel_graph *g, network net, const char *path, keel_error *error) {
    keel_store *store = NULL;
    keel_run *run = NULL;
    keel_run_options options = {.loss = net.loss, .optimizer = keel_optimizer_defaults(KEEL_ADAM)};
    keel_feed feeds[] = {{net.point, points, sizeof points}, {net.label, labels, sizeof labels}};
    keel_batch batch = {.samples = POINTS, .feeds = feeds, .feed_count = 2};

    keel_status status = keel_store_create((keel_store_options){.seed = 1}, &store, error);
    if (status == KEEL_OK) status = keel_run_create(store, g, options, &run, error);
    for (int step = 1; status == KEEL_OK && step <= STEPS; step++) {
        float loss;
        status = keel_run_train(run, batch, 0.02, &loss, error);
        if (status == KEEL_OK && step % 100 == 0)
            printf("step %d: loss %.4f\n", step, (double)loss);
    }
    if (status == KEEL_OK) status = keel_store_save(store, path, error);
    keel_run_destroy(run);
    keel_store_destroy(store);
    return status;
}

static keel_status predict(const keel_graph *g, network net, const char *path, keel_error *error) {
    keel_store *store = NULL;
    keel_run *run = NULL;
    keel_feed feed = {net.point, points, sizeof points};
    keel_fetch fetch = {net.probabilities, scores, sizeof scores};
    keel_batch batch = {
        .samples = POINTS, .feeds = &feed, .feed_count = 1, .fetches = &fetch, .fetch_count = 1};

    keel_status status = keel_store_create((keel_store_options){0}, &store, error);
    if (status == KEEL_OK) status = keel_run_create(store, g, (keel_run_options){0}, &run, error);
    if (status == KEEL_OK) status = keel_store_load(store, path, error);
    if (status == KEEL_OK) status = keel_run_evaluate(run, batch, error);
    keel_run_destroy(run);
    keel_store_destroy(store);
    return status;
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "spirals.safetensors";
    make_spirals();
    keel_graph *g = keel_graph_create();
    network net = build(g);
    keel_error error;
    keel_status status = train(g, net, path, &error);
    if (status == KEEL_OK) status = predict(g, net, path, &error);
    keel_graph_destroy(g);
    if (status != KEEL_OK) {
        (void)fprintf(stderr, "spirals: %s\n", error.message);
        return (int)status;
    }
    int right = 0;
    for (int i = 0; i < POINTS; i++) right += scores[i][labels[i]] > 0.5F;
    printf("%d of %d points right, from %s\n", right, POINTS, path);
    return right >= POINTS * 95 / 100 ? 0 : 1;
}
