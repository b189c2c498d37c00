#include "image/file.h"

#include <string.h>

#include "base/file_control.h"
#include "base/files.h"
#include "base/strbuf.h"
#include "base/transient.h"

typedef struct signature {
    const char *pattern; /* '?' matches any byte */
    size_t length;
    image_format format;
    const char *name; /* for a format that is refused */
} signature;

#define PATTERN(text) text, sizeof(text) - 1

/* The first match counts. */
static const signature signatures[] = {
    {PATTERN("\xff\xd8\xff"), IMAGE_JPEG, NULL},
    {PATTERN("\x89PNG"), IMAGE_PNG, NULL},
    {PATTERN("RIFF????WEBP"), IMAGE_WEBP, NULL},
    {PATTERN("BM?????????????\0\0\0"), IMAGE_BMP, NULL},
    {PATTERN("GIF8?a"), IMAGE_UNSUPPORTED, "a GIF"},
    {PATTERN("II*\0"), IMAGE_UNSUPPORTED, "a TIFF or a camera's raw file"},
    {PATTERN("MM\0*"), IMAGE_UNSUPPORTED, "a TIFF or a camera's raw file"},
    {PATTERN("II+\0"), IMAGE_UNSUPPORTED, "a BigTIFF"},
    {PATTERN("MM\0+"), IMAGE_UNSUPPORTED, "a BigTIFF"},
    {PATTERN("????ftypavi"), IMAGE_UNSUPPORTED, "an AVIF image"},
    {PATTERN("????ftyphe"), IMAGE_UNSUPPORTED, "a HEIC image"},
    {PATTERN("????ftypm?f1"), IMAGE_UNSUPPORTED, "a HEIF image (HEIC or AVIF)"},
    {PATTERN("????ftypcrx "), IMAGE_UNSUPPORTED, "a camera's raw file"},
    {PATTERN("????jP  \r\n"), IMAGE_UNSUPPORTED, "a JPEG 2000 image"},
    {PATTERN("\xff\x4f\xff\x51"), IMAGE_UNSUPPORTED, "a JPEG 2000 image"},
    {PATTERN("????JXL \r\n"), IMAGE_UNSUPPORTED, "a JPEG XL image"},
    {PATTERN("\xff\x0a"), IMAGE_UNSUPPORTED, "a JPEG XL image"},
    {PATTERN("8BPS\0"), IMAGE_UNSUPPORTED, "a Photoshop document"},
    {PATTERN("v/1\1"), IMAGE_UNSUPPORTED, "an OpenEXR image"},
    {PATTERN("P5\n"), IMAGE_UNSUPPORTED, "a PGM image"},
    {PATTERN("P6\n"), IMAGE_UNSUPPORTED, "a PPM image"},
    {PATTERN("<svg"), IMAGE_UNSUPPORTED, "an SVG drawing"},
    {PATTERN("????ftyp"), IMAGE_NONE, "an MP4 or QuickTime video"},
    {PATTERN("%PDF"), IMAGE_NONE, "a PDF document"},
    {PATTERN("PK\3\4"), IMAGE_NONE, "a ZIP archive"},
    {PATTERN("\x1f\x8b"), IMAGE_NONE, "a gzip archive"},
    {PATTERN("version https://git-lfs"), IMAGE_NONE, "a Git LFS pointer (try `git lfs pull`)"},
};

static bool matches(const signature *s, const uint8_t *head, size_t bytes) {
    if (bytes < s->length) return false;
    for (size_t i = 0; i < s->length; i++)
        if (s->pattern[i] != '?' && (uint8_t)s->pattern[i] != head[i]) return false;
    return true;
}

static const signature *find_signature(const uint8_t *head, size_t bytes) {
    for (size_t i = 0; i < COUNT(signatures); i++)
        if (matches(&signatures[i], head, bytes)) return &signatures[i];
    return NULL;
}

/* What a failed download leaves under a picture's name. NULL for anything else. */
static const char *markup_name(const uint8_t *head, size_t bytes) {
    char text[IMAGE_HEAD_BYTES + 1] = "";
    memcpy(text, head, bytes < IMAGE_HEAD_BYTES ? bytes : IMAGE_HEAD_BYTES);
    const char *start = text + strspn(text, "\xef\xbb\xbf \t\r\n");
    if (*start != '<') return NULL;
    if (strstr(start, "html") || strstr(start, "HTML")) return "an HTML page";
    return strstr(start, "svg") ? "an SVG drawing" : "XML or HTML";
}

image_format image_format_of(const uint8_t *head, size_t bytes) {
    const signature *found = find_signature(head, bytes);
    return found ? found->format : IMAGE_NONE;
}

keel_status image_file_format(const image_file *file, image_format *format, keel_error *error) {
    *format = image_format_of(file->data, file->bytes);
    if (*format < IMAGE_UNSUPPORTED) return KEEL_OK;
    if (file->bytes == 0) return fail(error, KEEL_EINPUT, "%s: the file is empty", file->path);
    const signature *found = find_signature(file->data, file->bytes);
    const char *name = found ? found->name : markup_name(file->data, file->bytes);
    return fail(error, KEEL_EINPUT, "%s: this is %s; Keel reads JPEG, PNG, WebP and BMP",
                file->path, name ? name : "in no known image format");
}

static keel_status read_all(FILE *stream, image_file *file, keel_error *error) {
    int64_t size;
    TRY(file_measure(stream, file->path, &size, error));

    uint8_t first[IMAGE_HEAD_BYTES];
    image_file head = {file->path, first, (size_t)min_i64(size, sizeof first)};
    image_format format;
    TRY(file_read_at(stream, file->path, 0, first, head.bytes, error));
    TRY(image_file_format(&head, &format, error));
    if (size > IMAGE_MAX_FILE_BYTES)
        return fail(error, KEEL_EINPUT, "%s: the file has %s, and the limit for an image is %s",
                    file->path, show_bytes((uint64_t)size).text,
                    show_bytes(IMAGE_MAX_FILE_BYTES).text);

    uint8_t *data = transient_allocate((size_t)size);
    if (!data) return fail_memory(error);
    file->data = data;
    file->bytes = (size_t)size;
    return file_read_at(stream, file->path, 0, data, file->bytes, error);
}

keel_status image_file_read(const char *path, image_file *file, keel_error *error) {
    *file = (image_file){.path = path};
    FILE *stream;
    TRY(file_open(path, &stream, error));
    keel_status status = read_all(stream, file, error);
    (void)fclose(stream);
    if (status != KEEL_OK) image_file_release(file);
    return status;
}

void image_file_release(image_file *file) {
    transient_release((void *)file->data, file->bytes);
    *file = (image_file){.path = file->path};
}
