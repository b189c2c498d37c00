/* The text that a driver compiles: the files of src/kernels, which the build puts in the library.
 */
#ifndef KEEL_DEVICE_GPU_SOURCE_H
#define KEEL_DEVICE_GPU_SOURCE_H

#include "base/strbuf.h"

typedef struct kernel_file {
    const char *path; /* as it is included: "kernels/pool.h" */
    const char *text;
} kernel_file;

/* Ends with a null path. */
extern const kernel_file kernel_files[];

/* Appends `preamble` and then `text`, with each file that it includes put in place, once. */
void source_assemble(strbuf *source, const char *preamble, const char *text);

#endif
