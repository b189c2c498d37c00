#include "data/mask/rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/image.h"

enum { HEX_DIGITS = 6 };

short_text show_mask_value(mask_value value) {
    short_text shown = {"none"};
    if (value_is_colour(value))
        (void)snprintf(shown.text, sizeof shown.text, "#%06x", colour_of_value(value));
    else if (value != NO_MASK_VALUE)
        (void)snprintf(shown.text, sizeof shown.text, "%u", value);
    return shown;
}

static bool take_number(const char **text, uint32_t most, uint32_t *number) {
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= most; ++*text)
        *number = *number * 10 + (uint32_t)(**text - '0');
    return *text > start && *number <= most;
}

static bool read_channels(const char *text, mask_value *value) {
    uint32_t rgb = 0, channel;
    for (int i = 0; i < IMAGE_CHANNELS; i++) {
        if (i > 0) text += strspn(text, " \t,;");
        if (!take_number(&text, UINT8_MAX, &channel)) return false;
        rgb = rgb << 8 | channel;
    }
    *value = value_of_colour(rgb);
    return !*text;
}

bool read_mask_value(const char *text, mask_value *value) {
    *value = NO_MASK_VALUE;
    if (strcmp(text, "none") == 0) return true;
    if (*text == '#') {
        text++;
        *value = value_of_colour((uint32_t)strtoul(text, NULL, 16) % MASK_COLOUR);
        return strspn(text, "0123456789abcdefABCDEF") == HEX_DIGITS && !text[HEX_DIGITS];
    }
    return read_channels(text, value) || (take_number(&text, MASK_MAX_LEVEL, value) && !*text);
}
