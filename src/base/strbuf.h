/* Text that grows. Start from {0}. When memory runs out, `failed` is set and appends do nothing. */
#ifndef KEEL_BASE_STRBUF_H
#define KEEL_BASE_STRBUF_H

#include <stdarg.h>

#include "base/common.h"

typedef struct strbuf {
    char *data;
    size_t length, capacity;
    bool failed;
} strbuf;

void strbuf_append(strbuf *s, const char *bytes, size_t count);
void strbuf_format(strbuf *s, const char *format, ...) PRINTF_LIKE(2, 3);
void strbuf_format_list(strbuf *s, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* Always a valid string. */
const char *strbuf_text(const strbuf *s);
/* Empties the text and keeps its memory. */
void strbuf_clear(strbuf *s);
void strbuf_free(strbuf *s);

/* A short text returned by value, for use inside one call: show_bytes(n).text. */
typedef struct short_text {
    char text[160];
} short_text;

/* Like "1.5 MiB". */
short_text show_bytes(uint64_t bytes);
/* Sixteen hexadecimal digits. */
short_text show_hash(uint64_t hash);

#endif
