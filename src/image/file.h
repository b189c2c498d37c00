/* The bytes of an image file, and what kind of file they are. */
#ifndef KEEL_IMAGE_FILE_H
#define KEEL_IMAGE_FILE_H

#include "base/error.h"

enum { IMAGE_HEAD_BYTES = 64, IMAGE_MAX_FILE_BYTES = 1 << 30 };

typedef enum image_format {
    IMAGE_JPEG,
    IMAGE_PNG,
    IMAGE_WEBP,
    IMAGE_BMP,
    IMAGE_UNSUPPORTED, /* a picture of another kind, such as GIF or HEIC */
    IMAGE_NONE,        /* not known to be a picture */
} image_format;

typedef struct image_file {
    const char *path; /* borrowed; every message about the file starts with it */
    const uint8_t *data;
    size_t bytes;
} image_file;

/* Tells a file by its first IMAGE_HEAD_BYTES bytes, or by all if it has fewer. */
image_format image_format_of(const uint8_t *head, size_t bytes);
/* The same, and KEEL_EINPUT with the name of the format unless it is one that Keel reads. */
keel_status image_file_format(const image_file *file, image_format *format, keel_error *error);

/* Reads a whole file. One in another format is refused on its first bytes. */
keel_status image_file_read(const char *path, image_file *file, keel_error *error);
/* For what image_file_read() gave, even if it failed. */
void image_file_release(image_file *file);

#endif
