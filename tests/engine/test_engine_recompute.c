/* Recomputation keeps a run within any budget from the least up, and changes no bit. */
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "run/bound_program.h"
#include "run/executor.h"
#include "run/fit.h"
#include "support/dice.h"
#include "support/fence.h"
#include "support/rig.h"
#include "support/testing.h"

enum { SIDE = 8, CHANNELS = 8, IMAGE = SIDE * SIDE * CHANNELS, GROUP = 6, SAMPLES = 11 };
enum { MOST_SAMPLES = 8 * GROUP, MOST_LAYERS = 40 };

/* ---- Random graphs, in which every tensor is an image of one shape ---- */

typedef struct builder {
    keel_graph *g;
    dice dice;
    short_text name;
    int names;
} builder;

static const char *new_name(builder *b) {
    (void)snprintf(b->name.text, sizeof b->name.text, "layer%d", b->names++);
    return b->name.text;
}

static keel_window same_size(int size) {
    int side = size / 2;
    return (keel_window){
        .size = {size, size}, .stride = {1, 1}, .padding = {side, side, side, side}};
}

static keel_tensor *conv(builder *b, keel_tensor *x, int size) {
    keel_conv_options options = {.filters = CHANNELS, .window = same_size(size), .no_bias = true};
    return keel_conv(b->g, new_name(b), x, options);
}

static keel_tensor *normed_conv(builder *b, keel_tensor *x, int size) {
    x = conv(b, x, size);
    return keel_batch_norm(b->g, new_name(b), x, (keel_norm_options){0});
}

static keel_tensor *random_layer(builder *b, keel_tensor *x, keel_tensor *earlier) {
    keel_graph *g = b->g;
    switch (roll_int(&b->dice, 0, 9)) {
    case 0: return keel_relu(g, keel_add(g, normed_conv(b, x, 1), earlier));
    case 1: return keel_multiply(g, keel_sigmoid(g, x), earlier);
    case 2: return conv(b, keel_concat(g, (keel_tensor *[]){x, earlier}, 2, 3), 1);
    case 3: return keel_max_pool(g, x, same_size(3));
    case 4: return keel_dropout(g, new_name(b), x, 0.25f);
    case 5: return keel_tanh(g, conv(b, keel_transpose(g, x, (int[]){0, 2, 1, 3}, 4), 1));
    case 6: return keel_softmax(g, keel_average_pool(g, x, same_size(3)));
    case 7: return keel_leaky_relu(g, normed_conv(b, x, 1), 0.1f);
    default: return keel_relu(g, normed_conv(b, x, 3));
    }
}

/* One of its tensors is fetched, and so must outlast the step. */
static rig random_rig(uint64_t seed, int layers) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, CHANNELS));
    builder b = {r.g, .dice = {seed}};
    keel_tensor *made[MOST_LAYERS + 1] = {conv(&b, r.x, 1)};
    for (int i = 0; i < layers; i++) {
        int reach = roll_int(&b.dice, 0, 3) == 0 ? i : min_int(i, 2);
        made[i + 1] = random_layer(&b, made[i], made[i - roll_int(&b.dice, 0, reach)]);
    }
    r.y = made[roll_int(&b.dice, 0, layers)];
    r.loss = keel_tanh(r.g, made[layers]);
    return r;
}

/* ---- Runs on devices that count what they hand out ---- */

typedef struct meter {
    device_calls calls; /* first, so that a device's calls lead back here */
    const device_calls *inner;
    struct {
        device_buffer *buffer;
        int64_t bytes;
    } held[1024];
    int64_t bytes, peak;
} meter;

static meter meters[2];

static size_t position_of(const meter *m, const device_buffer *buffer) {
    size_t at = 0;
    while (m->held[at].buffer != buffer) assert_true(++at < COUNT(m->held));
    return at;
}

static keel_status metered_allocate(device *d, int64_t bytes, device_buffer **buffer,
                                    keel_error *error) {
    meter *m = (meter *)d->calls;
    TRY(m->inner->allocate(d, bytes, buffer, error));
    size_t at = position_of(m, NULL);
    m->held[at].buffer = *buffer;
    m->held[at].bytes = bytes;
    m->bytes += bytes;
    m->peak = max_i64(m->peak, m->bytes);
    return KEEL_OK;
}

static void metered_release(device *d, device_buffer *buffer) {
    meter *m = (meter *)d->calls;
    size_t at = position_of(m, buffer);
    m->held[at].buffer = NULL;
    m->bytes -= m->held[at].bytes;
    m->inner->release(d, buffer);
}

static device *device_of(const rig *r, int replica) {
    return store_team(r->store)->work[replica].device;
}

static void start(rig *r, const char *devices, uint64_t budget, executor_options options) {
    keel_store_options where = {.seed = 1, .device = devices, .threads = 1, .memory = budget};
    ASSERT_OK(keel_store_create(where, &r->store, &last_error));
    team *t = store_team(r->store);
    for (int replica = 0; replica < t->replicas; replica++) {
        device *d = fence_device(t->devices.at[replica], true);
        meter *m = &meters[replica];
        *m = (meter){.calls = *d->calls, .inner = d->calls};
        m->calls.allocate = metered_allocate;
        m->calls.release = metered_release;
        d->calls = &m->calls;
        t->work[replica].device = t->devices.at[replica] = d;
    }
    options.run = training_by(KEEL_MOMENTUM, GROUP);
    options.run.loss = r->loss;
    ASSERT_OK(executor_create(r->store, r->g, &options, &r->run, &last_error));
}

static float images[MOST_SAMPLES * IMAGE], fetched[MOST_SAMPLES * IMAGE];

static keel_status train(rig *r, int64_t samples) {
    roll_floats(&(dice){7}, images, COUNT(images), -1, 1);
    return rig_train(r, samples, images, 0.01, fetched);
}

typedef struct outcome {
    uint64_t hash; /* of the state and the last fetch */
    uint64_t planned, least;
    double recomputation;
} outcome;

/* Two steps, the second of `samples`. Stops the rig. */
static outcome finish(rig *r, int64_t samples) {
    ASSERT_OK(train(r, SAMPLES));
    ASSERT_OK(train(r, samples));
    int where = place_of(store_team(r->store), 0);
    outcome o = {XXH64(fetched, (size_t)samples * IMAGE * sizeof(float), rig_fingerprint(r)),
                 store_memory(r->store, where).total, fit_least_bytes(r->store, where),
                 fit_recomputation(r->store)};
    rig_stop(r);
    return o;
}

static outcome run_within(rig *r, uint64_t budget, executor_options options) {
    start(r, "cpu", budget, options);
    return finish(r, SAMPLES);
}

/* ---- Tests ---- */

static void test_random_graphs_give_equal_bits_within_any_budget(void **state) {
    (void)state;
    enum { GRAPHS = 24, BUDGETS = 4 };
    int shrunk = 0;
    for (int seed = 0; seed < GRAPHS; seed++) {
        rig r = random_rig((uint64_t)seed, 6 + seed * 7 % (MOST_LAYERS - 6));
        executor_options options = {.no_fusion = seed % 6 == 5};
        outcome ample = run_within(&r, 0, options);
        int64_t ample_peak = meters[0].peak;
        assert_true(ample.recomputation == 0);
        for (uint64_t i = BUDGETS; i-- > 0;) {
            uint64_t budget = ample.least + (ample.planned - ample.least) * i / BUDGETS;
            outcome tight = run_within(&r, budget, options);
            if (tight.hash != ample.hash) FAIL_TEST("graph %d differs at budget %d", seed, (int)i);
            assert_in_range(tight.planned, ample.least, budget);
            assert_true(ample_peak - meters[0].peak >= (int64_t)(ample.planned - budget));
            assert_true((tight.recomputation > 0) == (budget < ample.planned));
        }
        shrunk += 3 * meters[0].peak < 2 * ample_peak;
        start(&r, "cpu", ample.least - 1, options);
        ASSERT_FAILS(train(&r, SAMPLES), KEEL_EMEMORY, "this needs at least");
        assert_int_equal(meters[0].peak, 0);
        rig_free(&r);
    }
    assert_true(shrunk > GRAPHS / 2);
}

/* The scratch, in tensors, for convolutions in a row, each with a norm and an activation. */
static double tensors_in_chain(int layers, bool least) {
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, CHANNELS));
    builder b = {r.g, .names = 0};
    r.y = r.loss = r.x;
    for (int i = 0; i < layers; i++)
        r.loss = keel_leaky_relu(r.g, normed_conv(&b, r.loss, 1), 0.1f);
    rig_start(&r, &usual_target, training_by(KEEL_SGD, GROUP));
    ASSERT_OK(train(&r, GROUP));
    engine_memory memory = store_memory(r.store, ON_HOST);
    uint64_t saved = least ? memory.total - fit_least_bytes(r.store, ON_HOST) : 0;
    rig_free(&r);
    return (double)(memory.activations - saved) / (sizeof(float) * GROUP * IMAGE);
}

static void test_a_normed_activation_is_never_kept(void **state) {
    (void)state;
    assert_true(tensors_in_chain(20, false) - tensors_in_chain(10, false) < 10.5);
}

/* Segments of 14, 13... 1 layers cover 100, and each then needs the same; a few more tensors are
 * gradients and statistics. */
static void test_the_least_grows_with_the_root_of_the_depth(void **state) {
    (void)state;
    assert_true(tensors_in_chain(100, true) < 14 + 6);
}

static bool is_clear_of(const launch *writer, const launch *other) {
    address result = writer->operands[0];
    for (int slot = 0; slot < other->footprint.operand_count; slot++) {
        address at = other->operands[slot];
        if (at.buffer == result.buffer && at.offset < result.offset + writer->footprint.bytes[0] &&
            result.offset < at.offset + other->footprint.bytes[slot])
            return false;
    }
    return true;
}

/* The norms' reductions that the CPU is free to run within the contraction before them. */
static int count_riders(const program *p, pass in_pass) {
    int count = 0;
    for (size_t i = 1; i < p->launch_count; i++) {
        const launch *l = &p->launches[i], *before = l - 1;
        count += l->kernel == KERNEL_REDUCE && !p->notes[i].repeats &&
                 p->notes[i].origin.pass == in_pass && before->kernel == KERNEL_CONTRACT &&
                 before->arguments.contract.direction != FILTER_GRADIENT && is_clear_of(l, before);
    }
    return count;
}

static void test_reductions_follow_their_contractions_within_any_room(void **state) {
    (void)state;
    enum { BLOCKS = 12, ROOMS = 4 };
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, CHANNELS));
    builder b = {r.g, .names = 0};
    keel_tensor *x = r.x;
    for (int i = 0; i < BLOCKS; i++) {
        keel_tensor *branch = normed_conv(&b, keel_relu(r.g, normed_conv(&b, x, 3)), 1);
        x = keel_relu(r.g, keel_add(r.g, branch, x));
    }
    r.y = r.loss = keel_tanh(r.g, conv(&b, x, 1));
    rig_start(&r, &usual_target, training_by(KEEL_SGD, GROUP));
    ASSERT_OK(train(&r, GROUP));
    bound_program *newest = store_contents_of(r.store)->programs;
    const program *p = &newest->code;
    for (int i = ROOMS; i >= 0; i--) {
        int64_t room = p->least_scratch + (p->ample_scratch - p->least_scratch) * i / ROOMS;
        ASSERT_OK(bound_program_fit(newest, room, &last_error));
        assert_int_equal(p->recomputation > 0, i < ROOMS);
        assert_int_equal(count_riders(p, PASS_FORWARD), 2 * BLOCKS);
        assert_int_equal(count_riders(p, PASS_BACKWARD), 2 * BLOCKS);
    }
    rig_free(&r);
}

static void test_a_larger_batch_takes_its_room_from_the_activations(void **state) {
    (void)state;
    rig r = random_rig(3, 30);
    start(&r, "cpu", 0, (executor_options){0});
    outcome ample = finish(&r, MOST_SAMPLES);
    start(&r, "cpu", ample.least, (executor_options){0});
    ASSERT_OK(train(&r, SAMPLES));
    uint64_t before = store_memory(r.store, ON_HOST).activations;
    ASSERT_OK(train(&r, MOST_SAMPLES));
    assert_true(store_memory(r.store, ON_HOST).activations < before);
    rig_stop(&r);
    start(&r, "cpu", ample.least, (executor_options){0});
    outcome tight = finish(&r, MOST_SAMPLES);
    assert_int_equal(tight.hash, ample.hash);
    assert_int_equal(tight.planned, ample.least);
    rig_free(&r);
}

/* Two cards, of which the second has only so much. */
static void start_on_cards(rig *r, uint64_t free_bytes) {
    start(r, "cpu,cpu", 0, (executor_options){0});
    device_of(r, 0)->has_own_memory = device_of(r, 1)->has_own_memory = true;
    device_of(r, 1)->free_bytes = free_bytes;
}

static void test_devices_may_have_different_room(void **state) {
    (void)state;
    rig r = random_rig(4, 30);
    uint64_t wanted = run_within(&r, 0, (executor_options){0}).hash;
    start_on_cards(&r, 0);
    ASSERT_OK(train(&r, SAMPLES));
    uint64_t least = fit_least_bytes(r.store, 1);
    assert_true((uint64_t)meters[1].peak > least);
    rig_stop(&r);

    start_on_cards(&r, least);
    assert_int_equal(finish(&r, SAMPLES).hash, wanted);
    assert_int_equal(meters[1].peak, least);
    start_on_cards(&r, least - 1);
    ASSERT_FAILS(train(&r, SAMPLES), KEEL_EMEMORY, "what is free there is");
    rig_free(&r);
}

static keel_status hash_piece(void *context, const watched_piece *piece, keel_error *error) {
    (void)error;
    uint64_t *hash = context;
    *hash = XXH64(piece->label, strlen(piece->label), *hash);
    *hash = XXH64(piece->values, (size_t)piece->count * sizeof(float), *hash);
    return KEEL_OK;
}

/* `keel verify` and the tracing of faults both go by what a watcher sees. */
static void test_a_watcher_sees_the_same_under_a_budget(void **state) {
    (void)state;
    rig r = random_rig(5, 30);
    uint64_t seen = 0, seen_within = 0;
    outcome ample = run_within(&r, 0, (executor_options){.watch = {hash_piece, &seen}});
    outcome tight =
        run_within(&r, ample.least, (executor_options){.watch = {hash_piece, &seen_within}});
    assert_true(tight.recomputation > 0);
    assert_int_equal(seen_within, seen);
    rig_free(&r);
}

/* The root of 0 is finite, and its slope is not. */
static void test_a_fault_among_repeats_names_its_layer(void **state) {
    (void)state;
    rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, SIDE, SIDE, CHANNELS));
    builder b = {r.g, .names = 0};
    r.y = r.loss = r.x;
    for (int i = 0; i < 20; i++) {
        r.loss = keel_relu(r.g, conv(&b, r.loss, 1));
        if (i != 3) continue;
        keel_tensor *root = keel_sqrt(r.g, keel_subtract(r.g, r.loss, r.loss));
        r.loss = keel_average_pool(r.g, keel_add(r.g, r.loss, root), same_size(3));
    }
    uint64_t budget = 0;
    for (int tight = 0; tight <= 1; tight++) {
        start(&r, "cpu", budget, (executor_options){0});
        ASSERT_FAILS(train(&r, SAMPLES), KEEL_ENONFINITE, "layer layer3 (");
        assert_non_null(strstr(last_error.message, "in the backward pass"));
        assert_int_equal(fit_recomputation(r.store) > 0, tight);
        budget = fit_least_bytes(r.store, ON_HOST);
        rig_stop(&r);
    }
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_graphs_give_equal_bits_within_any_budget),
        cmocka_unit_test(test_a_normed_activation_is_never_kept),
        cmocka_unit_test(test_the_least_grows_with_the_root_of_the_depth),
        cmocka_unit_test(test_reductions_follow_their_contractions_within_any_room),
        cmocka_unit_test(test_a_larger_batch_takes_its_room_from_the_activations),
        cmocka_unit_test(test_devices_may_have_different_room),
        cmocka_unit_test(test_a_watcher_sees_the_same_under_a_budget),
        cmocka_unit_test(test_a_fault_among_repeats_names_its_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
