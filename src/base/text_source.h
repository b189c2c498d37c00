/* The bytes of a file or a pipe, unpacked if they are gzip. A look at the first ones lets a caller
 * choose a reader by content without opening the file twice. */
#ifndef KEEL_BASE_TEXT_SOURCE_H
#define KEEL_BASE_TEXT_SOURCE_H

#include "base/error.h"

typedef struct byte_source byte_source;

enum { SOURCE_HEAD_BYTES = 4096 };

keel_status source_open(const char *path, byte_source **source, keel_error *error);
void source_close(byte_source *source);
const char *source_path(const byte_source *source);
/* The first SOURCE_HEAD_BYTES bytes, or all if there are fewer. Reading still starts at them. */
const uint8_t *source_head(const byte_source *source, size_t *count);
/* A source of its own that holds just those bytes, to try a reader on. */
keel_status source_of_head(const byte_source *source, byte_source **head, keel_error *error);
/* `got` is less than `bytes` only at the end. */
keel_status source_read(byte_source *source, void *data, size_t bytes, size_t *got,
                        keel_error *error);

#endif
