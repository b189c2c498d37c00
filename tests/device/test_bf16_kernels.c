/* Rounding to bf16, and the CPU's contractions in it: with plain fmas, with the processor's
 * vdpbf16ps if it has that, and with an emulated one. */
#include <float.h>
#include <string.h>

#include "device/cpu/cpu.h"
#include "device/proof.h"
#include "kernels/storage.h"
#include "support/dice.h"
#include "support/emulation/pairs.h"
#include "support/oracle/real.h"
#include "support/testing.h"

/* ---- Rounding ---- */

/* Every upper half, with the lower ones on which rounding turns. */
static void test_every_instruction_set_rounds_to_nearest_even(void **state) {
    (void)state;
    static const uint16_t lower[] = {0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF};
    static const char *const caps[] = {"avx512", "avx2", "neon", "generic"};
    enum { NUMBERS = 0x10000 * COUNT(lower) };
    static float numbers[NUMBERS];
    static uint16_t kept[NUMBERS];
    for (uint32_t i = 0; i < NUMBERS; i++)
        numbers[i] = float_from_bits((uint32_t)(i / COUNT(lower)) << 16 | lower[i % COUNT(lower)]);
    for (size_t c = 0; c < COUNT(caps); c++) {
        const cpu_isa *isa;
        ASSERT_OK(isa_choose(caps[c], &isa, &last_error));
        memset(kept, 1, sizeof kept);
        isa->round((typed_matrix){kept, 0, VIEW_BF16}, (typed_matrix){numbers, 0, VIEW_F32}, 1,
                   NUMBERS, NULL, NULL);
        for (size_t i = 0; i < NUMBERS; i++) {
            float got = float_from_bf16(kept[i]), wanted = (float)nearest_bf16(numbers[i]);
            if (isnan(wanted) ? !isnan(got) : float_to_bits(got) != float_to_bits(wanted))
                FAIL_TEST("%s rounds %a to %a, not %a", isa->name, (double)numbers[i], (double)got,
                          (double)wanted);
        }
    }
}

/* The least that products can leave of each other is one step of each factor. */
static void test_no_sum_of_products_is_subnormal(void **state) {
    (void)state;
    float least = lane_round(LEAST_BF16), next = least * (1 + 0x1p-7F);
    assert_true(least > 0 && lane_round(nextafterf(least, 0)) == 0 && lane_round(next) == next);
    assert_true(fmaf(next, next, -least * (least * (1 + 0x1p-6F))) == FLT_MIN);
}

/* ---- Contractions ---- */

static window_axis roll_axis(dice *d) {
    window_axis a = {.taps = roll_int(d, 1, 3)};
    a.stride = roll_int(d, 1, 2);
    a.dilation = roll_int(d, 1, 2);
    int reach = (a.taps - 1) * a.dilation + 1;
    a.padding = roll_int(d, 0, reach / 2);
    a.input = reach + roll_int(d, 0, 5);
    a.output = (a.input + 2 * a.padding - reach) / a.stride + 1;
    return a;
}

static view_kind roll_kind(dice *d) {
    return roll_int(d, 0, 1) ? VIEW_BF16 : VIEW_F32;
}

/* The sum times a tensor that is kept as bf16. */
static void add_epilogue(contract_arguments *a) {
    launch_grid grid = kernel_footprint(KERNEL_CONTRACT, &(kernel_arguments){.contract = *a}).grid;
    view whole = {a->kinds[0], .stride = {[ROW_AXIS] = grid.channels, [COLUMN_AXIS] = 1}};
    a->epilogue = (expression){.dim = {1, 1, 1, 1, grid.columns, grid.channels},
                               .load_count = 2,
                               .term_count = 3,
                               .result_count = 1,
                               .loads = {whole, whole},
                               .terms = {{OP_LOAD, .argument = {0}},
                                         {OP_LOAD, .argument = {1}},
                                         {OP_MULTIPLY, .argument = {0, 1}}},
                               .results = {2}};
    a->epilogue.loads[1].kind = VIEW_BF16;
    a->epilogue.loads[1].slot = PROLOGUE_END;
}

/* In each direction, with its kinds, prologue and epilogue left to chance. */
static void check_contraction(device *on, dice *d, contract_arguments shape) {
    for (direction way = FORWARD; way <= FILTER_GRADIENT; way++) {
        contract_arguments a = shape;
        a.direction = way;
        a.precision = PRECISION_BF16;
        a.kinds[1] = roll_kind(d);
        a.kinds[way == FILTER_GRADIENT ? 2 : 0] = roll_kind(d);
        a.prologue = (prologue){way != DATA_GRADIENT && roll_int(d, 0, 2) == 0, 0, INFINITY};
        if (way != FILTER_GRADIENT && roll_int(d, 0, 2) == 0) add_epilogue(&a);
        bool inexact;
        if (device_compare(on, KERNEL_CONTRACT, &(kernel_arguments){.contract = a}, &inexact,
                           &last_error) != KEEL_OK)
            FAIL_TEST("%s, direction %d, %d to %d channels in %d groups: %s", on->description.text,
                      way, a.inputs, a.outputs, a.groups, last_error.message);
    }
}

static void check_contractions(device *on) {
    const window_axis single = {1, 1, 1, 1, 1, 0}, same = {3, 3, 3, 1, 1, 1};
    const contract_arguments edges[] = {
        /* Chains that resume in a later block, within a tap and after an odd one. */
        {.window = {3, single, single}, 1, 771, 5},
        {.window = {2, single, single}, 1, 4, 770},
        {.window = {1, same, same}, 1, 45, 47},
        {.window = {1, same, same}, 1, 64, 16},
        /* Odd numbers of pixels, over two chains, and over stretches of one. */
        {.window = {FILTER_CHAIN + 1, single, single}, 1, 2, 3},
        {.window = {601, single, single}, 1, 256, 2},
        {.window = {115, same, same}, 3, 3, 3},
    };
    dice d = {1};
    for (size_t i = 0; i < COUNT(edges); i++) check_contraction(on, &d, edges[i]);
    static const int channels[] = {1, 1, 2, 3, 8, 17, 18};
    for (int i = 0; i < 80; i++) {
        contract_arguments a = {.window.samples = roll_int(&d, 1, 2)};
        a.window.y = roll_axis(&d);
        a.window.x = roll_axis(&d);
        a.groups = i % 3 ? 1 : roll_int(&d, 2, 3);
        a.inputs = a.groups * ROLL_ONE_OF(&d, channels);
        a.outputs = a.groups * ROLL_ONE_OF(&d, channels);
        check_contraction(on, &d, a);
    }
    on->calls->close(on);
}

static device *open_with(const cpu_isa *isa) {
    device *d;
    ASSERT_OK(cpu_open_with(isa, 3, &d, &last_error));
    return d;
}

static void test_plain_fmas(void **state) {
    (void)state;
    const cpu_isa *best;
    ASSERT_OK(isa_choose(NULL, &best, &last_error));
    check_contractions(open_with(best->without_pairs ? best->without_pairs : best));
    check_contractions(open_with(&isa_generic));
}

static void test_an_emulated_instruction(void **state) {
    (void)state;
    device *d = open_with_emulated_pairs(3, AS_DOCUMENTED);
    assert_string_equal(d->description.text, "cpu (emulated, 3 threads)");
    check_contractions(d);
}

static void test_the_processors_instruction(void **state) {
    (void)state;
    const cpu_isa *best;
    ASSERT_OK(isa_choose(NULL, &best, &last_error));
    if (!best->without_pairs) {
        print_message("this processor has no vdpbf16ps\n");
        skip();
    }
    device *d = open_with(best);
    assert_string_equal(d->description.text, "cpu (avx512+bf16, 3 threads)");
    check_contractions(d);
}

static void test_an_instruction_that_differs_is_found_and_not_used(void **state) {
    (void)state;
    for (pair_flaw flaw = EVEN_TERM_FIRST; flaw <= ROUNDS_TOWARD_ZERO; flaw++) {
        device *d = open_with_emulated_pairs(1, flaw);
        assert_non_null(strstr(d->description.text, "bf16 instruction is inexact"));
        bool inexact;
        ASSERT_OK(device_prove_bf16(d, &inexact, &last_error));
        d->calls->close(d);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_instruction_set_rounds_to_nearest_even),
        cmocka_unit_test(test_no_sum_of_products_is_subnormal),
        cmocka_unit_test(test_plain_fmas),
        cmocka_unit_test(test_an_emulated_instruction),
        cmocka_unit_test(test_the_processors_instruction),
        cmocka_unit_test(test_an_instruction_that_differs_is_found_and_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
