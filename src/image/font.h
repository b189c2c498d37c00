/* A bitmap font for captions. */
#ifndef KEEL_IMAGE_FONT_H
#define KEEL_IMAGE_FONT_H

#include "base/common.h"

/* The width includes the gap after a character. */
enum { GLYPH_WIDTH = 6, GLYPH_HEIGHT = 9 };

/* Whether a character has ink at a point. Any but printable ASCII is a box. */
bool glyph_has_ink(uint8_t character, int x, int y);

#endif
