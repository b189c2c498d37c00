/* Models that train at once, in threads of one process, end with the weights that they get alone.
 * Their pools, loaders and replicas make this the main work of `make test-threads` too. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/files.h"
#include "base/strbuf.h"
#include "keel/command.h"
#include "support/small_jobs.h"
#include "support/testing.h"

typedef struct trainee {
    const char *recipe; /* NULL for the graph API */
    int seed;
    const char *device;
    int threads;

    const char *out;
    pthread_barrier_t *meeting; /* NULL when alone, and once it has met the other */
    keel_status status;
    keel_error error;
    uint64_t weights;
} trainee;

static void meet(trainee *t) {
    if (t->meeting) (void)pthread_barrier_wait(t->meeting);
    t->meeting = NULL;
}

/* Neither takes a second step before the other has taken its first. */
static bool meet_after_a_step(void *t, const keel_event *event) {
    if (event->kind == KEEL_EVENT_PROGRESS && strstr(event->text, "epoch") && event->done > 0)
        meet(t);
    return true;
}

static short_text show_number(int number) {
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%d", number);
    return shown;
}

static keel_status follow_recipe(trainee *t) {
    short_text seed = show_number(t->seed), threads = show_number(t->threads);
    const char *command[] = {"train",     t->recipe,    "--seed", seed.text, "--device", t->device,
                             "--threads", threads.text, "--out",  t->out,    "--epochs", "4"};
    return keel_perform(command, COUNT(command), meet_after_a_step, t, NULL, &t->error);
}

static keel_status build_a_graph(trainee *t) {
    graph_job job = {
        .store = {.seed = (uint64_t)t->seed, .device = t->device, .threads = t->threads},
        .channels = 32,
        .steps = 5,
        .path = t->out};
    meet(t);
    return run_graph_job(job, &t->weights, &t->error);
}

static void *train(void *argument) {
    trainee *t = argument;
    t->status = t->recipe ? follow_recipe(t) : build_a_graph(t);
    meet(t); /* so that a failure does not leave the other waiting */
    return NULL;
}

static const char *new_out(void) {
    static int made;
    return scratch_path(show_number(++made).text);
}

static uint64_t weights_of(const trainee *t) {
    if (t->status != KEEL_OK) FAIL_TEST("%s", t->error.message);
    if (!t->recipe) return t->weights;
    static char bytes[1 << 16];
    arena a = {0};
    size_t count = file_peek(path_join(&a, t->out, "weights.safetensors"), bytes, sizeof bytes);
    arena_free(&a);
    assert_in_range(count, 1, sizeof bytes - 1);
    return XXH3_64bits(bytes, count);
}

static uint64_t weights_alone(const trainee *t) {
    trainee alone = {t->recipe, t->seed, "cpu", 1, .out = new_out()};
    train(&alone);
    return weights_of(&alone);
}

/* One has a pool of threads, and the other has replicas. */
static void train_at_once(const char *first, const char *second) {
    pthread_barrier_t meeting;
    assert_int_equal(pthread_barrier_init(&meeting, NULL, 2), 0);
    trainee pair[] = {{first, 1, "cpu", 3, .out = new_out(), .meeting = &meeting},
                      {second, 2, "cpu,cpu", 4, .out = new_out(), .meeting = &meeting}};
    pthread_t threads[COUNT(pair)];
    for (size_t i = 0; i < COUNT(pair); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, train, &pair[i]), 0);
    for (size_t i = 0; i < COUNT(pair); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(pthread_barrier_destroy(&meeting), 0);

    assert_int_not_equal(weights_of(&pair[0]), weights_of(&pair[1]));
    for (size_t i = 0; i < COUNT(pair); i++)
        assert_int_equal(weights_of(&pair[i]), weights_alone(&pair[i]));
}

static void two_tables(void **state) {
    (void)state;
    const char *recipe = write_table_job();
    train_at_once(recipe, recipe);
}

static void two_graphs(void **state) {
    (void)state;
    train_at_once(NULL, NULL);
}

static void two_classifiers_of_the_same_photos(void **state) {
    (void)state;
    const char *recipe = write_photo_job();
    train_at_once(recipe, recipe);
}

static void a_detector_and_a_segmenter(void **state) {
    (void)state;
    const char *boxes = write_box_job(), *masks = write_mask_job();
    train_at_once(boxes, masks);
    train_at_once(masks, boxes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_tables),
        cmocka_unit_test(two_graphs),
        cmocka_unit_test(two_classifiers_of_the_same_photos),
        cmocka_unit_test(a_detector_and_a_segmenter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
