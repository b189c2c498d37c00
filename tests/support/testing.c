#include "support/testing.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

keel_error last_error;

static arena paths;
static char *scratch_folder;

void test_failed(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_status(keel_status got, keel_status wanted, const char *words, const char *file,
                  int line) {
    const char *message = got == KEEL_OK ? "" : last_error.message;
    if (got != wanted) test_failed(file, line, "status %d, wanted %d: %s", got, wanted, message);
    if (!strstr(message, words)) test_failed(file, line, "\"%s\" lacks \"%s\"", message, words);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void) {
    (void)nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    arena_free(&paths);
}

const char *scratch_path(const char *name) {
    if (!scratch_folder) {
        const char *parent = getenv("TMPDIR");
        scratch_folder = path_join(&paths, parent ? parent : "/tmp", "keel-test-XXXXXX");
        if (!scratch_folder || !mkdtemp(scratch_folder)) FAIL_TEST("cannot make a scratch folder");
        (void)atexit(remove_scratch_folder);
    }
    return path_join(&paths, scratch_folder, name);
}

const char *scratch_file(const char *name, const void *data, size_t bytes) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    if (!file) FAIL_TEST("cannot write %s", path);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *scratch_text(const char *name, const char *text) {
    return scratch_file(name, text, strlen(text));
}

/* KEEL_TEST_FILTER is a pattern, with * and ?, for the tests of a program that are to run. */
__attribute__((constructor)) static void filter_tests(void) {
    cmocka_set_test_filter(getenv("KEEL_TEST_FILTER"));
}
