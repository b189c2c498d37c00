/* Checking UTF-8, and showing users' text. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { SHOWN_BYTES = 120 };

/* The size of the character that starts the `length` bytes, or 0 if none does. */
static size_t decode(const char *text, size_t length, uint32_t *character) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t c = (uint8_t)text[0];
    *character = c;
    if (c < 0x80) return 1;
    size_t size = 2 + (size_t)(c >= 0xE0) + (c >= 0xF0);
    if (c < 0xC0 || c >= 0xF8 || size > length) return 0;
    c &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80) return 0;
        c = c << 6 | ((uint8_t)text[i] & 0x3FU);
    }
    if (c < least[size] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return 0;
    *character = c;
    return size;
}

static bool eight_are_ascii(const char *text) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return (word & 0x8080808080808080U) == 0;
}

bool text_is_utf8(const char *text, size_t length) {
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t character;
        bool skip = length - at >= 8 && eight_are_ascii(text + at);
        size = skip ? 8 : decode(text + at, length - at, &character);
        if (size == 0) return false;
    }
    return true;
}

text_character text_take_character(const char **text) {
    text_character taken = {{0}};
    uint32_t c;
    size_t size = decode(*text, strnlen(*text, 4), &c);
    if (size > 0)
        memcpy(taken.text, *text, size);
    else
        (void)snprintf(taken.text, sizeof taken.text, "\\x%02X", (uint8_t)c);
    *text += size > 0 ? size : 1;
    return taken;
}

void text_append_utf8(strbuf *s, const char *text) {
    size_t length = strlen(text);
    if (text_is_utf8(text, length))
        strbuf_append(s, text, length);
    else
        while (*text) strbuf_format(s, "%s", text_take_character(&text).text);
}

/* Controls, line separators, and the marks that reorder text. */
static bool steers_terminal(uint32_t c) {
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || c == 0x61C || c == 0x200E || c == 0x200F ||
           (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

short_text show_text(const char *text) {
    short_text shown = {{0}};
    size_t used = 0;
    while (*text && used < SHOWN_BYTES) {
        uint32_t c;
        size_t size = decode(text, strnlen(text, 4), &c);
        char *end = shown.text + used;
        if (size > 0 && !steers_terminal(c))
            memcpy(end, text, size);
        else
            (void)snprintf(end, sizeof shown.text - used, size > 1 ? "\\u%04X" : "\\x%02X", c);
        used += strlen(end);
        text += size > 0 ? size : 1;
    }
    if (*text) memcpy(shown.text + used, "...", sizeof "...");
    return shown;
}
