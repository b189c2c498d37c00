/* The CUDA driver's table, on the double of libcuda and the real NVRTC. */
#include "device/cuda_testing.h"

#ifdef CUDA_DOUBLE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/gpu/driver.h"

enum { THREADS = 64, GROUPS = 2, FLOATS = THREADS * GROUPS, BYTES = FLOATS * sizeof(float) };

static const gpu_driver *const cuda = &cuda_driver;

/* Reverses each group's floats through shared memory, and multiplies them. */
static const char reversal[] =
    "typedef struct parameters { uint64_t offset; float factor; } parameters;\n"
    "KERNEL(64) void " KERNEL_ENTRY "(parameters given, char *b0, char *b1, char *b2, char *b3,\n"
    "    char *b4, char *b5, char *b6, char *b7, char *b8, char *b9, char *b10, char *b11) {\n"
    "    SHARED float held[64];\n"
    "    GLOBAL float *x = (GLOBAL float *)(b11 + given.offset) + 64 * GROUP_INDEX;\n"
    "    held[THREAD_INDEX] = x[THREAD_INDEX];\n"
    "    BARRIER();\n"
    "    x[THREAD_INDEX] = held[63 - THREAD_INDEX] * given.factor;\n"
    "}\n";

typedef struct parameters {
    uint64_t offset;
    float factor;
} parameters;

/* An open card with one of everything. */
typedef struct bench {
    gpu_opened opened;
    gpu_context *c;
    gpu_memory *memory;
    gpu_staging staging;
    gpu_event *event;
    gpu_kernel *kernel;
} bench;

static keel_status build(gpu_context *c, const char *text, gpu_kernel **kernel) {
    strbuf source = {0}, binary = {0};
    strbuf_format(&source, "%s%s", cuda->preamble, text);
    keel_status status = cuda->compile(c, strbuf_text(&source), &binary, &last_error);
    if (status == KEEL_OK) status = cuda->load(c, binary.data, binary.length, kernel, &last_error);
    strbuf_free(&source);
    strbuf_free(&binary);
    return status;
}

static bench bench_open(int card) {
    bench b;
    ASSERT_OK(cuda->open(card, &b.opened, &last_error));
    b.c = b.opened.context;
    ASSERT_OK(cuda->allocate(b.c, BYTES, &b.memory, &last_error));
    ASSERT_OK(cuda->pin(b.c, BYTES, &b.staging, &last_error));
    ASSERT_OK(cuda->create_event(b.c, &b.event, &last_error));
    ASSERT_OK(build(b.c, reversal, &b.kernel));
    for (int i = 0; i < FLOATS; i++) ((float *)b.staging.bytes)[i] = (float)i;
    return b;
}

static void bench_close(const bench *b) {
    cuda->unload(b->c, b->kernel);
    cuda->destroy_event(b->c, b->event);
    cuda->unpin(b->c, b->staging);
    cuda->release(b->c, b->memory);
    cuda->close(b->c);
}

static gpu_launch launch_of(const bench *b, const parameters *given) {
    return (gpu_launch){b->kernel, GROUPS, THREADS, given, sizeof *given, {[11] = b->memory}};
}

static keel_status send(const bench *b) {
    TRY(cuda->upload(b->c, b->memory, 0, b->staging.bytes, BYTES, &last_error));
    TRY(cuda->mark(b->c, QUEUE_COPY, b->event, &last_error));
    return cuda->hold(b->c, QUEUE_COMPUTE, b->event, &last_error);
}

static keel_status receive(const bench *b) {
    TRY(cuda->mark(b->c, QUEUE_COMPUTE, b->event, &last_error));
    TRY(cuda->hold(b->c, QUEUE_COPY, b->event, &last_error));
    TRY(cuda->download(b->c, b->memory, 0, b->staging.bytes, BYTES, &last_error));
    TRY(cuda->mark(b->c, QUEUE_COPY, b->event, &last_error));
    return cuda->await(b->c, b->event, &last_error);
}

static keel_status reverse(const bench *b, parameters given) {
    gpu_launch l = launch_of(b, &given);
    TRY(send(b));
    TRY(cuda->launch(b->c, &l, &last_error));
    return receive(b);
}

static void check_floats(const bench *b, bool reversed, int factor) {
    for (int i = 0; i < FLOATS; i++)
        assert_true(((float *)b->staging.bytes)[i] == (float)((reversed ? i ^ 63 : i) * factor));
}

/* ---- Finding cards ---- */

static void cards_follow_cuda_visible_devices(void **state) {
    (void)state;
    gpu_card cards[MAX_CARDS];
    int count;
    ASSERT_OK(cuda->list(cards, &count, &last_error));
    assert_int_equal(count, 4);
    assert_true(cards[3].is_gpu && cards[3].has_own_memory && !*cards[3].inexact.text);
    assert_int_equal(cards[3].total_bytes, 1 << 30);

    setenv("CUDA_VISIBLE_DEVICES", "2,0", 1);
    ASSERT_OK(cuda->list(cards, &count, &last_error));
    assert_int_equal(count, 2);
    assert_string_equal(cards[0].model.text, "Test double");
    assert_memory_equal(cards[0].uuid, "CCCCCCCCCCCCCCCC", 16);
    assert_memory_equal(cards[1].uuid, "AAAAAAAAAAAAAAAA", 16);
    gpu_opened opened;
    ASSERT_FAILS(cuda->open(2, &opened, &last_error), KEEL_EDEVICE, "CUDA_ERROR_INVALID_DEVICE");

    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    ASSERT_FAILS(cuda->list(cards, &count, &last_error), KEEL_EDEVICE,
                 "cuInit: CUDA_ERROR_NO_DEVICE (no card); CUDA_VISIBLE_DEVICES is \"\"");
}

static void an_unusable_driver_or_card_has_a_reason(void **state) {
    (void)state;
    gpu_card cards[MAX_CARDS];
    gpu_opened opened;
    int count;
    setenv("DOUBLE_CUDA_CAPABILITY", "35", 1);
    ASSERT_OK(cuda->list(cards, &count, &last_error));
    assert_non_null(strstr(cards[0].inexact.text, "cannot compile for compute capability 3.5"));
    ASSERT_FAILS(cuda->open(0, &opened, &last_error), KEEL_EDEVICE, "compute capability 3.5");

    setenv("DOUBLE_CUDA_RELEASE", "11080", 1);
    ASSERT_FAILS(cuda->list(cards, &count, &last_error), KEEL_EDEVICE, "11.8, and 12.0 or later");

    plan_fault("cuDriverGetVersion 1");
    ASSERT_FAILS(cuda->list(cards, &count, &last_error), KEEL_EDEVICE, "not a working driver");
}

static void an_nvrtc_newer_than_the_driver_is_not_used(void **state) {
    (void)state;
    gpu_opened opened;
    setenv("DOUBLE_CUDA_RELEASE", "12040", 1);
    keel_status status = cuda->open(0, &opened, &last_error);
    if (status == KEEL_OK) { /* this machine has that release too */
        cuda->close(opened.context);
        assert_non_null(strstr(opened.toolchain, "NVRTC 12."));
    } else {
        ASSERT_FAILS(status, KEEL_EDEVICE, "NVRTC (libnvrtc.so.12) was not found; install");
    }
}

/* ---- Compiling ---- */

/* The double refuses a cubin for another card, and PTX for a later one. */
static void a_known_card_gets_a_cubin_and_another_gets_ptx(void **state) {
    (void)state;
    static const char *const targets[][2] = {
        {"75", "-arch=sm_75 "}, {"90", "-arch=sm_90 "}, {"81", "-arch=compute_80 "}};
    for (size_t i = 0; i < COUNT(targets); i++) {
        setenv("DOUBLE_CUDA_CAPABILITY", targets[i][0], 1);
        bench b = bench_open(0);
        bench_close(&b);
        assert_non_null(strstr(b.opened.toolchain, targets[i][1]));
    }
}

static void a_compilers_error_brings_its_log(void **state) {
    (void)state;
    gpu_opened opened;
    gpu_kernel *kernel;
    ASSERT_OK(cuda->open(0, &opened, &last_error));
    ASSERT_FAILS(build(opened.context, "int x = unheard_of;", &kernel), KEEL_EDEVICE,
                 "\"unheard_of\" is undefined");
    ASSERT_FAILS(build(opened.context, "KERNEL(1) void other() {}", &kernel), KEEL_EDEVICE,
                 "cuModuleGetFunction: CUDA_ERROR_NOT_FOUND");
    cuda->close(opened.context);
}

/* ---- Running ---- */

static void events_order_the_two_queues(void **state) {
    (void)state;
    static const char *const hasty[] = {"copies", "kernels"};
    for (size_t i = 0; i < COUNT(hasty); i++) {
        setenv("DOUBLE_CUDA_HASTY", hasty[i], 1);
        bench b = bench_open(1);
        ASSERT_OK(reverse(&b, (parameters){.factor = 3}));
        check_floats(&b, true, 3);
        bench_close(&b);
    }
}

static void a_recording_keeps_its_own_parameters(void **state) {
    (void)state;
    bench b = bench_open(0);
    parameters given[] = {{.factor = 2}, {.factor = 5}};
    gpu_launch launches[] = {launch_of(&b, &given[0]), launch_of(&b, &given[1])};
    gpu_recording *recording;
    ASSERT_OK(send(&b));
    ASSERT_OK(cuda->record(b.c, launches, COUNT(launches), &recording, &last_error));
    memset(given, 0, sizeof given);
    for (int i = 0; i < 2; i++) ASSERT_OK(cuda->replay(b.c, recording, &last_error));
    ASSERT_OK(receive(&b));
    check_floats(&b, false, 100);
    cuda->discard(b.c, recording);
    bench_close(&b);
}

static void *reverse_on_both(void *benches) {
    const bench *b = benches;
    bool good = reverse(&b[0], (parameters){.factor = 2}) == KEEL_OK &&
                reverse(&b[1], (parameters){.factor = 7}) == KEEL_OK;
    return good ? benches : NULL;
}

static void another_thread_can_use_two_cards_in_turn(void **state) {
    (void)state;
    bench b[] = {bench_open(0), bench_open(3)};
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, reverse_on_both, b), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_non_null(result);
    check_floats(&b[0], true, 2);
    check_floats(&b[1], true, 7);
    bench_close(&b[0]);
    bench_close(&b[1]);
}

static void a_full_card_is_a_lack_of_memory_and_stays_usable(void **state) {
    (void)state;
    bench b = bench_open(0);
    gpu_memory *more;
    ASSERT_FAILS(cuda->allocate(b.c, b.opened.free_bytes, &more, &last_error), KEEL_EMEMORY,
                 "cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY");
    ASSERT_OK(reverse(&b, (parameters){.factor = 1}));
    bench_close(&b);
}

/* ---- The double would notice ---- */

static void reach_past_the_end(const bench *b) {
    (void)reverse(b, (parameters){.offset = sizeof(float)});
}

static void copy_too_much(const bench *b) {
    (void)cuda->upload(b->c, b->memory, 1, b->staging.bytes, BYTES, NULL);
}

static void free_too_early(const bench *b) {
    (void)send(b);
    cuda->release(b->c, b->memory);
}

static void use_another_cards_memory(const bench *b) {
    bench other = bench_open(1);
    other.memory = b->memory;
    (void)send(&other);
}

static void close_without_freeing(const bench *b) {
    cuda->close(b->c);
}

static void check_complaint(void (*misuse)(const bench *), const char *words) {
    bench b = bench_open(0);
    const char *log = scratch_text("complaint", "");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        if (freopen(log, "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0) misuse(&b);
        _exit(0);
    }
    int ending;
    assert_int_equal(waitpid(child, &ending, 0), child);
    bench_close(&b);
    assert_true(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGABRT);
    char said[200] = "";
    FILE *file = fopen(log, "r");
    assert_non_null(fgets(said, sizeof said, file));
    assert_int_equal(fclose(file), 0);
    if (!strstr(said, words)) FAIL_TEST("the double said %s", said);
}

static void the_double_complains_of_misuse(void **state) {
    (void)state;
    check_complaint(reach_past_the_end, "an access out of bounds");
    check_complaint(copy_too_much, "out of bounds of an allocation");
    check_complaint(free_too_early, "freed while in use");
    check_complaint(use_another_cards_memory, "another card's");
    check_complaint(close_without_freeing, "leaked");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(cards_follow_cuda_visible_devices, use_double),
        cmocka_unit_test_setup(an_unusable_driver_or_card_has_a_reason, use_double),
        cmocka_unit_test_setup(an_nvrtc_newer_than_the_driver_is_not_used, use_double),
        cmocka_unit_test_setup(a_known_card_gets_a_cubin_and_another_gets_ptx, use_double),
        cmocka_unit_test_setup(a_compilers_error_brings_its_log, use_double),
        cmocka_unit_test_setup(events_order_the_two_queues, use_double),
        cmocka_unit_test_setup(a_recording_keeps_its_own_parameters, use_double),
        cmocka_unit_test_setup(another_thread_can_use_two_cards_in_turn, use_double),
        cmocka_unit_test_setup(a_full_card_is_a_lack_of_memory_and_stays_usable, use_double),
        cmocka_unit_test_setup(the_double_complains_of_misuse, use_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
