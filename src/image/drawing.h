/* Marks on a picture: text, boxes and masks. Whatever falls outside the picture is left out. */
#ifndef KEEL_IMAGE_DRAWING_H
#define KEEL_IMAGE_DRAWING_H

#include "boxes/box.h"
#include "image/image.h"

/* Classes that are close in number are far apart in colour. */
rgb class_colour(int32_t label);

/* Text is UTF-8, and a character beyond ASCII shows as a box. `scale` enlarges the font. */
int64_t text_width(const char *text, int scale);
/* From its top left corner, for as many characters as fit in `width`. */
void draw_text(const image *picture, image_point at, int width, int scale, rgb ink,
               const char *text);

/* An outline in the class's colour, with the caption on a tab unless it is NULL. Lines and letters
 * grow with the picture. */
void draw_box(const image *picture, box b, int32_t label, const char *caption);
/* Takes a pixel halfway to the colour of its class. */
void tint_pixel(uint8_t *pixel, int32_t label);
/* Names the classes that are `shown`, each on its colour, in rows from the bottom left corner. It
 * leaves out those that would take it past a quarter of the height. */
void draw_legend(const image *picture, const char *const *names, const bool *shown, size_t classes);

#endif
