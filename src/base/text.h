/* Reading the text files that users bring, from a disk or a pipe. Gzip is told by content, UTF-16
 * and UTF-32 by their byte order mark, and lines may end in LF, CRLF or CR. What comes out is
 * always valid UTF-8 with no NUL inside: any other encoding is an error, never a guess. */
#ifndef KEEL_BASE_TEXT_H
#define KEEL_BASE_TEXT_H

#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/text_source.h"

enum { TEXT_MAX_LINE = 16 << 20 };

typedef struct text_reader text_reader;

typedef struct text_line {
    char *text; /* NULL after the last line; the caller may change it, until the next call */
    size_t length;
    int64_t number; /* from 1 */
    /* Why the line is not text, or NULL. Reading may go on after such a line. */
    const char *fault;
} text_line;

/* The source must outlive the reader. Memory grows with the longest line, not with the file. */
keel_status text_open(byte_source *source, text_reader **reader, keel_error *error);
/* The next line, without its ending. */
keel_status text_next_line(text_reader *reader, text_line *line, keel_error *error);
/* The next bytes, for a format that has no lines: decoded, but not checked, and cut anywhere. They
 * are valid until the next call, and `length` is 0 only at the end. */
keel_status text_next_piece(text_reader *reader, const char **text, size_t *length,
                            keel_error *error);
void text_close(text_reader *reader);

/* A whole file, each line ended by LF. Refuses one of more than `limit` bytes. */
keel_status text_read_file(arena *a, const char *path, size_t limit, char **text,
                           keel_error *error);

bool text_is_utf8(const char *text, size_t length);

typedef struct text_character {
    char text[sizeof "\\xFF"];
} text_character;

/* These two make UTF-8 of a text that may not be, such as a path: a stray byte becomes an escape
 * like \xE9. The first takes one character from a text that is not empty. */
text_character text_take_character(const char **text);
void text_append_utf8(strbuf *s, const char *text);

/* Users' text, fit for a message: control characters, direction overrides and bytes that are not
 * UTF-8 become escapes, and a long text is cut and ends in "...". */
short_text show_text(const char *text);

#endif
