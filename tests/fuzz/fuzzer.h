/* libFuzzer targets for the parsers; tests/e2e/fuzzing.py runs them. Each writes its input into
 * the current folder, beside a few fixed files, and reads it back as a user's command would. */
#ifndef KEEL_TESTS_FUZZ_FUZZER_H
#define KEEL_TESTS_FUZZ_FUZZER_H

#include "base/error.h"
#include "base/report.h"

typedef struct part {
    const uint8_t *data;
    size_t size;
} part;

/* An input is cut at each "\n--\n", so that it can hold several files. Missing parts are empty. */
enum { PARTS = 4 };
typedef void fuzz_target(const part parts[PARTS]);

fuzz_target fuzz_tables, fuzz_lists, fuzz_idx, fuzz_annotations, fuzz_images, fuzz_recipes,
    fuzz_safetensors, fuzz_checkpoints, fuzz_paddle;

extern keel_error last_error;
/* Its listener requires UTF-8. */
extern reporter checked_reporter;

/* Ends the process, which makes the input a finding. */
_Noreturn void finding(const char *what, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : finding(#condition, __FILE__, __LINE__))

/* Whether a reader took its input. Otherwise it must have blamed that input, in `last_error`: a
 * few kilobytes are never a reason to run out of memory. */
bool accepted(keel_status status);

/* Writes a file, or removes it if the part is empty. Returns the path. */
const char *lay(const char *path, part content);

/* Runs a command line on one CPU thread. A network may also be too large, or not finite. */
void perform(const char *const *words, size_t count);
#define PERFORM(...)                                                                               \
    do {                                                                                           \
        const char *words[] = {__VA_ARGS__, "--device", "cpu", "--threads", "1"};                  \
        perform(words, COUNT(words));                                                              \
    } while (0)

#endif
