#include "image/decode.h"

#include <errno.h>
#include <inttypes.h>

#include "image/codec.h"
#include "image/exif.h"

static const image_codec *const codecs[] = {
    [IMAGE_JPEG] = &codec_jpeg,
    [IMAGE_PNG] = &codec_png,
    [IMAGE_WEBP] = &codec_webp,
    [IMAGE_BMP] = &codec_bmp,
};

static keel_status with_path(keel_status status, const image_file *file, keel_error *error) {
    if (status != KEEL_OK) error_prepend(error, "%s: ", file->path);
    return status;
}

keel_status accept_size(int64_t width, int64_t height, image_size *size, keel_error *error) {
    if (width < 1 || height < 1)
        return fail(error, KEEL_EINPUT, "its header gives a size of %" PRId64 "x%" PRId64, width,
                    height);
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE || width * height > IMAGE_MAX_PIXELS)
        return fail(error, KEEL_EINPUT,
                    "it has %" PRId64 "x%" PRId64
                    " pixels, and the limits are %d megapixels and %d pixels a side",
                    width, height, IMAGE_MAX_PIXELS / 1000000, IMAGE_MAX_SIDE);
    *size = (image_size){(int)width, (int)height};
    return KEEL_OK;
}

keel_status image_probe(const image_file *file, image_facts *facts, keel_error *error) {
    *facts = (image_facts){.orientation = ORIENTATION_UPRIGHT, .max_reduction = 1};
    TRY(image_file_format(file, &facts->format, error));
    TRY(with_path(codecs[facts->format]->probe(file, facts, error), file, error));
    facts->size = size_turned(facts->size, facts->orientation);
    return KEEL_OK;
}

/* Facts may date from an earlier reading of the file, and buffers are sized by them. */
static keel_status confirm(const image_file *file, const image_facts *facts, keel_error *error) {
    image_facts now;
    TRY(image_probe(file, &now, error));
    bool same = now.format == facts->format && now.pixels == facts->pixels &&
                now.size.width == facts->size.width && now.size.height == facts->size.height &&
                now.orientation == facts->orientation && now.decoder_bytes == facts->decoder_bytes;
    if (same) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s: the file has changed since it was checked", file->path);
}

/* libpng and libwebp report a lack of memory as damage, which --skip-bad would pass over. */
static keel_status run_codec(const image_file *file, const image_facts *facts, int reduction,
                             const canvas *target, keel_error *error) {
    errno = 0;
    keel_status status = codecs[facts->format]->decode(file, reduction, target, error);
    return status == KEEL_EINPUT && errno == ENOMEM ? fail_memory(error) : status;
}

image_size image_reduced_size(const image_facts *facts, int reduction) {
    return (image_size){(int)ceil_div(facts->size.width, reduction),
                        (int)ceil_div(facts->size.height, reduction)};
}

/* The file's last reduced column and row reach past the picture. */
image_region image_reduced_region(const image_facts *facts, int reduction, image_region region) {
    image_size reduced = image_reduced_size(facts, reduction);
    image_size excess = {reduced.width * reduction - facts->size.width,
                         reduced.height * reduction - facts->size.height};
    image_size lead = leading_margins(excess, facts->orientation);
    return (image_region){(region.x + lead.width) / reduction, (region.y + lead.height) / reduction,
                          region.width / reduction, region.height / reduction};
}

static keel_status decode(const image_file *file, const image_facts *facts, int reduction,
                          image_palette *palette, image *picture, keel_error *error) {
    *picture = (image){0};
    TRY(confirm(file, facts, error));
    keel_status status = image_create(image_reduced_size(facts, reduction), picture, error);
    if (status == KEEL_OK) {
        canvas target = canvas_over(picture, facts->orientation);
        target.verbatim = palette != NULL;
        target.palette = palette;
        status = run_codec(file, facts, reduction, &target, error);
    }
    if (status != KEEL_OK) image_destroy(picture);
    return with_path(status, file, error);
}

keel_status image_decode(const image_file *file, const image_facts *facts, int reduction,
                         image *picture, keel_error *error) {
    return decode(file, facts, reduction, NULL, picture, error);
}

keel_status image_decode_verbatim(const image_file *file, const image_facts *facts, image *picture,
                                  image_palette *palette, keel_error *error) {
    palette->count = 0;
    return decode(file, facts, 1, palette, picture, error);
}

keel_status image_load(const char *path, image *picture, keel_error *error) {
    image_file file;
    image_facts facts;
    keel_status status = image_file_read(path, &file, error);
    if (status == KEEL_OK) status = image_probe(&file, &facts, error);
    if (status == KEEL_OK) status = image_decode(&file, &facts, 1, picture, error);
    image_file_release(&file);
    return status;
}
