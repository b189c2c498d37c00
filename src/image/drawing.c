#include "image/drawing.h"

#include <math.h>
#include <string.h>

#include "image/colour.h"
#include "image/font.h"

enum { SIDE_PER_SCALE = 400 }; /* lines and letters grow by one step for so many pixels */

static const rgb first_colours[] = {
    {{40, 90, 230}},  {{240, 50, 50}},   {{40, 200, 70}},  {{255, 215, 0}},
    {{200, 60, 220}}, {{0, 215, 225}},   {{255, 135, 20}}, {{255, 165, 200}},
    {{0, 115, 105}},  {{180, 245, 120}}, {{130, 70, 25}},  {{175, 170, 255}},
};

/* After the list, its colours return with their hue turned by the golden angle each time. */
rgb class_colour(int32_t label) {
    rgb colour = first_colours[(size_t)label % COUNT(first_colours)];
    size_t round = (size_t)label / COUNT(first_colours);
    double turns = 0.381966 * (double)round;
    colour_apply(&(image){{1, 1}, colour.levels},
                 (colour_shift){.hue = turns - floor(turns + 0.5)});
    return colour;
}

static void fill(const image *picture, image_point at, image_size size, rgb colour) {
    int64_t right = min_i64(at.x + size.width, picture->size.width);
    int64_t bottom = min_i64(at.y + size.height, picture->size.height);
    for (int y = at.y < 0 ? 0 : at.y; y < bottom; y++)
        for (int x = at.x < 0 ? 0 : at.x; x < right; x++)
            memcpy(image_at(picture, x, y), colour.levels, IMAGE_CHANNELS);
}

static bool starts_character(char byte) {
    return ((uint8_t)byte & 0xc0) != 0x80;
}

int64_t text_width(const char *text, int scale) {
    int64_t length = 0;
    for (const char *c = text; *c; c++) length += starts_character(*c);
    return length * GLYPH_WIDTH * scale;
}

static void draw_glyph(const image *picture, image_point at, int scale, rgb ink, char character) {
    for (int y = 0; y < GLYPH_HEIGHT; y++)
        for (int x = 0; x < GLYPH_WIDTH; x++)
            if (glyph_has_ink((uint8_t)character, x, y))
                fill(picture, (image_point){at.x + x * scale, at.y + y * scale},
                     (image_size){scale, scale}, ink);
}

void draw_text(const image *picture, image_point at, int width, int scale, rgb ink,
               const char *text) {
    int advance = GLYPH_WIDTH * scale, end = at.x + width;
    for (const char *c = text; *c && at.x + advance <= end; c++) {
        if (!starts_character(*c)) continue;
        draw_glyph(picture, at, scale, ink, *c);
        at.x += advance;
    }
}

static rgb ink_on(rgb paper) {
    bool is_light = 3 * paper.levels[0] + 6 * paper.levels[1] + paper.levels[2] > 10 * 128;
    return is_light ? (rgb){{0, 0, 0}} : (rgb){{255, 255, 255}};
}

/* Above the box's corner if there is room, and moved left to stay in the picture. */
static void draw_tab(const image *picture, image_point corner, int scale, rgb colour,
                     const char *caption) {
    image_size tab = {(int)min_i64(text_width(caption, scale) + scale, picture->size.width),
                      (GLYPH_HEIGHT + 1) * scale};
    image_point at = {(int)min_i64(corner.x, picture->size.width - tab.width),
                      corner.y < tab.height ? corner.y : corner.y - tab.height};
    fill(picture, at, tab, colour);
    draw_text(picture, (image_point){at.x + scale, at.y + scale}, tab.width - scale, scale,
              ink_on(colour), caption);
}

static image_point nearest_corner(const image *picture, double x, double y) {
    return (image_point){(int)(x * picture->size.width + 0.5),
                         (int)(y * picture->size.height + 0.5)};
}

void draw_box(const image *picture, box b, int32_t label, const char *caption) {
    b = box_clipped(b);
    if (box_is_empty(b)) return;
    int side = (picture->size.width + picture->size.height) / 2;
    int scale = 1 + side / SIDE_PER_SCALE;
    rgb colour = class_colour(label);
    image_point from = nearest_corner(picture, b.xmin, b.ymin);
    image_point to = nearest_corner(picture, b.xmax, b.ymax);
    image_size level = {to.x - from.x, scale}, upright = {scale, to.y - from.y};
    fill(picture, from, level, colour);
    fill(picture, from, upright, colour);
    fill(picture, (image_point){from.x, to.y - scale}, level, colour);
    fill(picture, (image_point){to.x - scale, from.y}, upright, colour);
    if (caption) draw_tab(picture, from, scale, colour, caption);
}

void draw_classes(const image *picture, const int32_t *labels) {
    uint8_t *pixel = picture->pixels;
    rgb tint = {{0}};
    for (size_t i = 0; i < image_area(picture->size); i++, pixel += IMAGE_CHANNELS) {
        if (labels[i] < 0) continue;
        if (i == 0 || labels[i] != labels[i - 1]) tint = class_colour(labels[i]);
        for (int k = 0; k < IMAGE_CHANNELS; k++)
            pixel[k] = (uint8_t)((pixel[k] + tint.levels[k] + 1) / 2);
    }
}
