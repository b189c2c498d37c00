/* The back end's own work, on a driver that hides no mistake: order, overlap, recordings, the
 * cache and faults. */
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "device/gpu/gpu.h"
#include "device/gpu/state.h"
#include "device/lazy_driver.h"

enum { FEED, OTHER_FEED, MIDDLE, RESULT, BUFFERS };

/* A program that copies a word from a feed to MIDDLE, and from there to RESULT. */
static struct {
    device *d;
    launch launches[2];
    device_program program;
    device_buffer *buffers[BUFFERS];
} rig;

static keel_status rig_open(void) {
    static const char *const labels[] = {"layer one", "layer two"};
    memset(&rig, 0, sizeof rig);
    for (int i = 0; i < 2; i++) {
        launch *l = &rig.launches[i];
        *l = (launch){KERNEL_GUARD, {.guard = {1}}, .operands = {{i + 1, 0}, {i, 0}}};
        l->footprint = kernel_footprint(l->kernel, &l->arguments);
    }
    rig.program = (device_program){rig.launches, labels, 2, NULL};
    gpu_card card = {.model = {"paper"}, .total_bytes = 8ULL << 30};
    TRY(gpu_open(&lazy_driver, 0, &card, &rig.d, &last_error));
    for (int i = 0; i < BUFFERS; i++)
        TRY(rig.d->calls->allocate(rig.d, sizeof(step_control), &rig.buffers[i], &last_error));
    return rig.d->calls->load(rig.d, &rig.program, &last_error);
}

static void rig_close(void) {
    if (rig.d) {
        rig.d->calls->unload(rig.d, &rig.program);
        for (int i = 0; i < BUFFERS; i++) rig.d->calls->release(rig.d, rig.buffers[i]);
        rig.d->calls->close(rig.d);
    }
    assert_int_equal(lazy.live, 0);
}

static keel_status put(int buffer, int value) {
    return rig.d->calls->write(rig.d, rig.buffers[buffer], 0, &value, sizeof value, &last_error);
}

static keel_status get(int buffer, int *value) {
    return rig.d->calls->read(rig.d, rig.buffers[buffer], 0, value, sizeof *value, &last_error);
}

static void assert_holds(int buffer, int wanted) {
    int value;
    ASSERT_OK(get(buffer, &value));
    assert_int_equal(value, wanted);
}

static keel_status run_from(int feed) {
    device_buffer *buffers[] = {rig.buffers[feed], rig.buffers[MIDDLE], rig.buffers[RESULT]};
    return rig.d->calls->run(rig.d, &(device_job){&rig.program, 0, 2, buffers, 3, NULL},
                             &last_error);
}

static int start_afresh(void **state) {
    static int caches;
    char name[32];
    (void)state, (void)snprintf(name, sizeof name, "cache%d", caches++);
    memset(&lazy, 0, sizeof lazy);
    lazy.toolchain = "1.0";
    return setenv("XDG_CACHE_HOME", scratch_path(name), 1) | unsetenv("KEEL_SYNC");
}

/* ---- Order ---- */

static void test_a_write_waits_only_for_its_own_buffer(void **state) {
    (void)state;
    ASSERT_OK(rig_open());
    ASSERT_OK(put(FEED, 1));
    ASSERT_OK(run_from(FEED));
    ASSERT_OK(put(OTHER_FEED, 2));
    assert_holds(OTHER_FEED, 2);
    assert_int_equal(lazy.launches_done, 0);
    ASSERT_OK(put(FEED, 3));
    assert_int_equal(lazy.launches_done, 0);
    assert_holds(OTHER_FEED, 2); /* empties the copy queue */
    assert_int_equal(lazy.launches_done, 2);
    assert_holds(RESULT, 1);
    rig_close();
}

static void test_a_run_waits_only_for_its_own_buffers(void **state) {
    (void)state;
    ASSERT_OK(rig_open());
    ASSERT_OK(put(FEED, 1));
    ASSERT_OK(put(OTHER_FEED, 2));
    ASSERT_OK(run_from(FEED));
    ASSERT_OK(execute(QUEUE_COMPUTE, lazy.queued[QUEUE_COMPUTE], &last_error));
    assert_int_equal(lazy.done[QUEUE_COPY], 1);
    assert_holds(RESULT, 1);
    rig_close();
}

static void test_the_host_gets_only_so_far_ahead(void **state) {
    (void)state;
    ASSERT_OK(rig_open());
    for (int i = 1; i <= 3 * RUNS_IN_FLIGHT; i++) {
        ASSERT_OK(put(i % 2, i));
        ASSERT_OK(run_from(i % 2));
        assert_int_equal(lazy.launches_done, 2 * max_int(0, i - RUNS_IN_FLIGHT));
    }
    assert_holds(RESULT, 3 * RUNS_IN_FLIGHT);
    rig_close();
}

static void test_copies_go_round_the_staging(void **state) {
    (void)state;
    enum { WORDS = 3 * STAGING_CHUNKS * MAX_CHUNK_BYTES / 4, SMALL = 1021 };
    static int sent[WORDS], received[WORDS];
    for (int i = 0; i < WORDS; i++) sent[i] = i;
    ASSERT_OK(rig_open());
    const device_calls *calls = rig.d->calls;
    device_buffer *b;
    ASSERT_OK(calls->allocate(rig.d, sizeof sent, &b, &last_error));
    int64_t at = 0;
    for (; at < WORDS / 2; at += SMALL)
        ASSERT_OK(calls->write(rig.d, b, at * 4, sent + at, SMALL * sizeof(int), &last_error));
    ASSERT_OK(calls->write(rig.d, b, at * 4, sent + at, (WORDS - at) * 4, &last_error));
    ASSERT_OK(calls->read(rig.d, b, 0, received, sizeof received, &last_error));
    assert_true(memcmp(sent, received, sizeof sent) == 0);
    calls->release(rig.d, b);
    rig_close();
}

/* ---- Recordings ---- */

static void test_a_recording_lasts_as_long_as_its_buffers(void **state) {
    (void)state;
    ASSERT_OK(rig_open());
    for (int i = 0; i < 6; i++) ASSERT_OK(run_from(i % 2));
    assert_int_equal(lazy.recorded, 2);
    assert_int_equal(lazy.replayed, 6);
    rig.d->calls->release(rig.d, rig.buffers[FEED]);
    assert_int_equal(lazy.launches_done, 12);
    assert_int_equal(lazy.discarded, 1);
    ASSERT_OK(rig.d->calls->allocate(rig.d, 4, &rig.buffers[FEED], &last_error));
    ASSERT_OK(put(FEED, 7));
    ASSERT_OK(run_from(FEED));
    assert_holds(RESULT, 7);
    rig_close();
}

static void test_more_sets_of_buffers_than_recordings(void **state) {
    (void)state;
    ASSERT_OK(rig_open());
    device_buffer *feeds[100], *first = rig.buffers[FEED];
    for (int i = 0; i < (int)COUNT(feeds); i++) {
        ASSERT_OK(rig.d->calls->allocate(rig.d, 4, &feeds[i], &last_error));
        rig.buffers[FEED] = feeds[i];
        ASSERT_OK(put(FEED, i));
        ASSERT_OK(run_from(FEED));
        if (i % 7 == 0) assert_holds(RESULT, i);
    }
    assert_true(lazy.discarded > 0);
    for (size_t i = 0; i < COUNT(feeds); i++) rig.d->calls->release(rig.d, feeds[i]);
    rig.buffers[FEED] = first;
    rig_close();
}

/* ---- The cache ---- */

static int compilations_to_open(void) {
    lazy.compiled = 0;
    ASSERT_OK(rig_open());
    rig_close();
    return lazy.compiled;
}

static const char *only_entry(arena *a) {
    const char *folder = path_join(a, getenv("XDG_CACHE_HOME"), "keel");
    name_list names = {0};
    ASSERT_OK(folder_list(a, folder, &names, &last_error));
    assert_int_equal(names.count, 1);
    return path_join(a, folder, names.items[0]);
}

static void test_a_kernel_is_compiled_once_for_a_toolchain(void **state) {
    (void)state;
    assert_int_equal(compilations_to_open(), 1);
    assert_int_equal(compilations_to_open(), 0);
    lazy.refuses_old_binaries = true;
    assert_int_equal(compilations_to_open(), 1);
    assert_int_equal(compilations_to_open(), 0);
    lazy.toolchain = "1.1";
    assert_int_equal(compilations_to_open(), 1);
}

static void test_a_damaged_cache_only_costs_time(void **state) {
    (void)state;
    arena a = {0};
    assert_int_equal(compilations_to_open(), 1);
    const char *entry = only_entry(&a);
    FILE *file = fopen(entry, "r+b");
    assert_true(file && fputs("old damage", file) >= 0 && fclose(file) == 0);
    assert_int_equal(compilations_to_open(), 1);
    for (off_t length = 0; length < 18; length += 3) {
        assert_int_equal(truncate(entry, length), 0);
        assert_int_equal(compilations_to_open(), 1);
    }
    assert_int_equal(compilations_to_open(), 0);
    assert_string_equal(only_entry(&a), entry);
    arena_free(&a);
}

static void test_an_unwritable_cache_only_costs_time(void **state) {
    (void)state;
    assert_int_equal(setenv("XDG_CACHE_HOME", scratch_text("a file", ""), 1), 0);
    assert_int_equal(compilations_to_open(), 1);
    assert_int_equal(compilations_to_open(), 1);
}

/* ---- Faults ---- */

static void test_a_late_fault_names_what_was_in_flight(void **state) {
    (void)state;
    int value;
    lazy.failing_launch = 2;
    ASSERT_OK(rig_open());
    ASSERT_OK(run_from(FEED));
    ASSERT_FAILS(get(RESULT, &value), KEEL_EDEVICE,
                 "lazy:0: waiting for a result: illegal address");
    ASSERT_FAILS(put(FEED, 1), KEEL_EDEVICE, "from layer one; to layer two\nWith KEEL_SYNC=1");
    rig_close();
}

static void test_waiting_after_each_launch_names_the_one(void **state) {
    (void)state;
    lazy.failing_launch = 2;
    assert_int_equal(setenv("KEEL_SYNC", "1", 1), 0);
    ASSERT_OK(rig_open());
    ASSERT_FAILS(run_from(FEED), KEEL_EDEVICE, "");
    assert_string_equal(last_error.message, "lazy:0: layer two: illegal address");
    rig_close();
}

static void test_a_fault_found_while_releasing_is_not_lost(void **state) {
    (void)state;
    lazy.failing_launch = 1;
    ASSERT_OK(rig_open());
    ASSERT_OK(run_from(FEED));
    rig.d->calls->release(rig.d, rig.buffers[OTHER_FEED]);
    rig.buffers[OTHER_FEED] = NULL;
    ASSERT_FAILS(rig.d->calls->wait(rig.d, &last_error), KEEL_EDEVICE, "layer one");
    rig_close();
}

static void test_a_lack_of_memory_leaves_the_device_usable(void **state) {
    (void)state;
    device_buffer *b;
    ASSERT_OK(rig_open());
    ASSERT_FAILS(rig.d->calls->allocate(rig.d, 1LL << 31, &b, &last_error), KEEL_EMEMORY,
                 "lazy:0: there is no room for 2.0 GiB");
    ASSERT_OK(put(FEED, 4));
    assert_holds(FEED, 4);
    rig_close();
}

static keel_status work(int *value) {
    TRY(rig_open());
    for (int i = 0; i <= RUNS_IN_FLIGHT; i++) {
        TRY(put(FEED, i));
        TRY(run_from(FEED));
    }
    TRY(get(RESULT, value));
    return rig.d->calls->wait(rig.d, &last_error);
}

static void test_every_call_of_the_driver_may_fail(void **state) {
    for (int call = 1;; call++) {
        int value = 0;
        assert_int_equal(start_afresh(state), 0);
        lazy.failing_call = call;
        keel_status status = work(&value);
        bool was_reached = lazy.calls >= call;
        lazy.failing_call = 0;
        rig_close();
        if (!was_reached) {
            assert_int_equal(value, RUNS_IN_FLIGHT);
            return;
        }
        ASSERT_FAILS(status, KEEL_EDEVICE, "injected");
        assert_ptr_equal(strstr(last_error.message, "lazy:0: "), last_error.message);
    }
}

int main(void) {
#define AFRESH(test) cmocka_unit_test_setup(test, start_afresh)
    const struct CMUnitTest tests[] = {
        AFRESH(test_a_write_waits_only_for_its_own_buffer),
        AFRESH(test_a_run_waits_only_for_its_own_buffers),
        AFRESH(test_the_host_gets_only_so_far_ahead),
        AFRESH(test_copies_go_round_the_staging),
        AFRESH(test_a_recording_lasts_as_long_as_its_buffers),
        AFRESH(test_more_sets_of_buffers_than_recordings),
        AFRESH(test_a_kernel_is_compiled_once_for_a_toolchain),
        AFRESH(test_a_damaged_cache_only_costs_time),
        AFRESH(test_an_unwritable_cache_only_costs_time),
        AFRESH(test_a_late_fault_names_what_was_in_flight),
        AFRESH(test_waiting_after_each_launch_names_the_one),
        AFRESH(test_a_fault_found_while_releasing_is_not_lost),
        AFRESH(test_a_lack_of_memory_leaves_the_device_usable),
        AFRESH(test_every_call_of_the_driver_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
