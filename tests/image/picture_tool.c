/* Lets the Python tests hold src/image against Pillow. It writes a picture to stdout as PPM, or a
 * message to stderr, and exits with the status.
 *
 *     picture_tool FILE decode REDUCTION
 *     picture_tool FILE resize FILTER WIDTH HEIGHT X Y REGION_WIDTH REGION_HEIGHT FLIPPED
 *     picture_tool FILE centre FILTER WIDTH HEIGHT CROP_SHARE
 *     picture_tool FILE colour BRIGHTNESS CONTRAST SATURATION HUE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/colour.h"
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

/* A file that passes the check and then fails to decode is a fault of Keel's, not of the file. */
static keel_status perform(const image_file *file, const char *verb, const double *numbers,
                           image *result) {
    image_facts facts;
    TRY(image_probe(file, &facts, &error));
    TRY(image_verify(file, &facts, &error));
    keel_status status;
    if (strcmp(verb, "resize") == 0)
        status = resize(file, &facts, numbers, result);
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
    if (status == KEEL_OK) {
        printf("P6\n%d %d\n255\n", result.size.width, result.size.height);
        (void)fwrite(result.pixels, 1, image_bytes(result.size), stdout);
    } else {
        (void)fputs(error.message, stderr);
    }
    image_destroy(&result);
    image_file_release(&file);
    return (int)status;
}
