#include "base/strbuf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(strbuf *s, size_t more) {
    if (s->failed) return false;
    if (more < s->capacity - s->length) return true;
    size_t capacity = 2 * (s->length + more) + 64;
    char *data = more < SIZE_MAX / 4 ? realloc(s->data, capacity) : NULL;
    if (!data) {
        s->failed = true;
        return false;
    }
    s->data = data;
    s->capacity = capacity;
    return true;
}

void strbuf_append(strbuf *s, const char *bytes, size_t count) {
    if (!make_room(s, count)) return;
    if (count > 0) memcpy(s->data + s->length, bytes, count);
    s->length += count;
    s->data[s->length] = '\0';
}

void strbuf_format_list(strbuf *s, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (!make_room(s, length < 0 ? SIZE_MAX : (size_t)length)) return;
    (void)vsnprintf(s->data + s->length, (size_t)length + 1, format, arguments);
    s->length += (size_t)length;
}

void strbuf_format(strbuf *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    strbuf_format_list(s, format, arguments);
    va_end(arguments);
}

const char *strbuf_text(const strbuf *s) {
    return s->data ? s->data : "";
}

void strbuf_clear(strbuf *s) {
    s->length = 0;
    if (s->data) s->data[0] = '\0';
}

void strbuf_free(strbuf *s) {
    free(s->data);
    *s = (strbuf){0};
}

short_text show_hash(uint64_t hash) {
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%016" PRIx64, hash);
    return shown;
}

short_text show_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT(units); unit++) amount /= 1024;
    short_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.*f %s", unit > 0, amount, units[unit]);
    return shown;
}
