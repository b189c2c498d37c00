#include "image/colour.h"

#include <math.h>

/* Of a factor. Factors reach 2, and processors multiply 16-bit numbers fastest. */
enum { FRACTION_BITS = 13, ONE = 1 << FRACTION_BITS };
enum { TURN_BITS = 16, STRIP = 64 };

/* Some pixels, a channel at a time: compilers vectorise the loops over these. */
typedef struct strip {
    int16_t red[STRIP], green[STRIP], blue[STRIP];
} strip;

static double draw_change(sample_key key, const char *purpose, double amount, double probability) {
    chance draws = chance_for(key, purpose);
    return chance_happens(&draws, probability) ? chance_between(&draws, -amount, amount) : 0;
}

colour_shift colour_draw(const image_augmentation *augmentation, sample_key key) {
    const image_augmentation *a = augmentation;
    return (colour_shift){
        .brightness = draw_change(key, "brightness", a->brightness, a->chance.brightness),
        .contrast = draw_change(key, "contrast", a->contrast, a->chance.contrast),
        .saturation = draw_change(key, "saturation", a->saturation, a->chance.saturation),
        .hue = draw_change(key, "hue", a->hue, a->chance.hue)};
}

static int16_t to_factor(double change) {
    return (int16_t)floor((1 + change) * ONE + 0.5);
}

/* A turn backwards wraps around to the same turn forwards. */
static uint16_t to_turn(double share) {
    return (uint16_t)(int32_t)floor(share * (1 << TURN_BITS) + 0.5);
}

static inline int16_t lesser(int16_t a, int16_t b) {
    return (int16_t)(a < b ? a : b);
}

static inline int16_t greater(int16_t a, int16_t b) {
    return (int16_t)(a > b ? a : b);
}

/* ITU-R 601's luma. */
static inline int16_t grey_of(uint16_t red, uint16_t green, uint16_t blue) {
    return (int16_t)((19595 * red + 38470 * green + 7471 * blue + (1 << 15)) >> 16);
}

static int16_t mean_grey(const image *picture) {
    size_t area = image_area(picture->size), sum = 0;
    const uint8_t *pixel = picture->pixels;
    for (size_t i = 0; i < area; i++, pixel += IMAGE_CHANNELS)
        sum += (size_t)grey_of(pixel[0], pixel[1], pixel[2]);
    return (int16_t)(area ? (sum + area / 2) / area : 0);
}

static inline int16_t stretch(int16_t value, int16_t pivot, int16_t factor) {
    int32_t distance = ((int16_t)(value - pivot) * factor + ONE / 2) >> FRACTION_BITS;
    return lesser(greater((int16_t)(pivot + distance), 0), 255);
}

static void stretch_levels(const image *picture, int16_t pivot, int16_t factor) {
    uint8_t levels[256], *pixel = picture->pixels, *end = pixel + image_bytes(picture->size);
    for (int16_t value = 0; value < 256; value++)
        levels[value] = (uint8_t)stretch(value, pivot, factor);
    for (; pixel < end; pixel += IMAGE_CHANNELS) {
        pixel[0] = levels[pixel[0]];
        pixel[1] = levels[pixel[1]];
        pixel[2] = levels[pixel[2]];
    }
}

static void stretch_saturation(strip *s, int16_t factor) {
    for (int i = 0; i < STRIP; i++) {
        int16_t grey = grey_of((uint16_t)s->red[i], (uint16_t)s->green[i], (uint16_t)s->blue[i]);
        s->red[i] = stretch(s->red[i], grey, factor);
        s->green[i] = stretch(s->green[i], grey, factor);
        s->blue[i] = stretch(s->blue[i], grey, factor);
    }
}

/* How far below its most a channel is, `steps` along the ring from its own colour: not at all
 * within one side, and then more and more over the next. */
static inline int16_t fall(int16_t steps, int16_t side) {
    int16_t ring = (int16_t)(6 * side), distance = greater(steps, (int16_t)-steps);
    if (distance > ring) distance = (int16_t)(distance - ring);
    distance = lesser(distance, (int16_t)(ring - distance));
    return lesser(greater((int16_t)(distance - side), 0), side);
}

/* The colours that share a least and a most channel lie on a ring of 6 * (most - least) whole
 * steps, with red at 0. Turning the hue is a walk along it, and so loses nothing to a conversion
 * to HSV and back. */
static void turn_hue(strip *s, uint16_t turn) {
    for (int i = 0; i < STRIP; i++) {
        int16_t red = s->red[i], green = s->green[i], blue = s->blue[i];
        int16_t most = greater(red, greater(green, blue));
        int16_t side = (int16_t)(most - lesser(red, lesser(green, blue)));

        int16_t place = (int16_t)(4 * side + red - green);
        if (most == green) place = (int16_t)(2 * side + blue - red);
        if (most == red) place = (int16_t)(green - blue);
        int32_t steps = ((uint16_t)(6 * side) * turn + (1 << (TURN_BITS - 1))) >> TURN_BITS;

        s->red[i] = (int16_t)(most - fall((int16_t)(place + steps), side));
        s->green[i] = (int16_t)(most - fall((int16_t)(place + steps - 2 * side), side));
        s->blue[i] = (int16_t)(most - fall((int16_t)(place + steps - 4 * side), side));
    }
}

static void load_strip(strip *s, const uint8_t *pixel, size_t count) {
    for (size_t i = 0; i < count; i++, pixel += IMAGE_CHANNELS) {
        s->red[i] = pixel[0];
        s->green[i] = pixel[1];
        s->blue[i] = pixel[2];
    }
}

static void store_strip(const strip *s, uint8_t *pixel, size_t count) {
    for (size_t i = 0; i < count; i++, pixel += IMAGE_CHANNELS) {
        pixel[0] = (uint8_t)s->red[i];
        pixel[1] = (uint8_t)s->green[i];
        pixel[2] = (uint8_t)s->blue[i];
    }
}

static void mix_channels(const image *picture, int16_t saturation, uint16_t turn) {
    strip s = {0};
    for (size_t at = 0, area = image_area(picture->size); at < area; at += STRIP) {
        uint8_t *pixels = picture->pixels + at * IMAGE_CHANNELS;
        size_t count = area - at < STRIP ? area - at : STRIP;
        load_strip(&s, pixels, count);
        if (saturation != ONE) stretch_saturation(&s, saturation);
        if (turn) turn_hue(&s, turn);
        store_strip(&s, pixels, count);
    }
}

void colour_apply(const image *picture, colour_shift shift) {
    if (shift.brightness != 0) stretch_levels(picture, 0, to_factor(shift.brightness));
    if (shift.contrast != 0) stretch_levels(picture, mean_grey(picture), to_factor(shift.contrast));
    if (shift.saturation != 0 || shift.hue != 0)
        mix_channels(picture, to_factor(shift.saturation), to_turn(shift.hue));
}
