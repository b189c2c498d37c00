/* How the pixels of masks stand for classes. */
#ifndef KEEL_DATA_MASK_RULE_H
#define KEEL_DATA_MASK_RULE_H

#include "base/strbuf.h"
#include "image/mask.h"

enum {
    MASK_MAX_LEVEL = UINT16_MAX,
    NO_MASK_VALUE = 1 << 25,
    USUAL_IGNORED = 255,
    MASK_MAX_CLASSES = 1024,
    MASK_MAX_VALUES = MASK_MAX_CLASSES + 1, /* with the ignored one */
    NO_LABEL = UINT16_MAX,                  /* in place of an ignored pixel's class */
};

typedef struct mask_rule {
    const mask_value *values; /* one for each class; NULL in other tasks */
    mask_value ignored;       /* or NO_MASK_VALUE */
} mask_rule;

/* For 0xRRGGBB. */
mask_value value_of_colour(int32_t colour);
/* Like "7", "#804080" or "none". */
short_text show_mask_value(mask_value v);
/* Takes those, and "128,64,128". */
bool read_mask_value(const char *text, mask_value *v);

#endif
