/* Lets the Python tests hold src/image against Pillow. It writes a picture to stdout as PPM, or a
 * message to stderr, and exits with the status.
 *
 *     picture_tool FILE decode REDUCTION
 *     picture_tool FILE resize FILTER WIDTH HEIGHT X Y REGION_WIDTH REGION_HEIGHT FLIPPED
 *     picture_tool FILE render FILTER WIDTH HEIGHT X Y REGION_WIDTH REGION_HEIGHT FLIPPED
 *     picture_tool FILE centre FILTER WIDTH HEIGHT CROP_SHARE
 *     picture_tool FILE colour BRIGHTNESS CONTRAST SATURATION HUE
 *
 * This one writes 32-bit values instead, and saves them as the mask sampled.png unless some are
 * MASK_OUTSIDE:
 *
 *     picture_tool FILE mask WIDTH HEIGHT X Y REGION_WIDTH REGION_HEIGHT FLIPPED */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/colour.h"
#include "image/png_save.h"
#include "image/prepare.h"
#include "image/resize.h"

enum { MAX_NUMBERS = 8 };

static keel_error error;

static keel_status resize(const image_file *file, const image_facts *facts, const double *n,
                          image *result) {
    image source;
    TRY(image_create((image_size){(int)n[1], (int)n[2]}, result, &error));
    TRY(image_decode(file, facts, 1, &source, &error));
    image_view view = {{n[3], n[4], n[5], n[6]}, n[7] != 0};
    keel_status status = image_resize(&source, view, (image_filter)n[0], result, &error);
    image_destroy(&source);
    return status;
}

/* At half the brightness, on a backdrop whose red, green and blue are 153, 102 and 51. */
static keel_status render(const image_file *file, const image_facts *facts, const double *n,
                          image *result) {
    image_preparation preparation = {.filter = (image_filter)n[0],
                                     .size = {(int)n[1], (int)n[2]},
                                     .order = CHANNELS_BGR,
                                     .mean = {0.2f, 0.4f, 0.6f}};
    TRY(image_create(preparation.size, result, &error));
    image_view view = {{n[3], n[4], n[5], n[6]}, n[7] != 0};
    return image_render(file, facts, &preparation, view, (colour_shift){.brightness = -0.5},
                        result->pixels, &error);
}

static keel_status centre(const image_file *file, const image_facts *facts, const double *n,
                          image *result) {
    image_preparation preparation = {
        .filter = (image_filter)n[0], .size = {(int)n[1], (int)n[2]}, .crop_share = n[3]};
    TRY(image_create(preparation.size, result, &error));
    return image_prepare(file, facts, &preparation, &(image_augmentation){0}, (sample_key){0},
                         result->pixels, &error);
}

static keel_status colour(const image_file *file, const image_facts *facts, const double *n,
                          image *result) {
    TRY(image_decode(file, facts, 1, result, &error));
    colour_apply(result, (colour_shift){n[0], n[1], n[2], n[3]});
    return KEEL_OK;
}

static keel_status sample_mask(const image_file *file, const image_facts *facts, const double *n) {
    image_mask mask;
    TRY(mask_decode(file, facts, &mask, &error));
    image_size size = {(int)n[0], (int)n[1]};
    mask_value *values = malloc(image_area(size) * sizeof *values);
    if (!values) abort();
    mask_sample(&mask, (image_view){{n[2], n[3], n[4], n[5]}, n[6] != 0}, size, values);
    (void)fwrite(values, sizeof *values, image_area(size), stdout);
    bool inside = values[0] != MASK_OUTSIDE && values[image_area(size) - 1] != MASK_OUTSIDE;
    keel_status status = inside ? png_save_mask(size, values, "sampled.png", &error) : KEEL_OK;
    free(values);
    image_destroy(&mask.stored);
    return status;
}

/* A scan decodes at a small size. A file that passes there and fails later is a fault of Keel's. */
static keel_status perform(const image_file *file, const char *verb, const double *numbers,
                           image *result) {
    image_facts facts;
    TRY(image_probe(file, &facts, &error));
    image small;
    TRY(image_decode(file, &facts, facts.max_reduction, &small, &error));
    image_destroy(&small);
    if (strcmp(verb, "mask") == 0) return sample_mask(file, &facts, numbers);
    keel_status status;
    if (strcmp(verb, "resize") == 0)
        status = resize(file, &facts, numbers, result);
    else if (strcmp(verb, "render") == 0)
        status = render(file, &facts, numbers, result);
    else if (strcmp(verb, "centre") == 0)
        status = centre(file, &facts, numbers, result);
    else if (strcmp(verb, "colour") == 0)
        status = colour(file, &facts, numbers, result);
    else
        status = image_decode(file, &facts, (int)numbers[0], result, &error);
    return status == KEEL_OK ? KEEL_OK : KEEL_ESYSTEM;
}

int main(int count, char **arguments) {
    if (count < 4 || count > 3 + MAX_NUMBERS) return KEEL_ESYSTEM;
    double numbers[MAX_NUMBERS] = {0};
    for (int i = 3; i < count; i++) numbers[i - 3] = strtod(arguments[i], NULL);

    image_file file;
    image result = {0};
    keel_status status = image_file_read(arguments[1], &file, &error);
    if (status == KEEL_OK) status = perform(&file, arguments[2], numbers, &result);
    if (status != KEEL_OK) {
        (void)fputs(error.message, stderr);
    } else if (result.pixels) {
        printf("P6\n%d %d\n255\n", result.size.width, result.size.height);
        (void)fwrite(result.pixels, 1, image_bytes(result.size), stdout);
    }
    image_destroy(&result);
    image_file_release(&file);
    return (int)status;
}
