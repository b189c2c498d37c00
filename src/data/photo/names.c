#include "data/photo/names.h"

#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "image/file.h"

bool ends_like_picture(const char *text, size_t length) {
    static const char *const suffixes[] = {".jpg",  ".jpeg", ".jpe", ".jfif", ".png",  ".webp",
                                           ".bmp",  ".gif",  ".tif", ".tiff", ".heic", ".heif",
                                           ".avif", ".jxl",  ".jp2", ".ppm",  ".pgm"};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (length > size && strncasecmp(text + length - size, suffixes[i], size) == 0) return true;
    }
    return false;
}

bool is_named_like_picture(const char *path) {
    return ends_like_picture(path, strlen(path));
}

bool holds_picture(const char *path) {
    uint8_t head[IMAGE_HEAD_BYTES];
    return image_format_of(head, file_peek(path, head, sizeof head)) != IMAGE_NONE;
}

bool seems_picture(const char *path) {
    return is_named_like_picture(path) || holds_picture(path);
}

bool is_litter(const char *name) {
    static const char *const names[] = {"__MACOSX",   "__pycache__",  "@eaDir",
                                        "lost+found", "$RECYCLE.BIN", "System Volume Information"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}
