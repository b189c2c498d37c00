#include "image/png_save.h"

#include <errno.h>
#include <png.h>
#include <string.h>

#include "base/files.h"
#include "base/transient.h"
#include "image/drawing.h"

static png_image header_for(image_size size, png_uint_32 format) {
    return (png_image){.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)size.width,
                       .height = (png_uint_32)size.height,
                       .format = format};
}

size_t png_save_bytes(image_size size) {
    png_image png = header_for(size, PNG_FORMAT_RGB);
    return PNG_IMAGE_PNG_SIZE_MAX(png);
}

size_t png_save_mask_bytes(image_size size) {
    return image_bytes(size) + png_save_bytes(size);
}

static keel_status save(png_image png, const void *pixels, const void *palette, const char *path,
                        keel_error *error) {
    png.colormap_entries = palette ? PALETTE_ENTRIES : 0;
    size_t room = PNG_IMAGE_PNG_SIZE_MAX(png), bytes = room;
    void *data = transient_allocate(room);
    if (!data) return fail_memory(error);
    keel_status status;
    errno = 0;
    if (png_image_write_to_memory(&png, data, &bytes, 0, pixels, 0, palette))
        status = file_replace(path, data, bytes, error);
    else if (errno == ENOMEM)
        status = fail_memory(error);
    else
        status = fail(error, KEEL_ESYSTEM, "cannot write %s: %s", path, png.message);
    transient_release(data, room);
    return status;
}

keel_status png_save(const image *picture, const char *path, keel_error *error) {
    return save(header_for(picture->size, PNG_FORMAT_RGB), picture->pixels, NULL, path, error);
}

size_t png_encode(const image *picture, uint8_t *file) {
    png_image png = header_for(picture->size, PNG_FORMAT_RGB);
    png.flags = PNG_IMAGE_FLAG_FAST;
    size_t bytes = png_save_bytes(picture->size);
    return png_image_write_to_memory(&png, file, &bytes, 0, picture->pixels, 0, NULL) ? bytes : 0;
}

static png_uint_32 format_for(const mask_value *values, size_t count) {
    mask_value most = 0;
    for (size_t i = 0; i < count; i++) most = values[i] > most ? values[i] : most;
    if (most >= MASK_COLOUR) return PNG_FORMAT_RGB;
    return most < PALETTE_ENTRIES ? PNG_FORMAT_RGB_COLORMAP : PNG_FORMAT_LINEAR_Y;
}

static void pack_value(mask_value value, png_uint_32 format, uint8_t *pixel) {
    if (format == PNG_FORMAT_RGB)
        memcpy(pixel, colour_of_value(value).levels, IMAGE_CHANNELS);
    else if (format == PNG_FORMAT_LINEAR_Y)
        memcpy(pixel, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    else
        *pixel = (uint8_t)value;
}

keel_status png_save_mask(image_size size, const mask_value *values, const char *path,
                          keel_error *error) {
    png_uint_32 format = format_for(values, image_area(size));
    size_t pixel_bytes = PNG_IMAGE_PIXEL_SIZE(format), bytes = image_area(size) * pixel_bytes;
    uint8_t *pixels = transient_allocate(bytes);
    if (!pixels) return fail_memory(error);
    for (size_t i = 0; i < image_area(size); i++)
        pack_value(values[i], format, pixels + i * pixel_bytes);

    rgb palette[PALETTE_ENTRIES];
    for (int32_t i = 0; i < PALETTE_ENTRIES; i++) palette[i] = class_colour(i);
    png_image png = header_for(size, format);
    /* No row filters: flat regions do without, and the Python package reads the rows as they are.
     */
    png.flags = PNG_IMAGE_FLAG_FAST;
    keel_status status =
        save(png, pixels, format == PNG_FORMAT_RGB_COLORMAP ? palette : NULL, path, error);
    transient_release(pixels, bytes);
    return status;
}
