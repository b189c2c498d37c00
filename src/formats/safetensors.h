/* The safetensors format: the header's length, a JSON header, then the tensors' bytes.
 *
 * Files written here also carry a checksum of every byte, header included. It sits in the
 * metadata, where other readers ignore it. */
#ifndef KEEL_FORMATS_SAFETENSORS_H
#define KEEL_FORMATS_SAFETENSORS_H

#include <jansson.h>

#include "base/files.h"
#include "keel/graph.h"

enum { SAFETENSORS_MAX_HEADER = 64 << 20 };

/* ---- Reading ---- */

typedef struct stored_tensor {
    const char *name;
    const struct stored_type *type;
    keel_shape shape;
    int64_t begin, end; /* in bytes, from the end of the header */
} stored_tensor;

/* {0} is a closed file. */
typedef struct safetensors {
    const char *path;
    stored_tensor *tensors; /* in name order */
    size_t count;
    bool checksummed; /* the file has a checksum, and it was right */

    arena memory;
    FILE *stream;
    json_t *header;
    int64_t data_start, size;
} safetensors;

/* Checks the whole structure, and the checksum if there is one. Whatever is wrong with the file's
 * contents is KEEL_EINPUT. A failure leaves the file closed. */
keel_status safetensors_open(safetensors *file, const char *path, keel_error *error);
void safetensors_close(safetensors *file);

/* NULL if the file has none of that name. */
const stored_tensor *safetensors_find(const safetensors *file, const char *name);
const char *safetensors_metadata(const safetensors *file, const char *key);
/* From now on the file has only the tensors whose names start with `prefix`, named without it. */
void safetensors_narrow(safetensors *file, const char *prefix);

/* Reads a whole tensor. F16 and BF16 are widened, F64 is rounded, and other types are refused. */
keel_status safetensors_read(safetensors *file, const stored_tensor *tensor, float *values,
                             keel_error *error);

/* Whether `file` has each tensor of `part`, byte for byte. */
keel_status safetensors_holds(safetensors *file, safetensors *part, bool *holds, keel_error *error);

/* ---- Writing ---- */

typedef struct tensor_heading {
    const char *name;
    keel_shape shape;
} tensor_heading;

typedef struct metadata_entry {
    const char *key, *value;
} metadata_entry;

typedef struct safetensors_contents {
    const tensor_heading *tensors; /* all F32 */
    size_t tensor_count;
    const metadata_entry *metadata;
    size_t metadata_count;
    /* Supplies tensor `index`. Tensors are asked for in order, so only one is in memory. */
    keel_status (*fill)(void *context, size_t index, float *values, keel_error *error);
    void *context;
} safetensors_contents;

/* Replaces the file atomically. Equal contents give equal bytes. */
keel_status safetensors_write(const char *path, const safetensors_contents *contents,
                              keel_error *error);

#endif
