#include "image/colour.h"

#include <math.h>

enum { FRACTION_BITS = 16, ONE = 1 << FRACTION_BITS };

colour_shift colour_draw(const image_augmentation *augmentation, sample_key key) {
    chance draws = chance_for(key, "colour");
    colour_shift shift; /* an initialiser would leave the order of the draws to the compiler */
    shift.brightness = augmentation->brightness * chance_between(&draws, -1, 1);
    shift.contrast = augmentation->contrast * chance_between(&draws, -1, 1);
    shift.saturation = augmentation->saturation * chance_between(&draws, -1, 1);
    shift.hue = augmentation->hue * chance_between(&draws, -1, 1);
    return shift;
}

static int32_t to_fixed(double value) {
    return (int32_t)floor(value * ONE + 0.5);
}

/* ITU-R 601's luma. */
static int32_t grey_of(const uint8_t *pixel) {
    return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + ONE / 2) >> FRACTION_BITS;
}

static int32_t mean_grey(const image *picture) {
    size_t area = image_area(picture->size), sum = 0;
    for (size_t i = 0; i < area; i++) sum += (size_t)grey_of(picture->pixels + i * IMAGE_CHANNELS);
    return area ? (int32_t)((sum + area / 2) / area) : 0;
}

static uint8_t stretch(int32_t value, int32_t pivot, int32_t factor) {
    int32_t sum = pivot * ONE + (value - pivot) * factor + ONE / 2;
    int32_t whole = (sum < 0 ? 0 : sum) >> FRACTION_BITS;
    return (uint8_t)(whole > 255 ? 255 : whole);
}

static void stretch_levels(const image *picture, int32_t pivot, int32_t factor) {
    uint8_t levels[256], *pixels = picture->pixels;
    for (int32_t value = 0; value < 256; value++) levels[value] = stretch(value, pivot, factor);
    for (size_t i = 0, count = image_bytes(picture->size); i < count; i++)
        pixels[i] = levels[pixels[i]];
}

static void stretch_saturation(const image *picture, int32_t factor) {
    uint8_t *pixel = picture->pixels, *end = pixel + image_bytes(picture->size);
    for (; pixel < end; pixel += IMAGE_CHANNELS) {
        int32_t grey = grey_of(pixel);
        for (int k = 0; k < IMAGE_CHANNELS; k++) pixel[k] = stretch(pixel[k], grey, factor);
    }
}

/* The colours that share a least and a most channel lie on a ring of 6 * (most - least) whole
 * steps, with red at 0. Turning the hue is a walk along it, and so loses nothing to a conversion
 * to HSV and back. `turn` is from 0 to ONE. */
static void turn_pixel(uint8_t *pixel, int64_t turn) {
    int64_t red = pixel[0], green = pixel[1], blue = pixel[2];
    int64_t most = max_i64(red, max_i64(green, blue)), least = min_i64(red, min_i64(green, blue));
    int64_t side = most - least, ring = 6 * side;

    int64_t place = 4 * side + red - green;
    if (most == green) place = 2 * side + blue - red;
    if (most == red) place = green - blue;
    place += (ring * turn + ONE / 2) >> FRACTION_BITS;

    /* A channel is at its most within one side of its own colour, and falls over the next. */
    for (int k = 0; k < IMAGE_CHANNELS; k++, place -= 2 * side) {
        int64_t distance = max_i64(place, -place);
        if (distance > ring) distance -= ring;
        distance = min_i64(distance, ring - distance);
        pixel[k] = (uint8_t)(most - min_i64(max_i64(distance - side, 0), side));
    }
}

static void turn_hue(const image *picture, int32_t turn) {
    uint8_t *pixel = picture->pixels, *end = pixel + image_bytes(picture->size);
    for (; pixel < end; pixel += IMAGE_CHANNELS) turn_pixel(pixel, turn);
}

void colour_apply(const image *picture, colour_shift shift) {
    if (shift.brightness != 0) stretch_levels(picture, 0, to_fixed(1 + shift.brightness));
    if (shift.contrast != 0)
        stretch_levels(picture, mean_grey(picture), to_fixed(1 + shift.contrast));
    if (shift.saturation != 0) stretch_saturation(picture, to_fixed(1 + shift.saturation));
    if (shift.hue != 0) turn_hue(picture, to_fixed(shift.hue < 0 ? 1 + shift.hue : shift.hue));
}
