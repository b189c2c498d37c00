#include "train/report/html.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/transient.h"
#include "image/png_save.h"

#define PNG_URI "data:image/png;base64,"

void html_put(strbuf *html, const char *markup) {
    strbuf_append(html, markup, strlen(markup));
}

static const char *entity_for(char c) {
    switch (c) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&#34;";
    default: return NULL;
    }
}

void html_text(strbuf *html, const char *text) {
    while (*text) {
        text_character c = text_take_character(&text);
        const char *entity = entity_for(c.text[0]);
        html_put(html, entity ? entity : c.text);
    }
}

/* The element also keeps a right-to-left name from reordering its neighbours. */
void html_name(strbuf *html, const char *name) {
    html_put(html, "<bdi>");
    html_text(html, show_text(name).text);
    html_put(html, "</bdi>");
}

void html_bar(strbuf *html, double share) {
    strbuf_format(html, "<i class=bar><i style=\"width:%d%%\"></i></i>", (int)(100 * share + 0.5));
}

short_text show_count(int64_t count) {
    if (count < 1000) {
        short_text shown;
        (void)snprintf(shown.text, sizeof shown.text, "%" PRId64, count);
        return shown;
    }
    short_text shown = show_count(count / 1000);
    size_t length = strlen(shown.text);
    (void)snprintf(shown.text + length, sizeof shown.text - length, ",%03d", (int)(count % 1000));
    return shown;
}

static void append_base64(strbuf *html, const uint8_t *bytes, size_t count) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < count; at += 3) {
        size_t taken = count - at < 3 ? count - at : 3;
        uint32_t bits = 0;
        for (size_t i = 0; i < taken; i++) bits |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        char group[] = "====";
        for (size_t i = 0; i <= taken; i++) group[i] = digits[bits >> (18 - 6 * i) & 63];
        strbuf_append(html, group, 4);
    }
}

void html_picture(strbuf *html, const image *picture) {
    size_t room = png_save_bytes(picture->size);
    uint8_t *file = transient_allocate(room);
    size_t bytes = file ? png_encode(picture, file) : 0;
    if (bytes == 0) html->failed = true;
    html_put(html, PNG_URI);
    append_base64(html, file, bytes);
    transient_release(file, room);
}

size_t html_picture_bytes(image_size size) {
    return sizeof PNG_URI + 4 * (png_save_bytes(size) / 3 + 1);
}
