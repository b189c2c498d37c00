#include "image/drawing.h"

#include <string.h>

#include "image/font.h"

/* Lines and letters grow by one step for so many pixels of a picture's mean side. */
enum { SIDE_PER_LINE = 280, SIDE_PER_LETTER = 480 };

static const rgb first_colours[] = {
    {{40, 90, 230}},  {{240, 50, 50}},   {{40, 200, 70}},  {{255, 215, 0}},
    {{200, 60, 220}}, {{0, 215, 225}},   {{255, 135, 20}}, {{255, 165, 200}},
    {{0, 115, 105}},  {{180, 245, 120}}, {{130, 70, 25}},  {{175, 170, 255}},
};

/* Beyond the list, colours are scattered by a multiplicative hash. */
rgb class_colour(int32_t label) {
    if ((size_t)label < COUNT(first_colours)) return first_colours[label];
    uint32_t bits = (uint32_t)label * UINT32_C(0x9e3779b1);
    return (rgb){{(uint8_t)(bits >> 24), (uint8_t)(bits >> 16), (uint8_t)(bits >> 8)}};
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

static int steps_for(const image *picture, int side_per_step) {
    return 1 + (picture->size.width + picture->size.height) / 2 / side_per_step;
}

/* A tab is a line of text on a class's colour, no wider than the picture. */
static image_size tab_size(const image *picture, const char *text) {
    int scale = steps_for(picture, SIDE_PER_LETTER);
    return (image_size){(int)min_i64(text_width(text, scale) + scale, picture->size.width),
                        (GLYPH_HEIGHT + 1) * scale};
}

static void draw_tab(const image *picture, image_point at, rgb colour, const char *text) {
    int scale = steps_for(picture, SIDE_PER_LETTER);
    image_size tab = tab_size(picture, text);
    fill(picture, at, tab, colour);
    draw_text(picture, (image_point){at.x + scale, at.y + scale}, tab.width - scale, scale,
              ink_on(colour), text);
}

/* Above the box's corner if there is room, and moved left to stay in the picture. */
static image_point caption_place(const image *picture, image_point corner, const char *caption) {
    image_size tab = tab_size(picture, caption);
    return (image_point){(int)min_i64(corner.x, picture->size.width - tab.width),
                         corner.y < tab.height ? corner.y : corner.y - tab.height};
}

static image_point nearest_corner(const image *picture, double x, double y) {
    return (image_point){(int)(x * picture->size.width + 0.5),
                         (int)(y * picture->size.height + 0.5)};
}

void draw_box(const image *picture, box b, int32_t label, const char *caption) {
    b = box_clipped(b);
    if (box_is_empty(b)) return;
    int line = steps_for(picture, SIDE_PER_LINE);
    rgb colour = class_colour(label);
    image_point from = nearest_corner(picture, b.xmin, b.ymin);
    image_point to = nearest_corner(picture, b.xmax, b.ymax);
    image_size level = {to.x - from.x, line}, upright = {line, to.y - from.y};
    fill(picture, from, level, colour);
    fill(picture, from, upright, colour);
    fill(picture, (image_point){from.x, to.y - line}, level, colour);
    fill(picture, (image_point){to.x - line, from.y}, upright, colour);
    if (caption) draw_tab(picture, caption_place(picture, from, caption), colour, caption);
}

void tint_pixel(uint8_t *pixel, int32_t label) {
    rgb tint = class_colour(label);
    for (int k = 0; k < IMAGE_CHANNELS; k++)
        pixel[k] = (uint8_t)((pixel[k] + tint.levels[k] + 1) / 2);
}

void draw_legend(const image *picture, const char *const *names, const bool *shown,
                 size_t classes) {
    int x = 0, rows = 1;
    for (size_t c = 0; c < classes; c++) {
        if (!shown[c]) continue;
        image_size tab = tab_size(picture, names[c]);
        if (x + tab.width > picture->size.width) x = 0, rows++;
        if (rows * tab.height > picture->size.height / 4) return;
        image_point at = {x, picture->size.height - rows * tab.height};
        draw_tab(picture, at, class_colour((int32_t)c), names[c]);
        x += tab.width + tab.height / 2;
    }
}
