#include "fuzz/fuzzer.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

/* Of CPU time: libFuzzer's own -timeout would take a busy machine for a hang. */
enum { HANG_SECONDS = 20 };

keel_error last_error;
static fuzz_target *target;
static char here[PATH_MAX];

/* ---- What every target requires ---- */

void finding(const char *what, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: FINDING: not so: %s\nthe last error: %s\n", file, line, what,
                  last_error.message);
    abort();
}

static bool check_event(void *context, const keel_event *event) {
    (void)context;
    REQUIRE(text_is_utf8(event->text, strlen(event->text)));
    return true;
}

reporter checked_reporter = {.listener = check_event};

static void check_error(keel_status status) {
    REQUIRE(last_error.status == status);
    REQUIRE(*last_error.message && text_is_utf8(last_error.message, strlen(last_error.message)));
}

bool accepted(keel_status status) {
    if (status == KEEL_OK) return true;
    REQUIRE(status == KEEL_EINPUT);
    check_error(status);
    return false;
}

void perform(const char *const *words, size_t count) {
    keel_status status = keel_perform(words, count, check_event, NULL, NULL, &last_error);
    if (status == KEEL_EMEMORY || status == KEEL_ENONFINITE)
        check_error(status);
    else
        (void)accepted(status);
}

const char *lay(const char *path, part content) {
    (void)remove(path);
    if (content.size == 0) return path;
    FILE *file = fopen(path, "wbe");
    REQUIRE(file && fwrite(content.data, content.size, 1, file) == 1 && fclose(file) == 0);
    return path;
}

/* ---- Inputs name other files. The linker's --wrap hides all that lie outside the folder. ---- */

static const char *confined(const char *path) {
    bool starts_here = path[0] != '/' || strncmp(path, here, strlen(here)) == 0;
    return starts_here && !strstr(path, "..") ? path : "outside";
}

// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker chooses these names
__typeof__(path_kind_of) __real_path_kind_of, __wrap_path_kind_of;
__typeof__(file_open) __real_file_open, __wrap_file_open;
__typeof__(file_peek) __real_file_peek, __wrap_file_peek;
__typeof__(folder_list) __real_folder_list, __wrap_folder_list;

path_kind __wrap_path_kind_of(const char *path) {
    return __real_path_kind_of(confined(path));
}

keel_status __wrap_file_open(const char *path, FILE **file, keel_error *error) {
    return __real_file_open(confined(path), file, error);
}

size_t __wrap_file_peek(const char *path, void *head, size_t most) {
    return __real_file_peek(confined(path), head, most);
}

keel_status __wrap_folder_list(arena *a, const char *folder, name_list *names, keel_error *error) {
    return __real_folder_list(a, confined(folder), names, error);
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

/* ---- libFuzzer's calls ---- */

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void on_hang(int number) {
    (void)number;
    abort();
}

/* A limit on CPU time ends the run, by the signal that libFuzzer takes for a request to stop. */
static void on_time_spent(int number) {
    (void)number;
    (void)raise(SIGUSR1);
}

/* A file names the target, so that no other folder than a prepared one is ever written to. */
int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {
        {"tables", fuzz_tables},
        {"lists", fuzz_lists},
        {"idx", fuzz_idx},
        {"annotations", fuzz_annotations},
        {"images", fuzz_images},
        {"recipes", fuzz_recipes},
        {"safetensors", fuzz_safetensors},
        {"checkpoints", fuzz_checkpoints},
        {"paddle", fuzz_paddle},
    };
    (void)count, (void)arguments;
    char name[32] = "";
    (void)file_peek("fuzz-target", name, sizeof name - 1);
    for (size_t i = 0; i < COUNT(targets); i++)
        if (strcmp(name, targets[i].name) == 0) target = targets[i].run;
    REQUIRE(getcwd(here, sizeof here));
    REQUIRE(signal(SIGPROF, on_hang) != SIG_ERR && signal(SIGXCPU, on_time_spent) != SIG_ERR);
    if (target) return 0;
    (void)fputs("this runs in a folder that `make fuzz` has prepared\n", stderr);
    exit(EXIT_FAILURE);
}

static void allow_seconds(int seconds) {
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char gap[] = "\n--\n";
    const uint8_t *end = data + size;
    part parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        const uint8_t *cut = memmem(data, (size_t)(end - data), gap, strlen(gap));
        parts[i] = (part){data, (size_t)((cut ? cut : end) - data)};
        data = cut ? cut + strlen(gap) : end;
    }
    last_error.status = KEEL_OK;
    last_error.message[0] = '\0';
    allow_seconds(HANG_SECONDS);
    target(parts);
    allow_seconds(0);
    return 0;
}
