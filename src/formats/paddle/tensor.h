/* Paddle's tensor records. A variable's file holds one, and a combined file holds many, end to end.
 * They carry no name and no checksum. */
#ifndef KEEL_FORMATS_PADDLE_TENSOR_H
#define KEEL_FORMATS_PADDLE_TENSOR_H

#include "base/files.h"
#include "formats/paddle/program.h"

enum { PADDLE_MAX_LOD_LEVELS = 8 };

/* One level of a ragged tensor: sequence i is the rows from offsets[i] up to offsets[i + 1]. */
typedef struct paddle_lod {
    const uint64_t *offsets;
    size_t count;
} paddle_lod;

typedef struct paddle_tensor {
    const char *name; /* not in the record: it comes from the file's name, or from the program */
    paddle_type element;
    keel_shape shape;
    const void *data; /* row-major */
    paddle_lod lod[PADDLE_MAX_LOD_LEVELS];
    int lod_level;
} paddle_tensor;

size_t paddle_tensor_count(const paddle_tensor *t);
/* These two convert elements, whatever their type. */
float paddle_tensor_at(const paddle_tensor *t, size_t i);
void paddle_tensor_floats(const paddle_tensor *t, float *values);

/* Reads the record at the stream's position into `a`. The name is kept, and may be NULL. `left` is
 * how many bytes the file has from there, and is lowered; no more than that is ever allocated.
 * `path` is for messages. */
keel_status paddle_tensor_read(arena *a, FILE *stream, const char *path, int64_t *left,
                               paddle_tensor *t, keel_error *error);
keel_status paddle_tensor_write(atomic_file *file, const paddle_tensor *t, keel_error *error);

#endif
