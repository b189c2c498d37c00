/* Telling Paddle's files apart, and from what users take for them, by their first bytes. */
#ifndef KEEL_FORMATS_PADDLE_SNIFF_H
#define KEEL_FORMATS_PADDLE_SNIFF_H

#include "base/error.h"

typedef enum paddle_content {
    CONTENT_OTHER, /* also a folder, and a file that is missing */
    CONTENT_PROGRAM,
    CONTENT_TENSORS,
    CONTENT_JSON, /* as is a program of Paddle 3 */
    CONTENT_PICKLE,
    CONTENT_ARCHIVE,
    CONTENT_LFS_POINTER,
    CONTENT_WEB_PAGE,
} paddle_content;

paddle_content paddle_sniff(const char *path);

/* Fails, with advice, if the file is plainly something other than `wanted`. */
keel_status paddle_expect(const char *path, paddle_content wanted, keel_error *error);

#endif
