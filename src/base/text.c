#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16, BYTES_JUDGED = 64 };

typedef struct encoding {
    const char *mark;
    size_t unit; /* bytes in a code unit, and in the mark */
    bool big_endian;
} encoding;

struct text_reader {
    byte_source *source;
    encoding encoding;
    uint32_t high_surrogate; /* waits for its partner, or is 0 */
    strbuf decoded;
    size_t start; /* of the next line in `decoded` */
    int64_t lines;
    bool after_cr, ended;
    uint8_t chunk[CHUNK_BYTES];
};

static bool starts_with(const byte_source *source, const char *magic, size_t length) {
    size_t count;
    const uint8_t *head = source_head(source, &count);
    return count >= length && memcmp(head, magic, length) == 0;
}

static encoding encoding_of(const byte_source *source) {
    static const encoding marked[] = {
        {"\xFF\xFE\0\0", 4, false},
        {"\0\0\xFE\xFF", 4, true},
        {"\xFF\xFE", 2, false},
        {"\xFE\xFF", 2, true},
    };
    for (size_t i = 0; i < COUNT(marked); i++)
        if (starts_with(source, marked[i].mark, marked[i].unit)) return marked[i];
    return (encoding){.unit = 1};
}

static keel_status refuse_binary(const byte_source *source, keel_error *error) {
    static const struct {
        const char *magic, *name;
    } formats[] = {
        {"PK\3\4", "a zip archive or an .xlsx workbook; unpack it, or save it as CSV"},
        {"\xD0\xCF\x11\xE0", "an .xls workbook; save it as CSV"},
        {"PAR1\x15", "a Parquet file; save it as CSV"},
        {"\x93NUMPY", "a NumPy array; save it as CSV"},
        {"\xFD\x37zXZ", "packed with xz; unpack it, or use gzip"},
        {"BZh91AY", "packed with bzip2; unpack it, or use gzip"},
        {"\x28\xB5\x2F\xFD", "packed with zstd; unpack it, or use gzip"},
        {"\x89PNG", "a PNG image, and text is wanted"},
        {"\xFF\xD8\xFF", "a JPEG image, and text is wanted"},
    };
    const char *path = source_path(source);
    for (size_t i = 0; i < COUNT(formats); i++)
        if (starts_with(source, formats[i].magic, strlen(formats[i].magic)))
            return fail(error, KEEL_EINPUT, "%s is %s", path, formats[i].name);
    size_t count, zeros = 0;
    const uint8_t *head = source_head(source, &count);
    for (size_t i = 0; i < count && i < BYTES_JUDGED; i++) zeros += head[i] == 0;
    if (zeros < 2) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s: the encoding cannot be told: it is binary, or UTF-16 with no byte order mark; "
                "save it as UTF-8",
                path);
}

keel_status text_open(byte_source *source, text_reader **reader, keel_error *error) {
    *reader = NULL;
    encoding found = encoding_of(source);
    if (found.unit == 1) TRY(refuse_binary(source, error));
    *reader = calloc(1, sizeof **reader);
    if (!*reader) return fail_memory(error);
    (*reader)->source = source;
    (*reader)->encoding = found;
    return KEEL_OK;
}

void text_close(text_reader *reader) {
    if (!reader) return;
    strbuf_free(&reader->decoded);
    free(reader);
}

/* Stands for damaged UTF-16 or UTF-32. It is never valid UTF-8, so its line gets a fault. */
static void append_damage(text_reader *t) {
    strbuf_append(&t->decoded, "\xFF", 1);
}

static void append_character(text_reader *t, uint32_t c) {
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t tail = (size_t)(c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    char bytes[4];
    for (size_t i = tail; i > 0; i--, c >>= 6) bytes[i] = (char)(0x80 | (c & 0x3F));
    bytes[0] = (char)(leads[tail] | c);
    strbuf_append(&t->decoded, bytes, tail + 1);
}

static void append_unit(text_reader *t, uint32_t unit) {
    uint32_t high = t->high_surrogate;
    t->high_surrogate = unit >> 10 == 0xD800 >> 10 ? unit : 0;
    if (high && unit >> 10 == 0xDC00 >> 10) {
        append_character(t, 0x10000 + ((high & 0x3FF) << 10) + (unit & 0x3FF));
        return;
    }
    if (high || unit > 0x10FFFF) append_damage(t);
    if (!t->high_surrogate && unit <= 0x10FFFF) append_character(t, unit);
}

static void append_wide(text_reader *t, size_t bytes) {
    size_t size = t->encoding.unit;
    for (size_t at = 0; at + size <= bytes; at += size) {
        uint32_t unit = 0;
        for (size_t i = 0; i < size; i++)
            unit = unit << 8 | t->chunk[at + (t->encoding.big_endian ? i : size - 1 - i)];
        append_unit(t, unit);
    }
    if (t->ended && (bytes % size != 0 || t->high_surrogate)) append_damage(t);
}

/* Drops the lines that were handed out, and decodes another chunk. */
static keel_status decode_more(text_reader *t, keel_error *error) {
    if (t->start > 0) {
        t->decoded.length -= t->start;
        memmove(t->decoded.data, t->decoded.data + t->start, t->decoded.length + 1);
        t->start = 0;
    }
    size_t got;
    TRY(source_read(t->source, t->chunk, sizeof t->chunk, &got, error));
    t->ended = got < sizeof t->chunk;
    if (t->encoding.unit == 1)
        strbuf_append(&t->decoded, (const char *)t->chunk, got);
    else
        append_wide(t, got);
    return t->decoded.failed ? fail_memory(error) : KEEL_OK;
}

/* Decodes until the next line is whole, and gives its length. */
static keel_status find_line_end(text_reader *t, size_t *length, keel_error *error) {
    for (*length = 0;;) {
        const char *text = strbuf_text(&t->decoded);
        if (t->after_cr && t->start < t->decoded.length) {
            t->start += text[t->start] == '\n';
            t->after_cr = false;
        }
        *length += strcspn(text + t->start + *length, "\r\n");
        if (*length > TEXT_MAX_LINE)
            return fail(error, KEEL_EINPUT, "%s:%" PRId64 ": the line is longer than %s",
                        source_path(t->source), t->lines + 1, show_bytes(TEXT_MAX_LINE).text);
        size_t end = t->start + *length;
        if (end == t->decoded.length) {
            if (t->ended) return KEEL_OK;
            TRY(decode_more(t, error));
        } else if (text[end] == '\0') {
            ++*length;
        } else {
            return KEEL_OK;
        }
    }
}

static const char *fault_of(const text_reader *t, const char *text, size_t length) {
    if (memchr(text, '\0', length)) return "the line holds a NUL byte, so it is not text";
    if (text_is_utf8(text, length)) return NULL;
    if (t->encoding.unit > 1) return "the line is not in the encoding that the file's mark names";
    return "the line is not UTF-8, and its encoding cannot be told; save the file as UTF-8";
}

keel_status text_next_line(text_reader *reader, text_line *line, keel_error *error) {
    *line = (text_line){0};
    size_t length;
    TRY(find_line_end(reader, &length, error));
    if (reader->start == reader->decoded.length) return KEEL_OK;
    char *text = reader->decoded.data + reader->start;
    reader->after_cr = text[length] == '\r';
    reader->start += length + (text[length] != '\0');
    text[length] = '\0';
    /* Files that were joined have a mark in the middle too. */
    while (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3, length -= 3;
    *line = (text_line){text, length, ++reader->lines, fault_of(reader, text, length)};
    return KEEL_OK;
}

keel_status text_next_piece(text_reader *reader, const char **text, size_t *length,
                            keel_error *error) {
    bool is_first = reader->start == 0;
    keel_status status = reader->ended ? KEEL_OK : decode_more(reader, error);
    *text = strbuf_text(&reader->decoded) + reader->start;
    *length = reader->decoded.length - reader->start;
    reader->start = reader->decoded.length;
    while (is_first && strncmp(*text, "\xEF\xBB\xBF", 3) == 0) *text += 3, *length -= 3;
    return status;
}

static keel_status join_lines(text_reader *t, size_t limit, strbuf *whole, keel_error *error) {
    const char *path = source_path(t->source);
    for (;;) {
        text_line line;
        TRY(text_next_line(t, &line, error));
        if (!line.text) return whole->failed ? fail_memory(error) : KEEL_OK;
        if (line.fault)
            return fail(error, KEEL_EINPUT, "%s:%" PRId64 ": %s", path, line.number, line.fault);
        if (whole->length + line.length > limit)
            return fail(error, KEEL_EINPUT, "%s is larger than %s, the limit for such a file", path,
                        show_bytes(limit).text);
        strbuf_append(whole, line.text, line.length);
        strbuf_append(whole, "\n", 1);
    }
}

keel_status text_read_file(arena *a, const char *path, size_t limit, char **text,
                           keel_error *error) {
    byte_source *source;
    TRY(source_open(path, &source, error));
    text_reader *reader;
    strbuf whole = {0};
    keel_status status = text_open(source, &reader, error);
    if (status == KEEL_OK) status = join_lines(reader, limit, &whole, error);
    if (status == KEEL_OK) {
        *text = arena_text(a, strbuf_text(&whole));
        if (!*text) status = fail_memory(error);
    }
    strbuf_free(&whole);
    text_close(reader);
    source_close(source);
    return status;
}
