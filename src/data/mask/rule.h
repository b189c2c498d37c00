/* How the pixels of masks stand for classes. */
#ifndef KEEL_DATA_MASK_RULE_H
#define KEEL_DATA_MASK_RULE_H

#include "base/strbuf.h"

/* A grey level or a palette's index, or else MASK_COLOUR + 0xRRGGBB. A grey colour counts as its
 * level, so that it does not matter how a mask of greys was saved. */
typedef uint32_t mask_value;

enum {
    MASK_MAX_LEVEL = UINT16_MAX,
    MASK_COLOUR = 1 << 24,
    NO_MASK_VALUE = 1 << 25,
    USUAL_IGNORED = 255,
    MASK_MAX_CLASSES = 1024,
    NO_LABEL = UINT16_MAX, /* in place of an ignored pixel's class */
};

typedef struct mask_rule {
    const mask_value *values; /* one for each class; NULL in other tasks */
    mask_value ignored;       /* or NO_MASK_VALUE */
} mask_rule;

static inline bool value_is_colour(mask_value value) {
    return (value & MASK_COLOUR) != 0;
}

static inline mask_value value_of_colour(uint32_t rgb) {
    return rgb == (rgb & 0xFF) * 0x010101 ? rgb & 0xFF : MASK_COLOUR | rgb;
}

/* 0xRRGGBB, of a colour or of a level up to 255. */
static inline uint32_t colour_of_value(mask_value value) {
    return value_is_colour(value) ? value - MASK_COLOUR : value * 0x010101;
}

/* Like "7", "#804080" or "none". */
short_text show_mask_value(mask_value value);
/* Takes those, and "128,64,128". */
bool read_mask_value(const char *text, mask_value *value);

#endif
