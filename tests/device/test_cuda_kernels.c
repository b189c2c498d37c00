/* Keel's kernels under the real NVRTC: they compile for each generation of card, and nothing in
 * their PTX leaves a card free to round in its own way. */
#include "device/cuda_testing.h"

#ifdef CUDA_DOUBLE
#include <cuda.h>
#include <regex.h>
#include <string.h>

#include "device/gpu/cuda_compiler.h"
#include "device/gpu/driver.h"
#include "device/gpu/source.h"
#include "device/gpu/specialise.h"
#include "device/proof.h"
#include "device/ref.h"
#include "graph/shape.h"
#include "models/builtin.h"
#include "run/store.h"
#include "support/rig.h"

enum { GROUP = 128, SAMPLES = 2 * GROUP, MAX_FEATURES = 28 * 28, CLASSES = 10 };

static const int architectures[] = {75, 80, 86, 89, 90};

/* ---- Collecting kernels ---- */

static arena memory;
static LIST(const char *) texts;

static void collect(const launch *l) {
    strbuf text = {0};
    specialised ignored;
    specialise(l, &text, &ignored);
    bool known = false;
    for (size_t i = 0; i < texts.count; i++) known |= strcmp(texts.items[i], text.data) == 0;
    if (!known) assert_true(LIST_PUSH(&memory, &texts, arena_text(&memory, text.data)));
    strbuf_free(&text);
}

static const device_calls *plain_calls;

static keel_status load_and_collect(device *d, device_program *program, keel_error *error) {
    for (size_t i = 0; i < program->count; i++) collect(&program->launches[i]);
    return plain_calls->load(d, program, error);
}

static void listen_to(device *d) {
    static device_calls listening;
    plain_calls = d->calls;
    listening = *d->calls;
    listening.load = load_and_collect;
    d->calls = &listening;
}

/* The proof has a launch of every kind. */
static void collect_proof(void) {
    device *d;
    bool inexact;
    ASSERT_OK(ref_open(&d, &last_error));
    listen_to(d);
    ASSERT_OK(device_prove(d, &inexact, &last_error));
    d->calls->close(d);
}

static void collect_model(const char *name, keel_shape input, integer_list hidden) {
    setting_reader reader = {.memory = &memory};
    model m;
    assert_true(builtin_describe(&reader, builtin_find(name), hidden, &m));
    ASSERT_OK(setting_reader_finish(&reader, &last_error));
    rig r = rig_begin(input);
    ASSERT_OK(model_build(&m, r.g, r.x, CLASSES, &r.y, &last_error));
    r.labels = keel_input(r.g, "labels", KEEL_I32, KEEL_SHAPE(KEEL_BATCH));
    r.loss = keel_cross_entropy(r.g, keel_softmax(r.g, r.y), r.labels);
    r.store = target_store(&usual_target, 1);
    listen_to(store_team(r.store)->work[0].device);
    rig_start(&r, &usual_target, training_by(builtin_find(name)->from_scratch->method, GROUP));
    static float x[SAMPLES * MAX_FEATURES], y[SAMPLES * CLASSES];
    static int32_t labels[SAMPLES];
    size_t bytes = (size_t)resolve_count(shape_elements(input), SAMPLES) * sizeof(float);
    keel_feed feeds[] = {{r.x, x, bytes}, {r.labels, labels, sizeof labels}};
    keel_batch batch = {SAMPLES, feeds, COUNT(feeds), NULL, 0};
    ASSERT_OK(keel_run_train(r.run, batch, 0.01, NULL, &last_error));
    rig_evaluate(&r, SAMPLES, x, y);
    rig_free(&r);
}

/* With one group it gets the largest tile, and with a group for each channel it is depthwise. A
 * prologue is an argument, so its code is in all of them. */
static void collect_large_contractions(int groups, precision_kind precision) {
    window_axis axis = {56, 56, 3, 1, 1, 1};
    for (direction d = FORWARD; d <= FILTER_GRADIENT; d++)
        collect(&(launch){KERNEL_CONTRACT, .arguments.contract = {.direction = d,
                                                                  .window = {32, axis, axis},
                                                                  .groups = groups,
                                                                  .inputs = 256,
                                                                  .outputs = 256,
                                                                  .precision = precision}});
}

/* ---- Compiling and reading ---- */

/* It compiles all the way to a cubin, and hands over the PTX that it made on the way. */
static cuda_compiler compiler_for(int architecture) {
    cuda_compiler c;
    ASSERT_OK(cuda_compiler_find(&c, CUDA_VERSION, architecture, &last_error));
    assert_false(c.gives_ptx);
    c.nvrtcGetCUBINSize = c.nvrtcGetPTXSize;
    c.nvrtcGetCUBIN = c.nvrtcGetPTX;
    return c;
}

/* The first instruction that may give other bits than IEEE arithmetic, or "". An addition or a
 * multiplication that names no rounding is one that the assembler may fuse. */
static short_text inexact_instruction(const cuda_compiler *c, const char *text) {
    strbuf source = {0}, ptx = {0};
    source_assemble(&source, cuda_driver.preamble, text);
    ASSERT_OK(cuda_compile(c, strbuf_text(&source), &ptx, &last_error));
    assert_non_null(strstr(strbuf_text(&ptx), ".entry " KERNEL_ENTRY "("));
    regex_t inexact;
    regmatch_t match;
    short_text found = {0};
    assert_false(regcomp(&inexact,
                         "\\<[a-z0-9]+(\\.[a-z]+)*\\.(approx|full|ftz)\\>|"
                         "\\<(add|sub|mul|mad)(\\.sat)?\\.b?f[0-9]+",
                         REG_EXTENDED));
    if (regexec(&inexact, ptx.data, 1, &match, 0) == 0)
        memcpy(found.text, ptx.data + match.rm_so, (size_t)(match.rm_eo - match.rm_so));
    regfree(&inexact);
    strbuf_free(&source);
    strbuf_free(&ptx);
    return found;
}

static void forbid_local_memory(cuda_compiler *c) {
    static const char *const options[] = {"-Xptxas=-warn-lmem-usage", "-Xptxas=-Werror"};
    for (size_t i = 0; i < COUNT(options); i++) c->options[c->option_count++] = options[i];
}

static void check_kernel(const char *text, int architecture) {
    cuda_compiler c = compiler_for(architecture);
    /* A contraction whose sums left their registers would be right, and many times slower. */
    if (strstr(text, "#define DIRECTION")) forbid_local_memory(&c);
    short_text found = inexact_instruction(&c, text);
    if (*found.text) FAIL_TEST("for sm_%d, %s comes from\n%s", architecture, found.text, text);
}

/* Kernels take the architectures in turn; a long test gives each kernel all of them. */
static void every_kernel_compiles_to_exact_instructions(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its time is NVRTC's, which the sanitizers cannot look into */
#endif
    collect_proof();
    precision_kind last = getenv("KEEL_LONG_TESTS") ? PRECISION_BF16 : PRECISION_FP32;
    for (precision_kind precision = PRECISION_FP32; precision <= last; precision++) {
        collect_large_contractions(1, precision);
        collect_large_contractions(256, precision);
    }
    collect_model("mlp", KEEL_SHAPE(KEEL_BATCH, 128), (integer_list){(int64_t[]){470, 470}, 2});
    collect_model("cnn", KEEL_SHAPE(KEEL_BATCH, 28, 28, 1), (integer_list){(int64_t[]){128}, 1});
    size_t each = getenv("KEEL_LONG_TESTS") ? COUNT(architectures) : 1;
    print_message("%zu kernels\n", texts.count);
    assert_true(texts.count > 30);
    for (size_t i = 0; i < texts.count; i++)
        for (size_t turn = i; turn < i + each; turn++)
            check_kernel(texts.items[i], architectures[turn % COUNT(architectures)]);
    arena_free(&memory);
}

static void each_option_is_needed_and_the_check_sees_it_missing(void **state) {
    (void)state;
    static const char text[] = "KERNEL(1) void " KERNEL_ENTRY "(float *x) {\n"
                               "    x[0] = sqrtf(x[1]); x[2] = x[3] / x[4]; x[5] = x[6] * x[7];\n"
                               "}\n";
    static const struct {
        const char *option, *instead, *found;
    } rows[] = {
        {"--fmad=false", "--fmad=false", ""},
        {"--fmad=false", "--fmad=true", "mul.f32"},
        {"--ftz=false", "--ftz=true", "sqrt.rn.ftz"},
        {"--prec-div=true", "--prec-div=false", "div.full"},
        {"--prec-sqrt=true", "--prec-sqrt=false", "sqrt.approx"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        cuda_compiler c = compiler_for(80);
        for (int o = 0; o < c.option_count; o++)
            if (strcmp(c.options[o], rows[i].option) == 0) c.options[o] = rows[i].instead;
        assert_string_equal(inexact_instruction(&c, text).text, rows[i].found);
    }
}

static void the_check_sees_local_memory(void **state) {
    (void)state;
    static const char source[] = "__global__ void k(int *x) { volatile int a[99]; *x = a[*x]; }";
    cuda_compiler c = compiler_for(80);
    strbuf binary = {0};
    forbid_local_memory(&c);
    ASSERT_FAILS(cuda_compile(&c, source, &binary, &last_error), KEEL_EDEVICE, "Local memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_option_is_needed_and_the_check_sees_it_missing),
        cmocka_unit_test(the_check_sees_local_memory),
        cmocka_unit_test(every_kernel_compiles_to_exact_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
