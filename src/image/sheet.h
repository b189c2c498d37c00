/* A contact sheet: pictures of one size in a grid, each with a caption under it. */
#ifndef KEEL_IMAGE_SHEET_H
#define KEEL_IMAGE_SHEET_H

#include "image/image.h"

typedef struct image_sheet {
    image page; /* for png_save(), and then image_destroy() */
    image_size tile;
    int columns, zoom; /* tiny pictures are enlarged, to leave room for a caption */
} image_sheet;

/* A blank sheet for `count` pictures, at least one. */
keel_status sheet_create(int count, image_size tile, image_sheet *sheet, keel_error *error);
/* `pixels` are RGB, of the tile's size. The caption is UTF-8, and is cut short if it does not fit.
 * A character beyond ASCII shows as a box. */
void sheet_place(image_sheet *sheet, int index, const uint8_t *pixels, const char *caption);

#endif
