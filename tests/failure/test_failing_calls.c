/* Fails the allocations and writes of small runs, one in each trial. A run
 * must name the cause or give its usual results, leak nothing, and leave what a second try needs.
 */
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/files.h"
#include "base/machine.h"
#include "base/paths.h"
#include "base/strbuf.h"
#include "failure/saboteur.h"
#include "keel/command.h"
#include "support/small_jobs.h"
#include "support/testing.h"

/* The current folder is the scratch folder, and a command writes only here. */
#define OUT "out"
#define RUN "out/run"

enum { MOST_WORDS = 16, MOST_FILE_BYTES = 1 << 20, MOST_COMPLAINTS = 20 };

typedef struct scenario {
    const char *name;
    const char *words[MOST_WORDS]; /* none for the graph API */
    const char *start;             /* the folder that OUT starts as a copy of */
    bool needs_empty_folder;       /* and so refuses a second try */
} scenario;

/* Texts of a fixed size, since what is heard during a run must not allocate. */
typedef struct outcome {
    keel_status status;
    keel_error error, printed, files;
    bool spoke_of_damage;
} outcome;

/* ---- The folder ---- */

typedef struct file_bytes {
    const char *data; /* until the next file is read */
    size_t count;
} file_bytes;

static file_bytes read_whole(const char *path) {
    static char data[MOST_FILE_BYTES];
    size_t count = file_peek(path, data, sizeof data);
    assert_true(count < sizeof data);
    data[count] = '\0';
    return (file_bytes){data, count};
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind;
    return walk->level > 0 ? remove(path) : 0;
}

static void reset_folder(const char *start) {
    ASSERT_OK(folder_make(OUT, NULL, &last_error));
    assert_int_equal(nftw(OUT, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    if (!start) return;
    ASSERT_OK(folder_make(RUN, NULL, &last_error));
    arena a = {0};
    name_list names;
    ASSERT_OK(folder_list(&a, start, &names, &last_error));
    for (size_t i = 0; i < names.count; i++) {
        file_bytes file = read_whole(path_join(&a, start, names.items[i]));
        ASSERT_OK(
            file_replace(path_join(&a, RUN, names.items[i]), file.data, file.count, &last_error));
    }
    arena_free(&a);
}

/* The log may lose a message, and a resume has a memory plan of its own in the page. */
static uint64_t hash_of_file(const char *path) {
    if (has_suffix(path, "log.txt")) return 0;
    file_bytes file = read_whole(path);
    const char *plan = strstr(file.data, "<section id=memory>");
    const char *rest = plan ? strstr(plan, "</section>") : NULL;
    if (!rest) return XXH3_64bits(file.data, file.count);
    return XXH3_64bits(file.data, (size_t)(plan - file.data)) + XXH3_64bits(rest, strlen(rest));
}

/* A line for each file, with its hash. */
static void describe_files(const char *folder, keel_error *lines) {
    arena a = {0};
    name_list names;
    ASSERT_OK(folder_list(&a, folder, &names, &last_error));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(&a, folder, names.items[i]);
        if (path_kind_of(path) == PATH_FOLDER)
            describe_files(path, lines);
        else
            error_append(lines, "%s %s\n", path, show_hash(hash_of_file(path)).text);
    }
    arena_free(&a);
}

/* Its line, or NULL. Which checkpoints are kept depends on where a run was resumed. */
static const char *first_wrong_file(const outcome *got, const outcome *wanted) {
    static keel_error lines;
    lines = wanted->files;
    char *rest = lines.message;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (!strstr(line, "checkpoint-") && !strstr(got->files.message, line)) return line;
    return NULL;
}

/* ---- One run ---- */

static bool listen(void *context, const keel_event *event) {
    outcome *o = context;
    if (event->kind == KEEL_EVENT_OUTPUT) error_append(&o->printed, "%s", event->text);
    o->spoke_of_damage |= strstr(event->text, "damaged") != NULL;
    return true;
}

static keel_status use_graph_api(outcome *o) {
    graph_job job = {{.device = "cpu,cpu", .threads = 4}, 2, 1, OUT "/state.safetensors"};
    uint64_t fingerprint;
    TRY(run_graph_job(job, &fingerprint, &o->error));
    error_append(&o->printed, "%s", show_hash(fingerprint).text);
    return KEEL_OK;
}

static keel_status perform(const scenario *s, outcome *o) {
    size_t count = 0;
    while (s->words[count]) count++;
    if (count == 0) return use_graph_api(o);
    char *json;
    keel_status status = keel_perform(s->words, count, listen, o, &json, &o->error);
    keel_free(json);
    char *measured = strstr(o->printed.message, "\"samples_per_second\"");
    if (measured) *measured = '\0';
    return status;
}

/* Returns the number of calls. */
static long run(const scenario *s, const sabotage *plan, outcome *o) {
    *o = (outcome){0};
    if (plan) sabotage_begin(*plan);
    o->status = perform(s, o);
    long calls = sabotage_end();
    describe_files(OUT, &o->files);
    return calls;
}

/* ---- Leaks ---- */

typedef struct holdings {
    size_t threads, descriptors;
    long allocations;
} holdings;

static size_t count_entries(const char *folder) {
    arena a = {0};
    name_list names;
    ASSERT_OK(folder_list(&a, folder, &names, &last_error));
    arena_free(&a);
    return names.count;
}

/* A thread stays listed for a moment after it is joined. */
static holdings holdings_now(void) {
    size_t threads;
    double start = machine_seconds();
    while ((threads = count_entries("/proc/self/task")) > 1 && machine_seconds() - start < 10)
        machine_pause(machine_seconds() - start);
    return (holdings){threads, count_entries("/proc/self/fd"), live_allocations()};
}

/* Runs it from the start, and says what it leaked, if anything. */
static const char *run_for_leaks(const scenario *s, sabotage plan, outcome *o) {
    reset_folder(s->start);
    holdings before = holdings_now();
    run(s, &plan, o);
    holdings after = holdings_now();
    if (after.threads > before.threads) return "it leaked a thread";
    if (after.descriptors > before.descriptors) return "it leaked a descriptor";
    return after.allocations > before.allocations ? "it leaked memory" : NULL;
}

/* ---- Judging ---- */

typedef struct campaign {
    const scenario *scenario;
    outcome usual, got;
    keel_error retried; /* the last files that a second try started from */
    long trials, harmless, complaints;
} campaign;

static bool names_the_cause(const outcome *o, call_kind kind) {
    const char *message = o->error.message;
    bool is_full = strstr(message, strerror(ENOSPC)) || strstr(message, "is the disk full?");
    if (kind == WRITE) return o->status == KEEL_ESYSTEM && is_full;
    if (o->status == KEEL_ESYSTEM) return strstr(message, strerror(EAGAIN)) != NULL;
    return o->status == KEEL_EMEMORY;
}

static const char *judge_success(campaign *c) {
    if (strcmp(c->got.printed.message, c->usual.printed.message) != 0)
        return "it printed other results";
    const char *wrong = first_wrong_file(&c->got, &c->usual);
    if (wrong) error_set(&c->got.error, KEEL_OK, "it lacks %s", wrong);
    return wrong ? "it left other files" : NULL;
}

static const char *judge_second_try(campaign *c) {
    if (c->scenario->needs_empty_folder) return NULL;
    if (strcmp(c->got.files.message, c->retried.message) == 0) return NULL;
    c->retried = c->got.files;
    run(c->scenario, NULL, &c->got);
    if (c->got.status != KEEL_OK) return "a second try failed";
    if (c->got.spoke_of_damage) return "a second try found damage";
    return judge_success(c) ? "a second try gave other results" : NULL;
}

/* What is wrong, or NULL. */
static const char *judge(campaign *c, sabotage plan) {
    /* A leak comes back, and the filling of one of the C library's caches does not. */
    const char *leak = run_for_leaks(c->scenario, plan, &c->got);
    if (leak) leak = run_for_leaks(c->scenario, plan, &c->got);
    if (leak) return leak;
    const char *files = c->got.files.message;
    if (c->got.spoke_of_damage) return "it took a sound file for a damaged one";
    if (strstr(files, ".partial")) return "it left a partial file";
    if (c->scenario->start && !strstr(files, "checkpoint-")) return "it lost its checkpoints";
    if (c->got.status == KEEL_OK) {
        c->harmless++;
        return judge_success(c);
    }
    return names_the_cause(&c->got, plan.kind) ? judge_second_try(c) : "it blamed something else";
}

/* ---- Campaigns ---- */

static const char *const kind_names[] = {[ALLOCATION] = "allocation", [WRITE] = "write"};

static bool is_long(void) {
    return getenv("KEEL_LONG_TESTS") != NULL;
}

static void try_failing(campaign *c, sabotage plan) {
    c->trials++;
    const char *wrong = judge(c, plan);
    if (!wrong) return;
    print_error("%s, when %s %ld%s failed: %s (status %d) %s\n", c->scenario->name,
                kind_names[plan.kind], plan.call, plan.is_lasting ? " and all after it" : "", wrong,
                c->got.status, c->got.error.message);
    print_failed_call();
    if (++c->complaints == MOST_COMPLAINTS) FAIL_TEST("there may be more");
}

/* The short form passes over a call whose stack an earlier one had. */
static long fail_each(const scenario *s, call_kind kind) {
    static campaign c;
    c = (campaign){.scenario = s};
    reset_folder(s->start);
    long calls = run(s, &(sabotage){.kind = kind}, &c.usual);
    if (c.usual.status != KEEL_OK) FAIL_TEST("%s: %s", s->name, c.usual.error.message);
    assert_true(calls < MOST_CALLS);
    for (long call = 1; call <= calls; call++) {
        bool is_new = call_has_new_stack(call);
        if (is_new || is_long()) try_failing(&c, (sabotage){kind, call, false});
        if (is_new && (kind == WRITE || is_long())) try_failing(&c, (sabotage){kind, call, true});
    }
    print_message("# %s: %ld %ss; %ld trials, %ld of them harmless\n", s->name, calls,
                  kind_names[kind], c.trials, c.harmless);
    assert_true(calls == 0 || c.harmless < c.trials);
    return c.complaints;
}

static void fail_each_call_of(const scenario *all, size_t count) {
    long complaints = 0;
    for (size_t i = 0; i < count; i++)
        complaints += fail_each(&all[i], WRITE) + fail_each(&all[i], ALLOCATION);
    assert_int_equal(complaints, 0);
}

/* Leaves its files under `name`. */
static void prepare_run(const char *name, scenario s) {
    static outcome o;
    reset_folder(NULL);
    run(&s, NULL, &o);
    if (o.status != KEEL_OK) FAIL_TEST("%s", o.error.message);
    assert_int_equal(rename(RUN, name), 0);
}

#define ON_ONE_THREAD "--device", "cpu", "--threads", "1"
/* With --resume, the same command is also the second try. */
#define TRAIN(...) "train", __VA_ARGS__, "--resume", "--out", RUN, "--json", ON_ONE_THREAD

static void fail_each_verb(const char *task, const char *recipe, const char *data,
                           const char *inputs, const char *drawing) {
    short_text begun, finished;
    (void)snprintf(begun.text, sizeof begun.text, "begun-%s", task);
    (void)snprintf(finished.text, sizeof finished.text, "finished-%s", task);
    prepare_run(begun.text, (scenario){.words = {TRAIN(recipe, "--steps", "1")}});
    prepare_run(finished.text, (scenario){.words = {TRAIN(recipe)}});
    const char *model = finished.text, *to = OUT "/result";
    const scenario verbs[] = {
        {"train", .words = {TRAIN(recipe)}},
        {"resume", .words = {TRAIN("--save-every", "2")}, .start = begun.text},
        {"eval", .words = {"eval", model, "--data", data, ON_ONE_THREAD}},
        {"predict", .words = {"predict", model, inputs, "--out", to, ON_ONE_THREAD, drawing},
         .needs_empty_folder = drawing != NULL},
        {"export to ONNX", .words = {"export", model, "--format", "onnx", "--out", to}},
        {"export to Paddle", .words = {"export", model, "--format", "paddle", "--out", to}},
    };
    fail_each_call_of(verbs, COUNT(verbs));
}

static void a_table(void **state) {
    (void)state;
    fail_each_verb("table", write_table_job(), "table.csv", "table.csv", NULL);
}

static void other_ways_in_and_out(void **state) {
    (void)state;
    const char *recipe = write_table_job(), *to = OUT "/result";
    prepare_run("own", (scenario){.words = {TRAIN(recipe)}});
    prepare_run("paddle",
                (scenario){.words = {"export", "own", "--format", "paddle", "--out", RUN}});
    assert_int_equal(symlink(to, "link"), 0);
    const scenario all[] = {
        {"check", .words = {"check", recipe, ON_ONE_THREAD}},
        {"recipe", .words = {"recipe", "--model", "mlp"}},
        {"train from weights", .words = {TRAIN(recipe, "--weights", "own")}},
        {"train from Paddle's", .words = {TRAIN(recipe, "--weights", "paddle")}},
        {"predict by Paddle's", .words = {"predict", "paddle", "table.csv", ON_ONE_THREAD}},
        {"predict through a link",
         .words = {"predict", "own", "table.csv", "--out", "link", ON_ONE_THREAD}},
    };
    fail_each_call_of(all, COUNT(all));
}

static void the_graph_api_on_replicas(void **state) {
    (void)state;
    fail_each_call_of(&(scenario){.name = "graph"}, 1);
}

static void photos(void **state) {
    (void)state;
    fail_each_verb("photos", write_photo_job(), "photos", "photos", NULL);
}

static void boxes(void **state) {
    (void)state;
    fail_each_verb("boxes", write_box_job(), "yolo", "yolo/images", "--draw");
}

static void masks(void **state) {
    (void)state;
    fail_each_verb("masks", write_mask_job(), "masks.txt", "regions", "--draw");
}

int main(void) {
    /* Each trial makes its files anew, which a disk would slow. */
    if (access("/dev/shm", W_OK) == 0) (void)setenv("TMPDIR", "/dev/shm", 0);
    if (chdir(scratch_path("")) != 0) return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table)};
    const struct CMUnitTest long_tests[] = {
        cmocka_unit_test(other_ways_in_and_out),
        cmocka_unit_test(the_graph_api_on_replicas),
        cmocka_unit_test(photos),
        cmocka_unit_test(boxes),
        cmocka_unit_test(masks),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed + (is_long() ? cmocka_run_group_tests(long_tests, NULL, NULL) : 0);
}
