#include "device/gpu/cuda_compiler.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/machine.h"
#include "device/gpu/cuda_api.h"

enum { MAX_ARCHITECTURES = 256, LOG_SHOWN = 2000 };

static const char *const exact_arithmetic[] = {"--fmad=false", "--ftz=false", "--prec-div=true",
                                               "--prec-sqrt=true"};

static keel_status check(const cuda_compiler *c, const char *call, nvrtc_result result,
                         keel_error *error) {
    if (result == NVRTC_OK) return KEEL_OK;
    keel_status status = result == NVRTC_NO_MEMORY ? KEEL_EMEMORY : KEEL_EDEVICE;
    return fail(error, status, "%s: %s", call, c->nvrtcGetErrorString(result));
}
#define NVRTC_CALL(c, error, name, ...) check(c, #name, (c)->name(__VA_ARGS__), error)

/* ---- Finding ---- */

/* Looks in a toolkit's folder, or if that is "", where the system's loader does. */
static bool open_in(const char *toolkit, const char *file, library **l) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s%s", toolkit, *toolkit ? "/lib64/" : "", file);
    return length > 0 && length < PATH_MAX && library_open(path, l, NULL) == KEEL_OK;
}

static keel_status load_functions(cuda_compiler *c, library *nvrtc, keel_error *error) {
#define FIND(result, name, ...) TRY(library_find(nvrtc, #name, &c->name, error));
    NVRTC_FUNCTIONS(FIND)
#undef FIND
    return NVRTC_CALL(c, error, nvrtcVersion, &c->major, &c->minor);
}

/* Leaves c->major at 0 if that release is not installed. */
static keel_status load_release(cuda_compiler *c, int major, keel_error *error) {
    short_text versioned, file;
    (void)snprintf(versioned.text, sizeof versioned.text, "/usr/local/cuda-%d", major);
    (void)snprintf(file.text, sizeof file.text, "libnvrtc.so.%d", major);
    const char *toolkits[] = {"", machine_variable("CUDA_HOME"), "/usr/local/cuda", versioned.text};
    for (size_t i = 0; i < COUNT(toolkits); i++) {
        library *l;
        if (!toolkits[i] || !open_in(toolkits[i], file.text, &l)) continue;
        TRY(load_functions(c, l, error));
        /* NVRTC asks the loader for its other half by name, and would not look beside itself. If
         * that is missing here too, the log of the first compilation says so. */
        (void)snprintf(file.text, sizeof file.text, "libnvrtc-builtins.so.%d.%d", major, c->minor);
        (void)open_in(toolkits[i], file.text, &l);
        break;
    }
    return KEEL_OK;
}

/* PTX for one architecture runs on all later ones. */
static keel_status choose_target(cuda_compiler *c, int card, keel_error *error) {
    int known[MAX_ARCHITECTURES], count;
    TRY(NVRTC_CALL(c, error, nvrtcGetNumSupportedArchs, &count));
    if (count > MAX_ARCHITECTURES)
        return fail(error, KEEL_EDEVICE, "NVRTC lists %d architectures", count);
    TRY(NVRTC_CALL(c, error, nvrtcGetSupportedArchs, known));
    for (int i = 0; i < count; i++)
        if (known[i] <= card && known[i] > c->architecture) c->architecture = known[i];
    c->gives_ptx = c->architecture != card;
    return KEEL_OK;
}

static void choose_options(cuda_compiler *c) {
    int release = 1000 * c->major + 10 * c->minor;
    for (size_t i = 0; i < COUNT(exact_arithmetic); i++)
        c->options[c->option_count++] = exact_arithmetic[i];
    /* Leaves out textures and the like, which take longer to parse than most kernels to compile. */
    if (release >= 12040) c->options[c->option_count++] = "--minimal";
    /* Keel has a cache of its own. */
    if (release >= 12090) c->options[c->option_count++] = "--no-cache";
}

keel_status cuda_compiler_find(cuda_compiler *compiler, int release, int architecture,
                               keel_error *error) {
    *compiler = (cuda_compiler){0};
    /* A driver runs what was compiled by its own major release or an older one. The newest NVRTC
     * may have dropped an old card that the one before still knows. */
    for (int major = release / 1000; major >= OLDEST_CUDA / 1000; major--) {
        cuda_compiler found = {0};
        TRY(load_release(&found, major, error));
        if (found.major == 0) continue;
        TRY(choose_target(&found, architecture, error));
        choose_options(&found);
        if (compiler->major == 0 || found.architecture > compiler->architecture) *compiler = found;
        if (!compiler->gives_ptx) break;
    }
    if (compiler->major != 0) return KEEL_OK;
    return fail(error, KEEL_EDEVICE,
                "NVRTC (libnvrtc.so.%d) was not found; install it from the CUDA %d toolkit, or "
                "name the toolkit's folder in CUDA_HOME",
                release / 1000, release / 1000);
}

/* ---- Compiling ---- */

static short_text target_option(const cuda_compiler *c) {
    short_text option;
    (void)snprintf(option.text, sizeof option.text, "-arch=%s_%d", c->gives_ptx ? "compute" : "sm",
                   c->architecture);
    return option;
}

void cuda_compiler_describe(const cuda_compiler *compiler, strbuf *text) {
    strbuf_format(text, "NVRTC %d.%d %s", compiler->major, compiler->minor,
                  target_option(compiler).text);
    for (int i = 0; i < compiler->option_count; i++)
        strbuf_format(text, " %s", compiler->options[i]);
}

/* NVRTC gives each of its outputs through a pair of functions. */
static keel_status fetch(const cuda_compiler *c, nvrtc_program program,
                         nvrtc_result (*get_size)(nvrtc_program, size_t *),
                         nvrtc_result (*get)(nvrtc_program, char *), strbuf *to,
                         keel_error *error) {
    size_t size;
    TRY(check(c, "sizing NVRTC's output", get_size(program, &size), error));
    char *bytes = malloc(size + 1);
    if (!bytes) return fail_memory(error);
    keel_status status = check(c, "reading NVRTC's output", get(program, bytes), error);
    if (status == KEEL_OK) strbuf_append(to, bytes, size);
    free(bytes);
    return to->failed ? fail_memory(error) : status;
}

static keel_status run_compiler(const cuda_compiler *c, nvrtc_program program, keel_error *error) {
    short_text target = target_option(c);
    const char *options[1 + MAX_NVRTC_OPTIONS] = {target.text};
    memcpy(options + 1, c->options, sizeof c->options);
    keel_status status =
        NVRTC_CALL(c, error, nvrtcCompileProgram, program, 1 + c->option_count, options);
    if (status == KEEL_OK) return KEEL_OK;
    strbuf log = {0};
    if (fetch(c, program, c->nvrtcGetProgramLogSize, c->nvrtcGetProgramLog, &log, NULL) == KEEL_OK)
        error_append(error, "\n%.*s", LOG_SHOWN, strbuf_text(&log));
    strbuf_free(&log);
    return status;
}

keel_status cuda_compile(const cuda_compiler *compiler, const char *source, strbuf *binary,
                         keel_error *error) {
    const cuda_compiler *c = compiler;
    nvrtc_program program;
    TRY(NVRTC_CALL(c, error, nvrtcCreateProgram, &program, source, "keel.cu", 0, NULL, NULL));
    keel_status status = run_compiler(c, program, error);
    if (status == KEEL_OK && c->gives_ptx)
        status = fetch(c, program, c->nvrtcGetPTXSize, c->nvrtcGetPTX, binary, error);
    else if (status == KEEL_OK)
        status = fetch(c, program, c->nvrtcGetCUBINSize, c->nvrtcGetCUBIN, binary, error);
    (void)c->nvrtcDestroyProgram(&program);
    return status;
}
