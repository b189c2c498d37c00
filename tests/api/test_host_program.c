/* keel_perform() inside a program that has its own locale, threads and children, and a clock that
 * the test sets. */
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strbuf.h"
#include "keel/command.h"
#include "support/testing.h"

static time_t seconds_skipped;

/* Takes the place of the C library's, for the engine too. */
int clock_gettime(clockid_t clock, struct timespec *now) { // NOLINT(readability-inconsistent-*)
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0) now->tv_sec += seconds_skipped;
    return result;
}

#define PERFORM(listener, context, json, ...)                                                      \
    keel_perform((const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})), listener,  \
                 context, json, &last_error)
/* An epoch has 10 steps. */
#define TRAINING(data, out)                                                                        \
    "train", "--model", "mlp", "--set", "hidden=[4]", "--data", data, "--val", "0.2", "--batch",   \
        "4", "--epochs", "1", "--lr", "0.0125", "--threads", "1", "--out", out

static const char *write_table(void) {
    strbuf text = {0};
    strbuf_format(&text, "x,size,INDEX\n");
    for (int i = 0; i < 50; i++)
        strbuf_format(&text, "%d.25,%d.5,%d.75\n", i * 7 % 50, i % 3, i % 17);
    const char *path = scratch_text("table.csv", strbuf_text(&text));
    strbuf_free(&text);
    return path;
}

/* ---- The locale ---- */

/* Turkish has a decimal comma, and its I is not the capital of i. */
static void enter_turkish(void) {
    char *path = (char *)scratch_path("made-locale");
    char *command[] = {"localedef", "-i", "tr_TR", "-f", "ISO-8859-9", path, NULL};
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0)
        (void)waitpid(child, &status, 0);
    if (status != 0) FAIL_TEST("localedef failed; it needs the package locales");
    assert_int_equal(setenv("LOCPATH", scratch_path(""), 1), 0);
    assert_non_null(setlocale(LC_ALL, "made-locale"));
}

static bool keep_output(void *transcript, const keel_event *event) {
    if (event->kind != KEEL_EVENT_PROGRESS) strbuf_format(transcript, "%s\n", event->text);
    return true;
}

static strbuf use_every_verb(const char *table, const char *run) {
    strbuf said = {0};
    ASSERT_OK(PERFORM(NULL, NULL, NULL, TRAINING(table, run), "--steps", "3", "--set",
                      "schedule=COSINE"));
    ASSERT_OK(PERFORM(NULL, NULL, NULL, "train", "--resume", "--out", run));
    ASSERT_OK(PERFORM(keep_output, &said, NULL, "eval", run, "--data", table, "--json"));
    ASSERT_OK(PERFORM(keep_output, &said, NULL, "predict", run, table));
    ASSERT_OK(PERFORM(keep_output, &said, NULL, "recipe", "--model", "mlp", "--lr", "0.0125"));
    ASSERT_OK(PERFORM(keep_output, &said, NULL, "plan", "--weights", run, "--data", table,
                      "--memory", "1.5G"));
    return said;
}

static void the_hosts_locale_and_rounding_change_nothing(void **state) {
    (void)state;
    const char *table = write_table();
    strbuf plain = use_every_verb(table, scratch_path("run"));
    assert_non_null(strstr(strbuf_text(&plain), "lr: 0.0125"));
    assert_int_equal(rename(scratch_path("run"), scratch_path("plain-run")), 0);

    enter_turkish();
    assert_int_equal(fesetround(FE_UPWARD), 0);
    strbuf turkish = use_every_verb(table, scratch_path("run"));
    assert_int_equal(fegetround(), FE_UPWARD);
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_non_null(setlocale(LC_ALL, "C"));

    assert_string_equal(strbuf_text(&turkish), strbuf_text(&plain));
    strbuf_free(&plain);
    strbuf_free(&turkish);
}

/* ---- The clock ---- */

typedef struct watch {
    const char *run;
    int steps, reached; /* taken by this command, and in all */
    strbuf saved;       /* the steps that were seen to have a checkpoint */
} watch;

static short_text checkpoint_name(int step) {
    short_text name;
    (void)snprintf(name.text, sizeof name.text, "slow/checkpoint-%d.safetensors", step);
    return name;
}

/* A step reports as it starts and as it ends. Each seems to take 70 seconds, so three minutes are
 * up after every third. */
static bool watch_steps(void *context, const keel_event *event) {
    watch *w = context;
    if (event->kind != KEEL_EVENT_PROGRESS || strncmp(event->text, "epoch", 5) != 0) return true;
    int step = (int)(event->done / 4);
    assert_true(step >= w->reached);
    if (step > w->reached) {
        w->reached = step;
        w->steps++;
        seconds_skipped += 70;
    } else if (path_kind_of(scratch_path(checkpoint_name(step).text)) == PATH_FILE) {
        strbuf_format(&w->saved, " %d", step);
    }
    return true;
}

static void a_long_epoch_is_saved_every_three_minutes(void **state) {
    (void)state;
    const char *table = write_table();
    watch w = {.run = scratch_path("slow")};
    char *whole = NULL, *resumed = NULL;
    ASSERT_OK(PERFORM(watch_steps, &w, &whole, TRAINING(table, w.run)));
    assert_string_equal(strbuf_text(&w.saved), " 0 3 6 9");

    /* As if the run had been killed just before its end. */
    assert_int_equal(remove(scratch_path(checkpoint_name(10).text)), 0);
    w.steps = 0;
    w.reached = 9;
    ASSERT_OK(PERFORM(watch_steps, &w, &resumed, "train", "--resume", "--out", w.run));
    assert_int_equal(w.steps, 1);
    size_t results = (size_t)(strstr(whole, "samples_per_second") - whole);
    assert_true(strstr(whole, "fingerprint") < whole + results);
    assert_memory_equal(whole, resumed, results);
    keel_free(whole);
    keel_free(resumed);
    strbuf_free(&w.saved);
}

/* ---- Threads and children ---- */

typedef struct rivalry {
    const char *run;
    keel_error refusal;
    pid_t child;
} rivalry;

static void *try_to_resume(void *context) {
    rivalry *r = context;
    const char *const command[] = {"train", "--resume", "--out", r->run};
    (void)keel_perform(command, COUNT(command), NULL, NULL, NULL, &r->refusal);
    return NULL;
}

/* In the first step, another thread wants the folder, and the host forks a child that lives on. */
static bool intrude(void *context, const keel_event *event) {
    rivalry *r = context;
    if (r->child || event->kind != KEEL_EVENT_PROGRESS || strncmp(event->text, "epoch", 5) != 0)
        return true;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, try_to_resume, r), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    r->child = fork();
    while (r->child == 0) (void)pause();
    return true;
}

static void a_folder_is_held_against_other_threads_until_its_run_ends(void **state) {
    (void)state;
    rivalry r = {.run = scratch_path("held")};
    keel_status first = PERFORM(intrude, &r, NULL, TRAINING(write_table(), r.run), "--steps", "2");
    keel_status second = PERFORM(NULL, NULL, NULL, "train", "--resume", "--out", r.run);
    assert_true(r.child > 0);
    assert_int_equal(kill(r.child, SIGKILL), 0);
    assert_int_equal(waitpid(r.child, NULL, 0), r.child);
    ASSERT_OK(first);
    ASSERT_OK(second);
    assert_int_equal(r.refusal.status, KEEL_EINPUT);
    assert_non_null(strstr(r.refusal.message, "held is in use by another run"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hosts_locale_and_rounding_change_nothing),
        cmocka_unit_test(a_long_epoch_is_saved_every_three_minutes),
        cmocka_unit_test(a_folder_is_held_against_other_threads_until_its_run_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
