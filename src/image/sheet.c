#include "image/sheet.h"

#include <math.h>
#include <string.h>

#include "image/drawing.h"
#include "image/font.h"

enum {
    LEAST_TILE_WIDTH = 128,
    GAP = 8,
    LARGE_TEXT = 2, /* times the font's size */
    CAPTION_MARGIN = 4,
    CAPTION_HEIGHT = CAPTION_MARGIN + LARGE_TEXT * GLYPH_HEIGHT,
    PAPER = 40, /* dark, so that a white background shows where a picture ends */
    INK = 235,
};

static image_size zoomed(const image_sheet *sheet) {
    return (image_size){sheet->tile.width * sheet->zoom, sheet->tile.height * sheet->zoom};
}

static image_point corner_of(const image_sheet *sheet, int column, int row) {
    return (image_point){GAP + column * (zoomed(sheet).width + GAP),
                         GAP + row * (zoomed(sheet).height + CAPTION_HEIGHT + GAP)};
}

keel_status sheet_create(int count, image_size tile, image_sheet *sheet, keel_error *error) {
    *sheet = (image_sheet){.tile = tile,
                           .columns = (int)ceil(sqrt(count)),
                           .zoom = (int)ceil_div(LEAST_TILE_WIDTH, tile.width)};
    image_point end = corner_of(sheet, sheet->columns, (int)ceil_div(count, sheet->columns));
    TRY(image_create((image_size){end.x, end.y}, &sheet->page, error));
    memset(sheet->page.pixels, PAPER, image_bytes(sheet->page.size));
    return KEEL_OK;
}

static void draw_tile(const image_sheet *sheet, image_point at, const uint8_t *pixels) {
    size_t row_bytes = (size_t)sheet->tile.width * IMAGE_CHANNELS;
    for (int y = 0; y < zoomed(sheet).height; y++) {
        const uint8_t *row = pixels + (size_t)(y / sheet->zoom) * row_bytes;
        for (int x = 0; x < zoomed(sheet).width; x++)
            memcpy(image_at(&sheet->page, at.x + x, at.y + y),
                   row + (size_t)(x / sheet->zoom) * IMAGE_CHANNELS, IMAGE_CHANNELS);
    }
}

/* In large letters if they fit. */
static void draw_caption(const image *page, image_point at, int width, const char *caption) {
    int scale = text_width(caption, LARGE_TEXT) <= width ? LARGE_TEXT : 1;
    draw_text(page, at, width, scale, (rgb){{INK, INK, INK}}, caption);
}

void sheet_place(image_sheet *sheet, int index, const uint8_t *pixels, const char *caption) {
    image_point at = corner_of(sheet, index % sheet->columns, index / sheet->columns);
    draw_tile(sheet, at, pixels);
    at.y += zoomed(sheet).height + CAPTION_MARGIN;
    draw_caption(&sheet->page, at, zoomed(sheet).width, caption);
}
