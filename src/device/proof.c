#include "device/proof.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/ref.h"
#include "kernels/philox.h"
#include "kernels/storage.h"

/* ---- One launch on two devices ---- */

enum { GAP_BYTES = 64 };

/* All operands lie in one buffer. */
typedef struct trial {
    launch launch;
    short_text label;
    int64_t bytes;
} trial;

static void lay_out(trial *t) {
    t->launch.footprint = kernel_footprint(t->launch.kernel, &t->launch.arguments);
    t->bytes = GAP_BYTES;
    for (int slot = 0; slot < t->launch.footprint.operand_count; slot++) {
        t->launch.operands[slot].offset = t->bytes;
        t->bytes += round_up(t->launch.footprint.bytes[slot], sizeof(float)) + GAP_BYTES;
    }
}

/* Mostly between 1/4 and 4 in size, but also subnormals, and small integers, which tie. */
static float awkward_number(uint32_t index) {
    philox_block draws = philox((philox_block){{index}}, 0, 0);
    uint32_t sign_and_fraction = draws.word[0] & 0x807FFFFFU, kind = draws.word[1] % 8;
    if (kind == 0) return lane_from_bits(sign_and_fraction);
    if (kind == 1) return (float)(draws.word[2] % 4);
    return lane_from_bits(sign_and_fraction | (125 + draws.word[2] % 4) << 23);
}

/* Products of bf16s have so few bits that, were they alike in size, any order would sum them
 * exactly. */
static float scattered_number(uint32_t index) {
    uint32_t exponent = 117 + philox((philox_block){{index}}, 1, 0).word[0] % 20;
    return awkward_number(index) * float_from_bits(exponent << 23);
}

static float *operand_in(const trial *t, float *numbers, int slot) {
    return numbers + t->launch.operands[slot].offset / (int64_t)sizeof(float);
}

static void fill_narrow(const trial *t, float *numbers) {
    const footprint *reach = &t->launch.footprint;
    for (int slot = 0; slot < reach->operand_count; slot++) {
        if (stored_kind(reach, slot) != VIEW_BF16) continue;
        for (int i = 0; i < reach->bytes[slot] / element_bytes(VIEW_BF16); i++)
            lane_write(VIEW_BF16, operand_in(t, numbers, slot), i,
                       scattered_number((uint32_t)(i * MAX_OPERANDS + slot)), 1);
    }
}

static void fill(const trial *t, float *numbers) {
    kernel_id kernel = t->launch.kernel;
    bool is_bf16 =
        kernel == KERNEL_CONTRACT && t->launch.arguments.contract.precision == PRECISION_BF16;
    for (uint32_t i = 0; i < (size_t)t->bytes / sizeof(float); i++) {
        numbers[i] = is_bf16 ? scattered_number(i) : awkward_number(i);
        if (kernel == KERNEL_UPDATE) numbers[i] = fabsf(numbers[i]);
    }
    fill_narrow(t, numbers);
    step_control control = {.rate = 0.01F, .corrected_rate = 0.03F};
    if (kernel == KERNEL_UPDATE)
        memcpy(operand_in(t, numbers, UPDATE_CONTROL), &control, sizeof control);
    if (kernel != KERNEL_GUARD) return;
    memcpy(operand_in(t, numbers, 0), &control, sizeof control);
    operand_in(t, numbers, 1)[t->launch.arguments.guard.count - 1] = INFINITY;
}

static keel_status run_loaded(device *d, const device_program *program, device_buffer *buffer,
                              device_buffer *working, float *numbers, int64_t bytes,
                              keel_error *error) {
    TRY(d->calls->write(d, buffer, 0, numbers, bytes, error));
    TRY(d->calls->run(d, &(device_job){program, 0, 1, &buffer, 1, working}, error));
    return d->calls->read(d, buffer, 0, numbers, bytes, error);
}

static keel_status run_on(device *d, const trial *t, float *numbers, keel_error *error) {
    const char *label = t->label.text;
    device_program program = {&t->launch, &label, 1, NULL};
    device_buffer *buffer = NULL, *working = NULL;
    int64_t working_bytes = d->calls->working_bytes(d, &t->launch);
    fill(t, numbers);
    TRY(d->calls->load(d, &program, error));
    keel_status status = d->calls->allocate(d, t->bytes, &buffer, error);
    if (status == KEEL_OK && working_bytes > 0)
        status = d->calls->allocate(d, working_bytes, &working, error);
    if (status == KEEL_OK)
        status = run_loaded(d, &program, buffer, working, numbers, t->bytes, error);
    if (working) d->calls->release(d, working);
    if (buffer) d->calls->release(d, buffer);
    d->calls->unload(d, &program);
    return status;
}

static keel_status compare(const device *d, const trial *t, const float *got, const float *wanted,
                           keel_error *error) {
    for (int64_t i = 0; i < t->bytes / (int64_t)sizeof(float); i++) {
        if (lane_to_bits(got[i]) == lane_to_bits(wanted[i])) continue;
        if (isnan(got[i]) && isnan(wanted[i])) continue;
        int slot = t->launch.footprint.operand_count - 1;
        while (slot > 0 && t->launch.operands[slot].offset > i * (int64_t)sizeof(float)) slot--;
        long long element = i - t->launch.operands[slot].offset / (int64_t)sizeof(float);
        return fail(error, KEEL_EDEVICE,
                    "%s is inexact: the kernel %s left %a in element %lld of operand %d, where "
                    "ref leaves %a",
                    d->name.text, kernel_name(t->launch.kernel), (double)got[i], element, slot,
                    (double)wanted[i]);
    }
    return KEEL_OK;
}

keel_status device_compare(device *d, kernel_id kernel, const kernel_arguments *arguments,
                           bool *inexact, keel_error *error) {
    trial t = {.launch = {.kernel = kernel, .arguments = *arguments}};
    (void)snprintf(t.label.text, sizeof t.label.text, "the check of the kernel %s",
                   kernel_name(kernel));
    lay_out(&t);
    *inexact = false;
    device *ref;
    TRY(ref_open(&ref, error));
    float *got = malloc((size_t)t.bytes), *wanted = malloc((size_t)t.bytes);
    keel_status status = got && wanted ? run_on(d, &t, got, error) : fail_memory(error);
    if (status == KEEL_OK) status = run_on(ref, &t, wanted, error);
    if (status == KEEL_OK) {
        status = compare(d, &t, got, wanted, error);
        *inexact = status != KEEL_OK;
    }
    free(got);
    free(wanted);
    ref->calls->close(ref);
    return status;
}

/* ---- The launches of a proof ---- */

static view matrix_view(int slot, int columns) {
    return (view){VIEW_F32, slot, .stride = {[ROW_AXIS] = columns, [COLUMN_AXIS] = 1}};
}

/* Each row tries one operation, so that no later rounding can hide a fault. */
static map_arguments arithmetic(void) {
    enum { ROWS = 6, COLUMNS = 200 };
    map_arguments map = {.body = {.dim = {1, 1, 1, 1, ROWS, COLUMNS}, .result_count = 1},
                         .output = matrix_view(0, COLUMNS)};
    expression *e = &map.body;
    int a = push_load(e, matrix_view(1, COLUMNS)), b = push_load(e, matrix_view(2, COLUMNS));
    int c = push_load(e, matrix_view(3, COLUMNS));
    int row = push_load(e, (view){VIEW_POSITION, .stride = {[ROW_AXIS] = 1}});
    int product = push_term(e, (term){.code = OP_MULTIPLY, .argument = {a, b}});
    int result = push_term(e, (term){.code = OP_ADD, .argument = {product, c}});
    static const opcode others[ROWS - 1] = {OP_FMA, OP_DIVIDE, OP_SQRT, OP_EXP, OP_LOG};
    for (int i = 0; i < ROWS - 1; i++) {
        int own = push_term(e, (term){.code = OP_CONSTANT, .constant = (float)i});
        int value = push_term(e, (term){.code = others[i], .argument = {a, b, c}});
        result = push_term(e, (term){.code = OP_IF_EQUAL, .argument = {row, own, value, result}});
    }
    return map;
}

static reduce_arguments reduction(reduce_kind kind, int outer, int length, int inner) {
    reduce_arguments a = {.body = {.dim = {1, 1, 1, outer, length, inner}, .result_count = 1},
                          kind,
                          .contiguous = inner == 1,
                          outer,
                          length,
                          inner};
    view v = {VIEW_F32, 1, .stride = {0, 0, 0, length * inner, inner, 1}};
    if (a.contiguous) {
        memcpy(a.body.dim, (int[SPACE_RANK]){1, 1, 1, 1, outer, length}, sizeof a.body.dim);
        v = matrix_view(1, length);
    }
    push_load(&a.body, v);
    return a;
}

static const window_geometry window = {2, {5, 3, 3, 2, 1, 1}, {6, 3, 3, 2, 1, 1}};

/* The results that stay f32 are the ones that show the order. */
keel_status device_prove_bf16(device *d, bool *inexact, keel_error *error) {
    static const view_kind kinds[][3] = {[FORWARD] = {VIEW_F32, VIEW_F32, VIEW_F32},
                                         [DATA_GRADIENT] = {VIEW_BF16, VIEW_BF16, VIEW_F32},
                                         [FILTER_GRADIENT] = {VIEW_F32, VIEW_BF16, VIEW_BF16}};
    for (direction way = FORWARD; way <= FILTER_GRADIENT; way++) {
        contract_arguments a = {.direction = way,
                                window,
                                .groups = 1,
                                .inputs = 5,
                                .outputs = 18,
                                .precision = PRECISION_BF16};
        memcpy(a.kinds, kinds[way], sizeof a.kinds);
        TRY(device_compare(d, KERNEL_CONTRACT, &(kernel_arguments){.contract = a}, inexact, error));
    }
    return KEEL_OK;
}

keel_status device_prove(device *d, bool *inexact, keel_error *error) {
    const prologue norm = {true, 0, 6};
    const pool_arguments maximum = {window, 3, true, .prologue = norm},
                         plain = {window, 3, .keeps_winners = true},
                         average = {window, .channels = 3};
    contract_arguments forward = {.window = window, .groups = 1, .inputs = 3, .outputs = 5};
    contract_arguments to_data = forward, to_filter = forward;
    const contract_arguments depthwise = {.window = window, 3, 3, 3, norm};
    const resize_arguments resize = {2, 3, {3, 7, 6, -4, 14, false}, {4, 6, 4, 0, 6, true}};
    to_data.direction = DATA_GRADIENT;
    to_filter.direction = FILTER_GRADIENT;
    const struct {
        kernel_id kernel;
        kernel_arguments arguments;
    } launches[] = {
        {KERNEL_MAP, {.map = arithmetic()}},
        {KERNEL_REDUCE, {.reduce = reduction(REDUCE_SUM, 3, 70, 1)}},
        {KERNEL_REDUCE, {.reduce = reduction(REDUCE_MOMENTS, 2, STRIDED_CHAIN + 3, 3)}},
        {KERNEL_MERGE, {.merge = {REDUCE_MOMENTS, 21, 5, 20 * STRIDED_CHAIN + 3}}},
        {KERNEL_CONTRACT, {.contract = forward}},
        {KERNEL_CONTRACT, {.contract = to_data}},
        {KERNEL_CONTRACT, {.contract = to_filter}},
        {KERNEL_CONTRACT, {.contract = depthwise}},
        {KERNEL_MAX_POOL, {.pool = maximum}},
        {KERNEL_MAX_POOL_GRADIENT, {.pool = plain}},
        {KERNEL_AVERAGE_POOL, {.pool = average}},
        {KERNEL_AVERAGE_POOL_GRADIENT, {.pool = average}},
        {KERNEL_RESIZE, {.resize = resize}},
        {KERNEL_RESIZE_GRADIENT, {.resize = resize}},
        {KERNEL_WINOGRAD, {.winograd = {WINOGRAD_IMAGE, 1, 5, 6, WINOGRAD_CHANNELS, norm}}},
        {KERNEL_WINOGRAD,
         {.winograd = {WINOGRAD_IMAGE_GRADIENT, 1, 5, 6, .channels = WINOGRAD_CHANNELS}}},
        {KERNEL_SELECT, {.select = {20, 7}}},
        {KERNEL_DROPOUT, {.dropout = {3, 21, {1, 2}, UINT32_MAX / 2, 2}}},
        {KERNEL_GUARD, {.guard = {300}}},
        {KERNEL_UPDATE,
         {.update = {RULE_ADAM, 300, 2, 1, 3, 0.01F, 0.1F, 0.9F, 0.99F, 0.1F, 0.01F, 1e-8F}}},
    };
    for (size_t i = 0; i < COUNT(launches); i++)
        TRY(device_compare(d, launches[i].kernel, &launches[i].arguments, inexact, error));
    return device_prove_bf16(d, inexact, error);
}
