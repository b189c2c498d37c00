/* NVRTC, which compiles CUDA C++ at run time. It comes with the toolkit and not with the driver,
 * so a machine may have several releases of it, or none. Compiling needs no card. */
#ifndef KEEL_DEVICE_GPU_CUDA_COMPILER_H
#define KEEL_DEVICE_GPU_CUDA_COMPILER_H

#include "base/error.h"
#include "base/strbuf.h"

typedef unsigned nvrtc_result;
typedef struct nvrtc_program *nvrtc_program;

enum { NVRTC_OK = 0, NVRTC_NO_MEMORY = 1 };

/* X(result, name, parameters...). A test holds these to nvrtc.h. */
#define NVRTC_FUNCTIONS(X)                                                                         \
    X(const char *, nvrtcGetErrorString, nvrtc_result)                                             \
    X(nvrtc_result, nvrtcVersion, int *, int *)                                                    \
    X(nvrtc_result, nvrtcGetNumSupportedArchs, int *)                                              \
    X(nvrtc_result, nvrtcGetSupportedArchs, int *)                                                 \
    X(nvrtc_result, nvrtcCreateProgram, nvrtc_program *, const char *, const char *, int,          \
      const char *const *, const char *const *)                                                    \
    X(nvrtc_result, nvrtcDestroyProgram, nvrtc_program *)                                          \
    X(nvrtc_result, nvrtcCompileProgram, nvrtc_program, int, const char *const *)                  \
    X(nvrtc_result, nvrtcGetProgramLogSize, nvrtc_program, size_t *)                               \
    X(nvrtc_result, nvrtcGetProgramLog, nvrtc_program, char *)                                     \
    X(nvrtc_result, nvrtcGetCUBINSize, nvrtc_program, size_t *)                                    \
    X(nvrtc_result, nvrtcGetCUBIN, nvrtc_program, char *)                                          \
    X(nvrtc_result, nvrtcGetPTXSize, nvrtc_program, size_t *)                                      \
    X(nvrtc_result, nvrtcGetPTX, nvrtc_program, char *)

enum { MAX_NVRTC_OPTIONS = 8 };

typedef struct cuda_compiler {
#define NVRTC_MEMBER(result, name, ...) result (*(name))(__VA_ARGS__);
    NVRTC_FUNCTIONS(NVRTC_MEMBER)
#undef NVRTC_MEMBER
    int major, minor;
    int architecture; /* 10 * major + minor of a compute capability; 0 if none suits the card */
    bool gives_ptx;   /* which the driver compiles further; else a cubin, ready to run */
    const char *options[MAX_NVRTC_OPTIONS];
    int option_count;
} cuda_compiler;

/* Finds the best NVRTC for a card of `architecture` under a driver of CUDA `release`: the newest
 * that knows the card, else one that can give it PTX. Fails if none is installed. */
keel_status cuda_compiler_find(cuda_compiler *compiler, int release, int architecture,
                               keel_error *error);

/* Appends the release, the target and the options: what decides a binary besides its source. */
void cuda_compiler_describe(const cuda_compiler *compiler, strbuf *text);

/* Appends to `binary`. A failure's message holds the start of the log. */
keel_status cuda_compile(const cuda_compiler *compiler, const char *source, strbuf *binary,
                         keel_error *error);

#endif
