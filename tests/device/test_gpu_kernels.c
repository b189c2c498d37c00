/* Single launches against `ref`, at the sizes where the GPU's kernels change their ways: around a
 * tile, a slice, a group and a chain. The op tests hold `ref` itself to the maths. Those named
 * test_small_* are few enough threads for Oclgrind. */
#include "device/proof.h"
#include "kernels/gpu/parameters.h"
#include "support/dice.h"
#include "support/targets.h"
#include "support/testing.h"

static void check(const char *name, kernel_id kernel, kernel_arguments arguments) {
    bool inexact;
    device *d = device_under_test("opencl:0");
    if (device_compare(d, kernel, &arguments, &inexact, &last_error) != KEEL_OK)
        FAIL_TEST("%s: %s", name, last_error.message);
}

static int add_term(expression *e, term t) {
    e->terms[e->term_count] = t;
    e->result_count = 1;
    return e->results[0] = e->term_count++;
}

static int add_load(expression *e, view v) {
    e->loads[e->load_count] = v;
    return add_term(e, (term){.code = OP_LOAD, .argument = {e->load_count++}});
}

static view dense(const expression *e, view_kind kind, int slot) {
    view v = {.kind = kind, .slot = slot};
    for (int axis = SPACE_RANK - 1, stride = 1; axis >= 0; stride *= e->dim[axis--])
        v.stride[axis] = e->dim[axis] > 1 ? stride : 0;
    return v;
}

/* ---- Indices ---- */

static void check_division(int index, int size) {
    int rest = index, place = peel(&rest, divisor_of(size));
    if (rest != index / size || place != index % size)
        FAIL_TEST("%d over %d gives %d and %d left", index, size, rest, place);
}

static void test_reciprocals_divide_exactly(void **state) {
    (void)state;
    dice d = {1};
    for (int i = 0; i < 100000; i++) {
        int size = i < 1000 ? i + 1 : roll_int(&d, 1, INT32_MAX >> roll_int(&d, 0, 30));
        int last_multiple = INT32_MAX / size * size;
        const int indices[] = {0,
                               size - 1,
                               size,
                               last_multiple - 1,
                               INT32_MAX,
                               last_multiple,
                               roll_int(&d, 0, INT32_MAX)};
        for (size_t j = 0; j < COUNT(indices); j++) check_division(indices[j], size);
    }
}

/* ---- Maps, reductions, merges and updates ---- */

static void test_small_map_over_every_kind_of_view(void **state) {
    (void)state;
    map_arguments a = {.body.dim = {2, 3, 1, 5, 3, 7}};
    expression *e = &a.body;
    a.output = dense(e, VIEW_F32, 0);
    int sum = add_load(e, (view){VIEW_F32, 1, 4, {1, 2, 0, 6, 0, 30}});
    for (view_kind kind = VIEW_I32; kind <= VIEW_POSITION; kind++) {
        int next = add_load(e, dense(e, kind, kind == VIEW_POSITION ? 0 : 1 + (int)kind));
        int scale = add_term(e, (term){OP_CONSTANT, .constant = kind == VIEW_I32 ? 1e-9F : 0.01F});
        sum = add_term(e, (term){OP_FMA, .argument = {next, scale, sum}});
    }
    check("a map", KERNEL_MAP, (kernel_arguments){.map = a});
}

typedef struct reduce_case {
    const char *name;
    reduce_kind kind;
    int results, outer, length, inner;
} reduce_case;

static void test_small_reductions(void **state) {
    (void)state;
    static const reduce_case cases[] = {
        {"fewer terms than strands", REDUCE_SUM, 1, 3, STRANDS - 1, 1},
        {"a group and one chain", REDUCE_SUM, 2, GROUP_THREADS / STRANDS + 1, STRANDS + 1, 1},
        {"a second contiguous chain", REDUCE_MAX, 1, 1, CONTIGUOUS_CHAIN + 1, 1},
        {"a second strided chain", REDUCE_SUM, 2, 2, STRIDED_CHAIN + 1, 3},
        {"a group and one output", REDUCE_MAX, 1, 1, 2, GROUP_THREADS + 1},
        {"moments of one term", REDUCE_MOMENTS, 1, 1, STRIDED_CHAIN + 1, 2},
    };
    for (const reduce_case *c = cases; c < cases + COUNT(cases); c++) {
        reduce_arguments a = {.kind = c->kind, c->inner == 1, c->outer, c->length, c->inner};
        a.body = a.contiguous ? (expression){.dim = {1, 1, 1, 1, c->outer, c->length}}
                              : (expression){.dim = {1, 1, 1, c->outer, c->length, c->inner}};
        for (int slot = 1; slot <= c->results; slot++)
            add_load(&a.body, dense(&a.body, VIEW_F32, slot));
        a.body.result_count = c->results;
        check(c->name, KERNEL_REDUCE, (kernel_arguments){.reduce = a});
    }
}

static void check_merge(reduce_kind kind, int chains, int width) {
    merge_arguments a = {kind, chains, width, chains * STRIDED_CHAIN - 5};
    check("a merge", KERNEL_MERGE, (kernel_arguments){.merge = a});
}

static void test_small_merges(void **state) {
    (void)state;
    check_merge(REDUCE_SUM, 2, GROUP_THREADS + 1);
    check_merge(REDUCE_MAX, 17, 3);
    check_merge(REDUCE_MOMENTS, 257, 17);
}

static void test_merges_of_every_length(void **state) {
    (void)state;
    for (int chains = 2; chains < 1100; chains += 1 + chains / 40)
        check_merge(chains % 2 ? REDUCE_SUM : REDUCE_MOMENTS, chains, 9);
}

static void test_small_updates_by_every_rule(void **state) {
    (void)state;
    update_arguments a = {RULE_SGD, 70, 3, 2, 3, 0.01F, 0.1F, 0.9F, 0.99F, 0.1F, 0.01F, 1e-8F};
    for (; a.rule <= RULE_AVERAGE; a.rule++)
        check("an update", KERNEL_UPDATE, (kernel_arguments){.update = a});
}

/* ---- Contractions ---- */

typedef struct contract_case {
    const char *name;
    int samples, inputs, outputs, groups;
    window_axis y, x; /* zero for a matrix product */
} contract_case;

static void check_contraction(const contract_case *c, direction way, bool fused) {
    const window_axis point = {1, 1, 1, 1, 1, 0};
    contract_arguments a = {.direction = way,
                            {c->samples, c->y.taps ? c->y : point, c->x.taps ? c->x : point},
                            c->groups,
                            c->inputs,
                            c->outputs,
                            {fused && way != DATA_GRADIENT, 0, 6}};
    if (fused && way != FILTER_GRADIENT) {
        launch_grid grid =
            kernel_footprint(KERNEL_CONTRACT, &(kernel_arguments){.contract = a}).grid;
        expression *e = &a.epilogue;
        *e = (expression){.dim = {1, 1, 1, 1, grid.columns, grid.channels}};
        int sum = add_load(e, dense(e, VIEW_F32, 0));
        int bias = add_load(e, (view){VIEW_F32, PROLOGUE_END, .stride = {[COLUMN_AXIS] = 1}});
        add_term(e, (term){OP_ADD, .argument = {sum, bias}});
    }
    check(c->name, KERNEL_CONTRACT, (kernel_arguments){.contract = a});
}

static void check_all_directions(const contract_case *c) {
    for (direction way = FORWARD; way <= FILTER_GRADIENT; way++) check_contraction(c, way, false);
}

static void test_small_contractions(void **state) {
    (void)state;
    /* An axis is: input, output, taps, stride, dilation, padding. */
    static const contract_case cases[] = {
        {"one element", 1, 1, 1, .groups = 1},
        {"a narrow tile exactly", 64, 32, 32, .groups = 1},
        {"a wide tile and one", 65, 17, 65, .groups = 1},
        {"a wide data gradient", 3, 33, 2, .groups = 1},
        {"padding all round", 2, 2, 3, 1, {4, 4, 3, 1, 1, 1}, {3, 5, 3, 1, 1, 2}},
        {"groups", 1, 4, 6, 2, {3, 2, 2, 1, 1, 0}, {3, 3, 1, 1, 1, 0}},
        {"phases that no tap reaches", 1, 2, 2, 1, {5, 2, 1, 3, 1, 0}, {7, 3, 3, 2, 2, 1}},
        {"a stride beyond the image", 2, 1, 3, 1, {2, 2, 2, 3, 2, 2}, {1, 1, 3, 2, 1, 1}},
        {"depthwise", 2, 3, 3, 3, {5, 3, 3, 2, 1, 1}, {4, 4, 3, 1, 1, 1}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) check_all_directions(&cases[i]);
    check_contraction(&cases[5], FORWARD, true);
    check_contraction(&cases[4], FILTER_GRADIENT, true);
    check_contraction(&cases[6], DATA_GRADIENT, true);
    check_contraction(&cases[8], FORWARD, true);
    check_contraction(&cases[8], FILTER_GRADIENT, true);
}

/* The proof has compiled these kernels: its kinds are the same. */
static void test_small_contractions_in_bf16(void **state) {
    (void)state;
    const window_axis point = {1, 1, 1, 1, 1, 0};
    const contract_arguments cases[] = {
        {.window = {1, point, point}, 1, 1, 1},
        {.window = {TILE_SIDE + 1, point, point}, 1, TILE_SIDE + 1, TILE_SIDE - 1},
        {.window = {FILTER_CHAIN + 3, point, point}, 1, 2, 2},
        {.window = {1, {3, 3, 2, 1, 1, 1}, {5, 3, 3, 2, 1, 1}}, 2, 6, 10},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (direction way = FORWARD; way <= FILTER_GRADIENT; way++) {
            contract_arguments a = cases[i];
            a.direction = way;
            a.precision = PRECISION_BF16;
            a.prologue = (prologue){way != DATA_GRADIENT && i % 2 != 0, 0, 6};
            if (way != FORWARD) a.kinds[1] = a.kinds[way == DATA_GRADIENT ? 0 : 2] = VIEW_BF16;
            check("bf16", KERNEL_CONTRACT, (kernel_arguments){.contract = a});
        }
}

static void test_small_second_chain_of_a_filter(void **state) {
    (void)state;
    static const contract_case cases[] = {
        {"a second chain", FILTER_CHAIN + 1, 2, 3, .groups = 1},
        {"a second depthwise chain", FILTER_CHAIN + 1, 2, 2, .groups = 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) check_contraction(&cases[i], FILTER_GRADIENT, true);
}

static window_axis roll_axis(dice *d) {
    window_axis a = {.taps = roll_int(d, 1, 4)};
    a.stride = roll_int(d, 1, 4);
    a.dilation = roll_int(d, 1, 4);
    int reach = (a.taps - 1) * a.dilation + 1;
    a.padding = roll_int(d, 0, reach);
    int padding = a.padding + roll_int(d, 0, reach);
    a.input = max_int(1, reach - padding) + roll_int(d, 0, 8);
    a.output = (a.input + padding - reach) / a.stride + 1;
    return a;
}

static void test_random_contractions(void **state) {
    (void)state;
    dice d = {2};
    for (int i = 0; i < 60; i++) {
        contract_case c = {"a random window", .groups = roll_int(&d, 1, 3)};
        c.samples = roll_int(&d, 1, 3);
        c.inputs = c.groups * roll_int(&d, 1, i % 4 ? 5 : 40);
        c.outputs = c.groups * roll_int(&d, 1, i % 3 ? 5 : 40);
        c.y = roll_axis(&d);
        c.x = roll_axis(&d);
        check_all_directions(&c);
    }
}

/* Each has just over 16 by 16 tiles of 128 by 128. */
static void test_large_tiles(void **state) {
    (void)state;
    check_contraction(&(contract_case){"forward", 2049, 17, 2050, .groups = 1}, FORWARD, false);
    check_contraction(&(contract_case){"to data", 2049, 2050, 3, .groups = 1}, DATA_GRADIENT,
                      false);
    check_contraction(&(contract_case){"to filter", 3, 2049, 2050, .groups = 1}, FILTER_GRADIENT,
                      false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reciprocals_divide_exactly),
        cmocka_unit_test(test_small_map_over_every_kind_of_view),
        cmocka_unit_test(test_small_reductions),
        cmocka_unit_test(test_small_merges),
        cmocka_unit_test(test_merges_of_every_length),
        cmocka_unit_test(test_small_updates_by_every_rule),
        cmocka_unit_test(test_small_contractions),
        cmocka_unit_test(test_small_contractions_in_bf16),
        cmocka_unit_test(test_small_second_chain_of_a_filter),
        cmocka_unit_test(test_random_contractions),
        cmocka_unit_test(test_large_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
