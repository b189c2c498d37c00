/* Graphs that are too tangled or too large for the oracle. It has checked each op alone, so what is
 * left to go wrong is fusion, the sharing of memory and the cutting of work into tasks. Unfused
 * `ref` does the least of those, and all targets must agree with it. */
#include <stdio.h>

#include "graph/shape.h"
#include "support/dice.h"
#include "support/rig.h"
#include "support/testing.h"

enum { SAMPLES = 3, MAX_TENSORS = 40, MAX_WIDTH = 3000 };

/* A graph that grows at random. Every tensor starts with the batch axis, and stays moderate. */
typedef struct tangle {
    rig rig;
    dice dice;
    keel_tensor *tensors[MAX_TENSORS];
    int count, names;
    char name[16];
} tangle;

static const char *new_name(tangle *t) {
    (void)snprintf(t->name, sizeof(t->name), "layer%d", t->names++);
    return t->name;
}

static int64_t width_of(const keel_tensor *x) {
    return -shape_elements(keel_shape_of(x));
}

/* An earlier tensor of the same shape, which may be x itself. */
static keel_tensor *shaped_like(tangle *t, keel_tensor *x) {
    for (int i = roll_int(&t->dice, 0, t->count - 1); i < t->count; i++)
        if (shape_equal(keel_shape_of(t->tensors[i]), keel_shape_of(x))) return t->tensors[i];
    return x;
}

/* A parameter that broadcasts against x. */
static keel_tensor *stretchable(tangle *t, keel_tensor *x) {
    keel_shape shape = keel_shape_of(x);
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis == 0 || roll_int(&t->dice, 0, 1)) shape.dim[axis] = 1;
    return keel_parameter(t->rig.g, new_name(t), shape, (keel_init){KEEL_UNIFORM, 1});
}

static keel_tensor *grow_activation(tangle *t, keel_tensor *x) {
    static keel_tensor *(*const ops[])(keel_graph *, keel_tensor *) = {
        keel_relu, keel_relu6, keel_tanh, keel_sigmoid, keel_softmax};
    return ROLL_ONE_OF(&t->dice, ops)(t->rig.g, x);
}

static keel_tensor *combined(tangle *t, keel_tensor *a, keel_tensor *b) {
    static keel_tensor *(*const ops[])(keel_graph *, keel_tensor *, keel_tensor *) = {
        keel_add, keel_subtract, keel_multiply, keel_maximum, keel_minimum};
    bool swap = roll_int(&t->dice, 0, 1);
    return ROLL_ONE_OF(&t->dice, ops)(t->rig.g, swap ? b : a, swap ? a : b);
}

static keel_tensor *grow_join(tangle *t, keel_tensor *x) {
    return combined(t, x, shaped_like(t, x));
}

static keel_tensor *grow_parameter(tangle *t, keel_tensor *x) {
    return combined(t, x, stretchable(t, x));
}

/* Reduces an axis, and stretches the result over x again. */
static keel_tensor *grow_reduction(tangle *t, keel_tensor *x) {
    keel_shape kept = keel_shape_of(x);
    int axis = roll_int(&t->dice, 0, kept.rank - 1);
    keel_reduction kind = (keel_reduction)roll_int(&t->dice, KEEL_MEAN, KEEL_MIN);
    kept.dim[axis] = 1;
    keel_tensor *reduced = keel_reduce(t->rig.g, x, kind, &axis, 1);
    return combined(t, x, keel_reshape(t->rig.g, reduced, kept));
}

static keel_tensor *grow_transpose(tangle *t, keel_tensor *x) {
    int order[KEEL_MAX_RANK] = {0}, rank = keel_shape_of(x).rank;
    for (int axis = 1; axis < rank; axis++) {
        int other = roll_int(&t->dice, 1, axis);
        order[axis] = order[other];
        order[other] = axis;
    }
    return keel_transpose(t->rig.g, x, order, (size_t)rank);
}

static keel_tensor *grow_reshape(tangle *t, keel_tensor *x) {
    keel_shape shape = {1, {KEEL_BATCH}};
    int64_t left = width_of(x);
    for (int splits = roll_int(&t->dice, 0, 3); splits > 0; splits--) {
        int64_t size = roll_int(&t->dice, 2, 8);
        while (left % size != 0) size--;
        shape.dim[shape.rank++] = size;
        left /= size;
    }
    shape.dim[shape.rank++] = left;
    return keel_reshape(t->rig.g, x, shape);
}

static keel_tensor *grow_concat(tangle *t, keel_tensor *x) {
    keel_tensor *parts[] = {x, shaped_like(t, x)};
    return keel_concat(t->rig.g, parts, 2, roll_int(&t->dice, 1, keel_shape_of(x).rank - 1));
}

static keel_tensor *grow_layer(tangle *t, keel_tensor *x) {
    keel_graph *g = t->rig.g;
    keel_shape shape = keel_shape_of(x);
    int units = (int)min_i64(shape.dim[shape.rank - 1], 20), stride = roll_int(&t->dice, 1, 2);
    keel_window window = {.size = {3, 2}, .stride = {1, stride}, .padding = {1, 1, 0, 1}};
    switch (roll_int(&t->dice, 0, shape.rank == 4 ? 5 : 2)) {
    case 0: return keel_dense(g, new_name(t), x, (keel_dense_options){units, stride == 1});
    case 1: return keel_batch_norm(g, new_name(t), x, (keel_norm_options){.epsilon = 0.1f});
    case 2: return keel_dropout(g, new_name(t), x, 0.2f);
    case 3: return keel_max_pool(g, x, window);
    case 4: return keel_average_pool(g, x, window);
    default: return keel_conv(g, new_name(t), x, (keel_conv_options){units, .window = window});
    }
}

static rig tangled(int seed) {
    static keel_tensor *(*const ways[])(tangle *, keel_tensor *) = {
        grow_activation, grow_join,    grow_join,   grow_parameter, grow_reduction,
        grow_transpose,  grow_reshape, grow_concat, grow_layer,     grow_layer};
    const int64_t side = 2 + seed % 5;
    tangle t = {rig_begin(KEEL_SHAPE(KEEL_BATCH, side, side, seed % 3 ? side : 18)),
                .dice = {(uint64_t)seed}};
    keel_graph *g = t.rig.g;
    t.tensors[t.count++] = grow_parameter(&t, t.rig.x);
    for (int wanted = roll_int(&t.dice, 4, MAX_TENSORS); t.count < wanted;) {
        keel_tensor *x = t.tensors[max_i64(0, t.count - 1 - roll_int(&t.dice, 0, 4) / 3)];
        keel_tensor *y = ROLL_ONE_OF(&t.dice, ways)(&t, x);
        ASSERT_OK(keel_graph_check(g, &last_error));
        if (width_of(y) <= MAX_WIDTH) t.tensors[t.count++] = y;
    }
    keel_tensor *last = t.tensors[t.count - 1];
    t.rig.loss = keel_multiply(g, keel_tanh(g, last), stretchable(&t, last));
    t.rig.y = t.tensors[roll_int(&t.dice, 0, t.count - 1)];
    return t.rig;
}

/* Takes the rig. One step in the given groups, and then an evaluation. */
static void check_targets_agree(const char *what, rig r, int64_t samples, int64_t group) {
    size_t count = (size_t)(samples * width_of(r.y)), fed = (size_t)(samples * width_of(r.x));
    float *x = test_malloc(fed * sizeof(float));
    float *got = test_malloc(4 * count * sizeof(float)), *on_ref = got + 2 * count;
    roll_floats(&(dice){1}, x, fed, -1, 1);
    uint64_t state_on_ref = 0;
    EACH_TARGET(t) {
        rig_start(&r, t, training_by(KEEL_MOMENTUM, group));
        if (rig_train(&r, samples, x, 0.01, got) != KEEL_OK)
            FAIL_TEST("%s, on %s: %s", what, t->name, last_error.message);
        rig_evaluate(&r, samples, x, got + count);
        check_like_ref(what, t, got, on_ref, 2 * count);
        if (!state_on_ref) state_on_ref = rig_fingerprint(&r);
        if (rig_fingerprint(&r) != state_on_ref)
            FAIL_TEST("%s: %s trains differently from ref", what, t->name);
        rig_stop(&r);
    }
    test_free(got);
    test_free(x);
    rig_free(&r);
}

static void test_random_graphs(void **state) {
    (void)state;
    for (int seed = 0; seed < 60; seed++) {
        char what[32];
        (void)snprintf(what, sizeof(what), "random graph %d", seed);
        check_targets_agree(what, tangled(seed), SAMPLES, 2);
    }
}

static void test_more_than_one_kernel_can_hold(void **state) {
    (void)state;
    tangle t = {rig_begin(KEEL_SHAPE(KEEL_BATCH, 5, 7)), .dice = {1}};
    keel_tensor *x = keel_dense(t.rig.g, "fc", t.rig.x, (keel_dense_options){.units = 7});
    for (int i = 0; i < 40; i++) x = keel_add(t.rig.g, x, stretchable(&t, x));
    for (int i = 0; i < 100; i++) x = keel_leaky_relu(t.rig.g, x, -0.99f);
    t.rig.y = t.rig.loss = x;
    check_targets_agree("a long chain of maps", t.rig, SAMPLES, SAMPLES);
}

static void test_convolutions_of_many_tasks(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int height, width, channels;
        keel_conv_options conv;
    } layers[] = {
        {"many rows", 41, 37, 3, {5, .window = {{3, 3}, .padding = {1, 1, 1, 1}}}},
        {"lines longer than a chain", 2, 1100, 2, {3, .window = {{2, 3}, .padding = {1, 0, 2, 0}}}},
        {"one column", 900, 1, 4, {6, .window = {{5, 1}, {2, 1}, .padding = {2, 2}}}},
        {"strided", 47, 45, 4, {7, .window = {{3, 4}, {2, 3}, {2, 1}, .padding = {1, 2, 3, 0}}}},
        {"strided in place", 40, 41, 9, {18, .window = {{1, 1}, .stride = {2, 2}}}},
        {"many panels", 5, 5, 20, {135, .window.size = {2, 2}}},
        {"groups", 21, 20, 6, {10, {{3, 3}, .padding = {1, 1, 1, 1}}, .groups = 2}},
    };
    for (size_t i = 0; i < COUNT(layers); i++) {
        rig r = rig_begin(
            KEEL_SHAPE(KEEL_BATCH, layers[i].height, layers[i].width, layers[i].channels));
        /* With a norm before it, the data gradient is needed too. */
        keel_tensor *x = keel_batch_norm(r.g, "norm", r.x, (keel_norm_options){0});
        r.y = r.loss = keel_tanh(r.g, keel_conv(r.g, "conv", x, layers[i].conv));
        check_targets_agree(layers[i].name, r, SAMPLES, SAMPLES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_graphs),
        cmocka_unit_test(test_more_than_one_kernel_can_hold),
        cmocka_unit_test(test_convolutions_of_many_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
