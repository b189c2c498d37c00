/* WebP, through libwebp. */
#include <string.h>
#include <webp/decode.h>

#include "base/transient.h"
#include "image/bytes.h"
#include "image/codec.h"
#include "image/exif.h"

enum {
    RIFF_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
    FORMAT_LOSSY = 1, /* as WebPBitstreamFeatures has it */
    TABLE_BYTES = 128 << 10,
    BYTES_PER_COLUMN = 128,
    MOST_KEPT_BYTES = 64 << 20, /* the highest that glibc raises its trim threshold */
};

static keel_status explain(VP8StatusCode code, keel_error *error) {
    if (code == VP8_STATUS_OK) return KEEL_OK;
    if (code == VP8_STATUS_OUT_OF_MEMORY) return fail_memory(error);
    return fail_damaged(error, "WebP", "its data cannot be decoded");
}

/* Without whatever follows the end. */
static size_t stated_bytes(const image_file *file) {
    return CHUNK_HEADER_BYTES + (size_t)little_endian(file->data + 4, 4);
}

static int find_orientation(const image_file *file) {
    size_t end = stated_bytes(file);
    for (size_t offset = RIFF_HEADER_BYTES; offset + CHUNK_HEADER_BYTES <= end;) {
        const uint8_t *chunk = file->data + offset;
        size_t bytes = little_endian(chunk + 4, 4);
        offset += CHUNK_HEADER_BYTES + bytes;
        if (offset <= end && memcmp(chunk, "EXIF", 4) == 0)
            return exif_orientation(chunk + CHUNK_HEADER_BYTES, bytes);
        offset += bytes % 2;
    }
    return ORIENTATION_UPRIGHT;
}

static int channels_of(const WebPBitstreamFeatures *features) {
    return IMAGE_CHANNELS + (features->has_alpha != 0);
}

/* libwebp holds a lossless picture whole, at four bytes a pixel and one more for its transforms
 * and codes. A lossy picture's alpha is a plane, which is decoded from a lossless picture. */
static size_t library_bytes_per_pixel(const WebPBitstreamFeatures *features) {
    if (features->format != FORMAT_LOSSY) return 5;
    return features->has_alpha ? 6 : 0;
}

static keel_status probe(const image_file *file, image_facts *facts, keel_error *error) {
    if (stated_bytes(file) > file->bytes) return fail_truncated(error, "WebP");
    WebPBitstreamFeatures features;
    TRY(explain(WebPGetFeatures(file->data, stated_bytes(file), &features), error));
    if (features.has_animation) return fail_unsupported(error, "WebP", "an animation");
    TRY(accept_size(features.width, features.height, &facts->size, error));
    facts->orientation = find_orientation(file);
    if (features.format != FORMAT_LOSSY) facts->pixels = PIXELS_COLOURS;

    /* libwebp cannot be given another allocator. */
    size_t library = TABLE_BYTES + (size_t)features.width * BYTES_PER_COLUMN +
                     image_area(facts->size) * library_bytes_per_pixel(&features);
    facts->kept_bytes = library < MOST_KEPT_BYTES ? library : MOST_KEPT_BYTES;
    facts->decoder_bytes = library;
    if (features.has_alpha || facts->orientation != ORIENTATION_UPRIGHT) /* see decode_aside() */
        facts->decoder_bytes += image_area(facts->size) * (size_t)channels_of(&features);
    return KEEL_OK;
}

static keel_status decode_into(const image_file *file, WebPDecoderConfig *config, uint8_t *pixels,
                               image_size size, keel_error *error) {
    int channels = channels_of(&config->input);
    config->output.colorspace = config->input.has_alpha ? MODE_RGBA : MODE_RGB;
    config->output.is_external_memory = 1;
    config->output.u.RGBA.rgba = pixels;
    config->output.u.RGBA.stride = size.width * channels;
    config->output.u.RGBA.size = image_area(size) * (size_t)channels;
    return explain(WebPDecode(file->data, stated_bytes(file), config), error);
}

/* libwebp gives whole pictures only, so one that must be turned or flattened is made aside. */
static keel_status decode_aside(const image_file *file, WebPDecoderConfig *config, image_size size,
                                const canvas *target, keel_error *error) {
    int channels = channels_of(&config->input);
    size_t row_bytes = (size_t)size.width * (size_t)channels;
    uint8_t *pixels = transient_allocate(row_bytes * (size_t)size.height);
    if (!pixels) return fail_memory(error);
    keel_status status = decode_into(file, config, pixels, size, error);
    for (int y = 0; status == KEEL_OK && y < size.height; y++)
        canvas_put(target, whole_row(y, size.width), pixels + (size_t)y * row_bytes, channels);
    transient_release(pixels, row_bytes * (size_t)size.height);
    return status;
}

static keel_status decode(const image_file *file, int reduction, const canvas *target,
                          keel_error *error) {
    (void)reduction;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return fail(error, KEEL_ESYSTEM, "libwebp is not the release that Keel was built for");
    TRY(explain(WebPGetFeatures(file->data, stated_bytes(file), &config.input), error));

    image_size size = {config.input.width, config.input.height};
    if (config.input.has_alpha || find_orientation(file) != ORIENTATION_UPRIGHT)
        return decode_aside(file, &config, size, target, error);
    return decode_into(file, &config, target->origin, size, error);
}

const image_codec codec_webp = {probe, decode};
