/* Built without sanitizers, whose start-up calls malloc() before instrumented code can run. */
#include "failure/saboteur.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>
#include <webp/decode.h>
#include <xxhash.h>

#define INTERPOSED __attribute__((visibility("default")))

/* Before glibc 2.34, dlsym() calls calloc(), and can do without. */
static _Thread_local volatile bool is_finding;

static void *find_next(const char *name) {
    is_finding = true;
    void *function = dlsym(RTLD_NEXT, name);
    is_finding = false;
    return function;
}

/* Declares `real`, the function that this one hides: the C library's, or a sanitizer's. */
#define FIND_REAL(name)                                                                            \
    static void *_Atomic found;                                                                    \
    if (!found) found = find_next(#name);                                                          \
    __typeof__(name) *real = __extension__(__typeof__(name) *) found

enum { MOST_FRAMES = 48 };

/* How much of a stack tells calls apart. Under ASan a run is slow, and arenas call more often. */
#if defined(IN_SANITIZED_BUILD)
enum { TELLING_FRAMES = 7 };
#else
enum { TELLING_FRAMES = MOST_FRAMES };
#endif

typedef struct call_stack {
    void *frames[MOST_FRAMES];
    int count;
} call_stack;

static sabotage plan;
static atomic_bool is_active;
static _Thread_local bool is_exempt;
static atomic_long calls, live;
static call_stack failed_call;

static _Atomic uint64_t stacks_seen[2 * MOST_CALLS]; /* a set of hashes */
static bool has_new_stack[MOST_CALLS];

/* ---- Choosing the call ---- */

static call_stack stack_now(int depth) {
    call_stack s;
    s.count = backtrace(s.frames, depth);
    return s;
}

static bool is_new_stack(call_stack s) {
    uint64_t hash = XXH3_64bits(s.frames, (size_t)s.count * sizeof *s.frames);
    for (uint64_t at = hash;; at++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&stacks_seen[at % COUNT(stacks_seen)], &held, hash))
            return true;
        if (held == hash) return false;
    }
}

static bool fails(call_kind kind) {
    if (!is_active || is_exempt || kind != plan.kind) return false;
    long call = ++calls;
    if (plan.call == 0) {
        if (call < MOST_CALLS) has_new_stack[call] = is_new_stack(stack_now(TELLING_FRAMES));
        return false;
    }
    if (call == plan.call) failed_call = stack_now(MOST_FRAMES);
    if (plan.is_lasting ? call < plan.call : call != plan.call) return false;
    errno = kind == ALLOCATION ? ENOMEM : ENOSPC;
    return true;
}

void sabotage_begin(sabotage wanted) {
    failed_call = stack_now(MOST_FRAMES); /* the first use loads a library */
    if (wanted.call == 0) memset((void *)stacks_seen, 0, sizeof stacks_seen);
    plan = wanted;
    calls = 0;
    is_active = true;
}

long sabotage_end(void) {
    is_active = false;
    return calls;
}

bool call_has_new_stack(long call) {
    return has_new_stack[call];
}

void print_failed_call(void) {
    backtrace_symbols_fd(failed_call.frames, failed_call.count, STDERR_FILENO);
}

long live_allocations(void) {
    return live;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved

/* ---- Allocations that a library cannot lose ---- */

static _Thread_local bool (*is_spared)(size_t bytes);

/* Jansson's parser overlooks a failure to grow its buffer for a token, which doubles from 16 bytes.
 * It drops a character, and may abort or overrun: github.com/akheron/jansson/issues/362. */
static bool may_be_token(size_t bytes) {
    return bytes > 16 && (bytes & (bytes - 1)) == 0;
}

INTERPOSED json_t *json_loadb(const char *text, size_t length, size_t flags, json_error_t *error) {
    FIND_REAL(json_loadb);
    is_spared = may_be_token;
    json_t *value = real(text, length, flags, error);
    is_spared = NULL;
    return value;
}

/* Debian 12's libwebp follows an unset pointer when it gets no Huffman tables for a lossless
 * picture: github.com/webmproject/libwebp/pull/12. The smallest has 128 codes of 4 bytes. */
static bool may_be_huffman_tables(size_t bytes) {
    return bytes >= 512;
}

INTERPOSED VP8StatusCode WebPDecode(const uint8_t *data, size_t bytes, WebPDecoderConfig *config) {
    FIND_REAL(WebPDecode);
    enum { LOSSLESS = 2 };
    is_spared = config->input.format == LOSSLESS ? may_be_huffman_tables : NULL;
    VP8StatusCode code = real(data, bytes, config);
    is_spared = NULL;
    return code;
}

/* ASan calls this as a thread starts, and aborts if it fails. */
INTERPOSED int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    FIND_REAL(pthread_getattr_np);
    is_exempt = true;
    int failure = real(thread, attributes);
    is_exempt = false;
    return failure;
}

/* ---- Allocations ---- */

static __typeof__(free) *real_free(void) {
    FIND_REAL(free);
    return real;
}

static void *counted(void *block) {
    (void)real_free(); /* found before the first block, since dlsym() may be the one to free it */
    if (block) live++;
    return block;
}

INTERPOSED void *malloc(size_t bytes) {
    FIND_REAL(malloc);
    bool may_fail = !is_spared || !is_spared(bytes);
    return may_fail && fails(ALLOCATION) ? NULL : counted(real(bytes));
}

INTERPOSED void *calloc(size_t count, size_t size) {
    if (is_finding) return NULL;
    FIND_REAL(calloc);
    return fails(ALLOCATION) ? NULL : counted(real(count, size));
}

INTERPOSED void *realloc(void *block, size_t bytes) {
    FIND_REAL(realloc);
    if (fails(ALLOCATION)) return NULL;
    return block ? real(block, bytes) : counted(real(NULL, bytes));
}

INTERPOSED int posix_memalign(void **block, size_t alignment, size_t bytes) {
    FIND_REAL(posix_memalign);
    int failure = fails(ALLOCATION) ? ENOMEM : real(block, alignment, bytes);
    if (failure == 0) live++;
    return failure;
}

/* A sanitizer's would not call malloc(). */
INTERPOSED char *strdup(const char *text) {
    size_t bytes = strlen(text) + 1;
    char *copy = malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

INTERPOSED void free(void *block) {
    if (!block) return;
    live--;
    real_free()(block);
}

INTERPOSED void *mmap(void *place, size_t bytes, int access, int flags, int file, off_t offset) {
    FIND_REAL(mmap);
    void *block = fails(ALLOCATION) ? MAP_FAILED : real(place, bytes, access, flags, file, offset);
    if (block != MAP_FAILED) live++;
    return block;
}

INTERPOSED int munmap(void *block, size_t bytes) {
    FIND_REAL(munmap);
    live--;
    return real(block, bytes);
}

INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*start)(void *), void *argument) {
    FIND_REAL(pthread_create);
    return fails(ALLOCATION) ? EAGAIN : real(thread, attributes, start, argument);
}

/* ---- Writes ---- */

/* Of each open file, what no failure can take back. */
static off_t lasting_bytes[FD_SETSIZE];

static off_t size_of(int file) {
    struct stat facts;
    if (file >= FD_SETSIZE || fstat(file, &facts) != 0) abort();
    return S_ISREG(facts.st_mode) ? facts.st_size : 0;
}

static void note_as_lasting(int file) {
    off_t size = size_of(file);
    lasting_bytes[file] = size;
}

static bool stream_fails(FILE *stream) {
    return __fwritable(stream) && fails(WRITE);
}

/* A stream's own write() cannot be interposed. So the stream is flushed into /dev/full, which loses
 * its bytes and sets its error flag as a full disk does. */
static void flush_to_full_disk(FILE *stream, const void *data, size_t bytes) {
    int file = fileno(stream), kept = dup(file), full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    if (kept < 0 || full < 0 || dup2(full, file) < 0) abort();
    (void)fwrite_unlocked(data, 1, bytes, stream);
    (void)fflush_unlocked(stream);
    if (dup2(kept, file) < 0 || close(kept) != 0 || close(full) != 0) abort();
    errno = ENOSPC;
}

INTERPOSED FILE *fopen(const char *path, const char *mode) {
    FIND_REAL(fopen);
    if (!strpbrk(mode, "wa+")) return real(path, mode);
    FILE *stream = fails(WRITE) ? NULL : real(path, mode);
    if (stream) note_as_lasting(fileno(stream));
    return stream;
}

INTERPOSED size_t fwrite(const void *data, size_t size, size_t count, FILE *stream) {
    FIND_REAL(fwrite);
    if (size * count == 0 || !stream_fails(stream)) return real(data, size, count, stream);
    flush_to_full_disk(stream, data, size * count);
    return 0;
}

INTERPOSED int fflush(FILE *stream) {
    FIND_REAL(fflush);
    if (!stream || __fpending(stream) == 0 || !stream_fails(stream)) return real(stream);
    flush_to_full_disk(stream, "", 0);
    return EOF;
}

INTERPOSED int fseeko(FILE *stream, off_t offset, int from) {
    FIND_REAL(fseeko);
    if (__fpending(stream) == 0 || !stream_fails(stream)) return real(stream, offset, from);
    flush_to_full_disk(stream, "", 0);
    return -1;
}

/* A network's file system may tell only now that what it took did not fit. */
static void lose_the_end(int file) {
    off_t size = size_of(file);
    if (size > lasting_bytes[file] && ftruncate64(file, size - 1) != 0) abort();
    errno = ENOSPC;
}

INTERPOSED int fclose(FILE *stream) {
    FIND_REAL(fclose);
    if (!stream_fails(stream)) return real(stream);
    __fpurge(stream);
    lose_the_end(fileno(stream));
    (void)real(stream);
    errno = ENOSPC;
    return EOF;
}

/* No test can see a real one's effect, and thousands of them would take minutes. */
INTERPOSED int fsync(int file) {
    if (fails(WRITE)) {
        lose_the_end(file);
        return -1;
    }
    note_as_lasting(file);
    return 0;
}

INTERPOSED int ftruncate(int file, off_t size) {
    FIND_REAL(ftruncate);
    if (fails(WRITE) || real(file, size) != 0) return -1;
    note_as_lasting(file);
    return 0;
}

INTERPOSED int rename(const char *from, const char *to) {
    FIND_REAL(rename);
    return fails(WRITE) ? -1 : real(from, to);
}

INTERPOSED int mkdir(const char *path, mode_t mode) {
    FIND_REAL(mkdir);
    return access(path, F_OK) != 0 && fails(WRITE) ? -1 : real(path, mode);
}

/* A full disk still lets a file go. */
INTERPOSED int unlink(const char *path) {
    FIND_REAL(unlink);
    bool is_chosen = fails(WRITE);
    return is_chosen && !plan.is_lasting ? -1 : real(path);
}

/* Event files have the time of day, and with this equal runs give equal ones. */
INTERPOSED int clock_gettime(clockid_t clock, struct timespec *now) {
    FIND_REAL(clock_gettime);
    if (clock != CLOCK_REALTIME) return real(clock, now);
    *now = (struct timespec){.tv_sec = 1};
    return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* LeakSanitizer knows the dynamic linker's blocks by malloc()'s caller, which is now this file. */
// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the name is the sanitizer's
INTERPOSED const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:ld-linux";
}
// NOLINTEND(clang-diagnostic-reserved-identifier)
