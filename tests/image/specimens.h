/* Files of every format, made by the libraries' own encoders. */
#ifndef KEEL_TESTS_SPECIMENS_H
#define KEEL_TESTS_SPECIMENS_H

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <webp/encode.h>

#include <jpeglib.h>

#include "image/decode.h"
#include "support/dice.h"
#include "support/testing.h"

typedef enum specimen_kind {
    BASELINE_JPEG,
    PROGRESSIVE_JPEG,
    PLAIN_PNG,
    LOSSY_WEBP,
    LOSSLESS_WEBP,
    PLAIN_BMP,
    SPECIMEN_KINDS
} specimen_kind;

static inline void assert_near(double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance)) FAIL_TEST("%g is not near %g", got, wanted);
}

/* Gradients under a little noise. */
static inline image make_scene(image_size size) {
    image scene;
    dice d = {1};
    ASSERT_OK(image_create(size, &scene, &last_error));
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++) {
            uint8_t colour[] = {(uint8_t)x, (uint8_t)y, (uint8_t)(roll_bits(&d) % 16)};
            memcpy(image_at(&scene, x, y), colour, sizeof colour);
        }
    return scene;
}

static inline size_t encode_jpeg(const image *scene, bool progressive, uint8_t **data) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned long bytes = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, data, &bytes);
    jpeg.image_width = (JDIMENSION)scene->size.width;
    jpeg.image_height = (JDIMENSION)scene->size.height;
    jpeg.input_components = IMAGE_CHANNELS;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    if (progressive) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < scene->size.height; y++)
        (void)jpeg_write_scanlines(&jpeg, &(JSAMPROW){image_at(scene, 0, y)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return bytes;
}

static inline size_t encode_png(const image *scene, uint8_t **data) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)scene->size.width,
                     .height = (png_uint_32)scene->size.height,
                     .format = PNG_FORMAT_RGB,
                     .flags = PNG_IMAGE_FLAG_FAST};
    size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(png);
    *data = malloc(bytes);
    assert_true(png_image_write_to_memory(&png, *data, &bytes, 0, scene->pixels, 0, NULL));
    return bytes;
}

/* Upside down and with red and blue swapped. The width is a multiple of 4. */
static inline size_t encode_bmp(const image *scene, uint8_t **data) {
    int32_t header[13] = {0, 0, 54, 40, scene->size.width, scene->size.height, 24 << 16 | 1};
    size_t bytes = 2 + sizeof header + image_bytes(scene->size);
    *data = malloc(bytes);
    memcpy(*data, (uint8_t[]){'B', 'M'}, 2);
    memcpy(*data + 2, header, sizeof header);
    memcpy(*data + 2 + sizeof header, scene->pixels, image_bytes(scene->size));
    return bytes;
}

static inline size_t encode_webp(const image *scene, bool lossless, uint8_t **data) {
    int width = scene->size.width, height = scene->size.height, stride = IMAGE_CHANNELS * width;
    return lossless ? WebPEncodeLosslessRGB(scene->pixels, width, height, stride, data)
                    : WebPEncodeRGB(scene->pixels, width, height, stride, 75, data);
}

/* Release its data with free(). */
static inline image_file make_specimen(specimen_kind kind, image_size size) {
    image scene = make_scene(size);
    uint8_t *data = NULL;
    size_t bytes;
    switch (kind) {
    case PLAIN_PNG: bytes = encode_png(&scene, &data); break;
    case PLAIN_BMP: bytes = encode_bmp(&scene, &data); break;
    case LOSSY_WEBP:
    case LOSSLESS_WEBP: bytes = encode_webp(&scene, kind == LOSSLESS_WEBP, &data); break;
    default: bytes = encode_jpeg(&scene, kind == PROGRESSIVE_JPEG, &data); break;
    }
    image_destroy(&scene);
    return (image_file){"specimen", data, bytes};
}

#endif
