#include "data/mask/rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/image.h"

enum { HEX_DIGITS = 6 };

short_text show_mask_value(mask_value v) {
    short_text shown = {"none"};
    if (v & MASK_COLOUR)
        (void)snprintf(shown.text, sizeof shown.text, "#%06x", (unsigned)(v - MASK_COLOUR));
    else if (v != NO_MASK_VALUE)
        (void)snprintf(shown.text, sizeof shown.text, "%d", v);
    return shown;
}

mask_value value_of_colour(int32_t colour) {
    return colour == (colour & 0xFF) * 0x010101 ? colour & 0xFF : MASK_COLOUR + colour;
}

static bool take_number(const char **text, int32_t most, int32_t *number) {
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= most; ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > start && *number <= most;
}

static bool read_channels(const char *text, mask_value *v) {
    int32_t colour = 0, channel;
    for (int i = 0; i < IMAGE_CHANNELS; i++) {
        if (i > 0) text += strspn(text, " \t,;");
        if (!take_number(&text, UINT8_MAX, &channel)) return false;
        colour = colour << 8 | channel;
    }
    *v = value_of_colour(colour);
    return !*text;
}

bool read_mask_value(const char *text, mask_value *v) {
    *v = NO_MASK_VALUE;
    if (strcmp(text, "none") == 0) return true;
    if (*text == '#') {
        text++;
        *v = value_of_colour((int32_t)(strtoul(text, NULL, 16) % MASK_COLOUR));
        return strspn(text, "0123456789abcdefABCDEF") == HEX_DIGITS && !text[HEX_DIGITS];
    }
    return read_channels(text, v) || (take_number(&text, MASK_MAX_LEVEL, v) && !*text);
}
