#include "train/loop/run_folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "train/weights/weights_file.h"

#define RUNS "runs"
#define LOG "log.txt"
#define CHECKPOINT_PREFIX "checkpoint-"
#define EPOCH_PREFIX "epoch-"
#define TENSORS_SUFFIX ".safetensors"

enum { MAX_DIGITS = 18 };

/* The number in a name made of just these three parts, or -1. */
static int64_t number_between(const char *prefix, const char *name, const char *suffix) {
    if (strncmp(name, prefix, strlen(prefix)) != 0) return -1;
    const char *number = name + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    bool is_plain = digits == 1 || (digits > 1 && digits <= MAX_DIGITS && number[0] != '0');
    return is_plain && strcmp(number + digits, suffix) == 0 ? strtoll(number, NULL, 10) : -1;
}

/* ---- The log ---- */

static void flush_log(run_folder *folder) {
    if (!folder->log) return;
    /* A failure sticks to the stream, where run_folder_check_log() finds it. */
    (void)file_write_now(folder->log, LOG, strbuf_text(&folder->unlogged), folder->unlogged.length,
                         NULL);
    if (!folder->unlogged.failed) strbuf_clear(&folder->unlogged);
}

void run_folder_log(run_folder *folder, const char *prefix, const char *line) {
    strbuf_format(&folder->unlogged, "%s%s\n", prefix, line);
    flush_log(folder);
}

static bool log_and_pass_on(void *context, const keel_event *event) {
    run_folder *folder = context;
    if (event->kind == KEEL_EVENT_NOTICE) run_folder_log(folder, "", event->text);
    if (event->kind == KEEL_EVENT_WARNING) run_folder_log(folder, "warning: ", event->text);
    report_event(folder->caller, event);
    return !folder->caller->stop_wanted;
}

keel_status run_folder_check_log(run_folder *folder, keel_error *error) {
    if (folder->unlogged.failed) return fail_memory(error);
    if (!ferror(folder->log)) return KEEL_OK;
    return fail(error, KEEL_ESYSTEM, "cannot write " LOG " in %s; is the disk full?", folder->path);
}

/* ---- Removing files ---- */

typedef bool (*name_test)(const char *name, const void *context);

static keel_status remove_files(run_folder *folder, name_test is_unwanted, const void *context,
                                keel_error *error) {
    arena scratch = {0};
    name_list names;
    keel_status status = folder_list(&scratch, folder->path, &names, error);
    for (size_t i = 0; i < names.count && status == KEEL_OK; i++) {
        if (!is_unwanted(names.items[i], context)) continue;
        const char *path;
        status = run_folder_file(folder, names.items[i], &path, error);
        if (status == KEEL_OK) status = file_remove(path, error);
    }
    arena_free(&scratch);
    return status;
}

/* By a run that was killed. Other files in the folder are not ours to remove. */
static bool is_half_written(const char *name, const void *unused) {
    (void)unused;
    static const char *const own[] = {RUN_RECIPE, RUN_TRACE, LATEST_WEIGHTS, BEST_WEIGHTS};
    for (size_t i = 0; i < COUNT(own); i++) {
        size_t length = strlen(own[i]);
        if (strncmp(name, own[i], length) == 0) return strcmp(name + length, PARTIAL_SUFFIX) == 0;
    }
    return number_between(CHECKPOINT_PREFIX, name, TENSORS_SUFFIX PARTIAL_SUFFIX) >= 0 ||
           number_between(EPOCH_PREFIX, name, TENSORS_SUFFIX PARTIAL_SUFFIX) >= 0;
}

typedef struct kept_steps {
    const int64_t *items;
    size_t count;
} kept_steps;

static bool is_surplus(const char *name, const void *context) {
    const kept_steps *kept = context;
    int64_t step = number_between(CHECKPOINT_PREFIX, name, TENSORS_SUFFIX);
    for (size_t i = 0; i < kept->count; i++)
        if (kept->items[i] == step) return false;
    return step >= 0;
}

keel_status run_folder_prune(run_folder *folder, const int64_t *keep, size_t count,
                             keel_error *error) {
    return remove_files(folder, is_surplus, &(kept_steps){keep, count}, error);
}

/* ---- Taking the folder ---- */

static int newest_first(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x < y) - (x > y);
}

static keel_status take(run_folder *folder, const char *path, keel_error *error) {
    TRY(folder_lock_take(&folder->lock, path, error));
    folder->path = path;
    name_list names;
    TRY(folder_list(&folder->memory, path, &names, error));
    step_list *steps = &folder->checkpoints;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        folder->has_recipe |= strcmp(name, RUN_RECIPE) == 0;
        folder->has_weights |= strcmp(name, LATEST_WEIGHTS) == 0 || strcmp(name, BEST_WEIGHTS) == 0;
        int64_t step = number_between(CHECKPOINT_PREFIX, name, TENSORS_SUFFIX);
        if (step >= 0 && !LIST_PUSH(&folder->memory, steps, step)) return fail_memory(error);
    }
    if (steps->count > 1) qsort(steps->items, steps->count, sizeof(int64_t), newest_first);
    return KEEL_OK;
}

keel_status run_folder_open(run_folder *folder, const char *out, reporter *caller,
                            keel_error *error) {
    *folder =
        (run_folder){.caller = caller, .report = {.listener = log_and_pass_on, .context = folder}};
    path_kind kind = out ? path_kind_of(out) : PATH_MISSING;
    if (kind == PATH_FILE)
        return fail(error, KEEL_EINPUT, "--out: %s is a file, and a folder is wanted", out);
    return kind == PATH_FOLDER ? take(folder, out, error) : KEEL_OK;
}

bool run_folder_holds_run(const run_folder *folder) {
    return folder->has_recipe || folder->has_weights || folder->checkpoints.count > 0;
}

keel_status run_folder_check_unused(const run_folder *folder, keel_error *error) {
    if (!run_folder_holds_run(folder)) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s already holds a run: go on with it by --resume, or choose another --out",
                folder->path);
}

/* Making the folder is what claims a number, so runs that start together get different ones. */
static keel_status make_numbered(arena *a, const char **path, keel_error *error) {
    name_list names;
    TRY(folder_make(RUNS, NULL, error));
    TRY(folder_list(a, RUNS, &names, error));
    int64_t number = 0;
    for (size_t i = 0; i < names.count; i++)
        number = max_i64(number, number_between("", names.items[i], ""));
    for (bool made = false; !made;) {
        *path = arena_format(a, RUNS "/%" PRId64, ++number);
        if (!*path) return fail_memory(error);
        TRY(folder_make(*path, &made, error));
    }
    return KEEL_OK;
}

static keel_status start_log(run_folder *folder, keel_error *error) {
    const char *path;
    FILE *log;
    TRY(run_folder_file(folder, LOG, &path, error));
    TRY(file_open_in_place(path, "abe", &log, error));
    if (!file_claim(log)) {
        (void)fclose(log);
        return fail(error, KEEL_EINPUT, "%s is in use by a run on another machine", folder->path);
    }
    folder->log = log;
    flush_log(folder);
    return KEEL_OK;
}

keel_status run_folder_begin(run_folder *folder, const char *out, keel_error *error) {
    if (!folder->path) {
        TRY(out ? folder_make(out, NULL, error) : make_numbered(&folder->memory, &out, error));
        TRY(take(folder, out, error));
        TRY(run_folder_check_unused(folder, error));
    }
    TRY(start_log(folder, error));
    return remove_files(folder, is_half_written, NULL, error);
}

void run_folder_close(run_folder *folder) {
    if (folder->log) file_close_claimed(folder->log);
    folder_lock_release(&folder->lock);
    strbuf_free(&folder->unlogged);
    strbuf_free(&folder->file_path);
    arena_free(&folder->memory);
}

/* ---- Its files ---- */

keel_status run_folder_file(run_folder *folder, const char *name, const char **path,
                            keel_error *error) {
    bool has_slash = folder->path[strlen(folder->path) - 1] == '/';
    strbuf_clear(&folder->file_path);
    strbuf_format(&folder->file_path, "%s%s%s", folder->path, has_slash ? "" : "/", name);
    *path = strbuf_text(&folder->file_path);
    return folder->file_path.failed ? fail_memory(error) : KEEL_OK;
}

keel_status run_folder_checkpoint(run_folder *folder, int64_t step, const char **path,
                                  keel_error *error) {
    short_text name;
    (void)snprintf(name.text, sizeof name.text, CHECKPOINT_PREFIX "%" PRId64 TENSORS_SUFFIX, step);
    return run_folder_file(folder, name.text, path, error);
}
