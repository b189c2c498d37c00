#include "data/table/rows.h"

#include <stdlib.h>
#include <string.h>

#include "data/schema.h"

/* How far a quoted cell may run before its quote counts as never closed. */
enum { QUOTED_LINES = 1000, QUOTED_BYTES = 1 << 20 };

typedef enum cut_result { CUT_DONE, CUT_QUOTE_OPEN, CUT_QUOTE_BROKEN } cut_result;

/* Copies cells from `at` to `out`. None grows, and its NUL takes the place of its separator. */
typedef struct cutter {
    const char *at;
    char *out;
    char separator;
} cutter;

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static const char *skip_blanks(const char *at, char separator) {
    while (*at == ' ' || (*at == '\t' && separator != '\t')) at++;
    return at;
}

static bool ends_cell(char c, char separator) {
    return c == '\0' || c == separator || (separator == ' ' && c == '\t');
}

/* The bytes of the blank or no-break space at `at`, or 0. */
static size_t space_length(const char *at) {
    if (is_blank(*at)) return 1;
    return at[0] == '\xC2' && at[1] == '\xA0' ? 2 : 0;
}

static cell end_cell(cutter *c, char *end, bool quoted) {
    char *text = c->out;
    c->out = end + 1;
    *end = '\0';
    for (size_t size; (size = space_length(text)) > 0;) text += size;
    while (end > text && (is_blank(end[-1]) || (end - text >= 2 && space_length(end - 2) == 2)))
        end -= is_blank(end[-1]) ? 1 : 2;
    *end = '\0';
    return (cell){text, (uint32_t)(end - text), quoted};
}

static cell cut_plain(cutter *c) {
    const char *at = c->at;
    char *end = c->out;
    for (char separator = c->separator; !ends_cell(*at, separator);) *end++ = *at++;
    c->at = at;
    return end_cell(c, end, false);
}

static cut_result cut_quoted(cutter *c, cell *cut) {
    const char *at = c->at + 1;
    char *end = c->out;
    for (; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1) {
        if (*at == '\0') return CUT_QUOTE_OPEN;
        *end++ = *at;
    }
    at = c->separator == ' ' ? at + 1 : skip_blanks(at + 1, c->separator);
    if (ends_cell(*at, c->separator)) {
        c->at = at;
        *cut = end_cell(c, end, true);
        return CUT_DONE;
    }
    if (memchr(c->at, '\n', (size_t)(at - c->at))) return CUT_QUOTE_BROKEN;
    *cut = cut_plain(c); /* as in: "Hello" she said */
    return CUT_DONE;
}

static cut_result cut_cells(cutter c, row *r) {
    r->count = r->filled = 0;
    while (r->count <= DATA_MAX_COLUMNS) {
        c.at = skip_blanks(c.at, c.separator);
        if (c.separator == ' ' && *c.at == '\0') break;
        cell *next = &r->cells[r->count++];
        if (*c.at == '"') {
            cut_result result = cut_quoted(&c, next);
            if (result != CUT_DONE) return result;
        } else {
            *next = cut_plain(&c);
        }
        if (next->length > 0) r->filled = r->count;
        if (*c.at++ == '\0') break;
    }
    return CUT_DONE;
}

static keel_status cut_text(row_reader *reader, const char *text, size_t length, row *r,
                            cut_result *result, keel_error *error) {
    size_t most = (size_t)min_i64((int64_t)length, DATA_MAX_COLUMNS) + 1;
    if (most > reader->cell_capacity) {
        cell *cells = realloc(reader->cells, most * sizeof *cells);
        if (!cells) return fail_memory(error);
        reader->cells = cells;
        reader->cell_capacity = most;
    }
    if (length >= reader->cut.length) {
        strbuf_clear(&reader->cut);
        strbuf_append(&reader->cut, text, length + 1); /* only to make room */
        if (reader->cut.failed) return fail_memory(error);
    }
    r->cells = reader->cells;
    r->bytes = length;
    *result = cut_cells((cutter){text, reader->cut.data, reader->separator}, r);
    return KEEL_OK;
}

static size_t held_bytes(const text_line *line) {
    return line->length + 2 * sizeof *line;
}

static keel_status hold_line(row_reader *reader, text_line line, keel_error *error) {
    if (reader->line_count == reader->line_capacity) {
        size_t capacity = 2 * reader->line_capacity + 8;
        text_line *lines = realloc(reader->lines, capacity * sizeof *lines);
        if (!lines) return fail_memory(error);
        reader->lines = lines;
        reader->line_capacity = capacity;
    }
    char *copy = malloc(line.length + 1);
    if (!copy) return fail_memory(error);
    line.text = memcpy(copy, line.text, line.length + 1);
    reader->lines[reader->line_count++] = line;
    reader->line_bytes += held_bytes(&line);
    if (reader->line_bytes > reader->peak_bytes) reader->peak_bytes = reader->line_bytes;
    return KEEL_OK;
}

/* The line at a position, which has no text past the end of the file. */
static keel_status line_at(row_reader *reader, size_t position, text_line *line,
                           keel_error *error) {
    while (position >= reader->line_count) {
        TRY(text_next_line(reader->text, line, error));
        if (!line->text) return KEEL_OK;
        if (line->length > 0) TRY(hold_line(reader, *line, error));
    }
    *line = reader->lines[position];
    return KEEL_OK;
}

static void drop_lines(row_reader *reader, size_t count) {
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) {
        reader->line_bytes -= held_bytes(&reader->lines[i]);
        free(reader->lines[i].text);
    }
    reader->line_count -= count;
    memmove(reader->lines, reader->lines + count, reader->line_count * sizeof *reader->lines);
    reader->position = 0;
}

/* What a line does to a quote that is open where it starts. */
static keel_status cut_within_quote(row_reader *reader, text_line line, cut_result *result,
                                    keel_error *error) {
    strbuf *quoted = &reader->joined;
    strbuf_clear(quoted);
    strbuf_append(quoted, "\"\n", 2);
    strbuf_append(quoted, line.text, line.length);
    if (quoted->failed) return fail_memory(error);
    return cut_text(reader, quoted->data, quoted->length, &(row){0}, result, error);
}

/* Gives the position after the line that closes the quote of line `first`, or 0. Every line of a
 * file may close one quote and open another, so no line is searched for more than one row. */
static keel_status find_closing(row_reader *reader, int64_t first, size_t *end, keel_error *error) {
    *end = 0;
    if (first < reader->unclosed.last) return KEEL_OK;
    size_t position = reader->position;
    int64_t last = first;
    cut_result result = CUT_QUOTE_OPEN;
    for (size_t bytes = 0; result == CUT_QUOTE_OPEN && bytes < QUOTED_BYTES;) {
        text_line line;
        TRY(line_at(reader, position++, &line, error));
        if (!line.text || line.fault || line.number - first > QUOTED_LINES) break;
        bytes += (size_t)(line.number - last) + line.length;
        last = line.number;
        TRY(cut_within_quote(reader, line, &result, error));
    }
    if (result == CUT_DONE)
        *end = position;
    else
        reader->unclosed = (line_span){first, last};
    return KEEL_OK;
}

/* Joins further lines to a row whose quote is open. If that does not close it, only the first line
 * is lost. */
static keel_status close_quote(row_reader *reader, text_line line, row *r, keel_error *error) {
    size_t end;
    TRY(find_closing(reader, line.number, &end, error));
    if (end == 0) {
        r->fault = "a quote is never closed";
        r->count = r->filled = 0;
        return KEEL_OK;
    }
    strbuf *joined = &reader->joined;
    strbuf_clear(joined);
    strbuf_append(joined, line.text, line.length);
    for (int64_t number = line.number; reader->position < end;) {
        line = reader->lines[reader->position++];
        for (; number < line.number; number++) strbuf_append(joined, "\n", 1);
        strbuf_append(joined, line.text, line.length);
    }
    if (joined->failed) return fail_memory(error);
    return cut_text(reader, joined->data, joined->length, r, &(cut_result){CUT_DONE}, error);
}

keel_status rows_next(row_reader *reader, row *next, keel_error *error) {
    do {
        if (!reader->holding && 2 * reader->position >= reader->line_count)
            drop_lines(reader, reader->position);
        text_line line;
        TRY(line_at(reader, reader->position, &line, error));
        *next = (row){.line = line.number,
                      .fault = line.fault,
                      .undecodable = line.fault != NULL,
                      .position = reader->position};
        if (!line.text) return KEEL_OK;
        reader->position++;
        if (line.number <= reader->unclosed.first) reader->unclosed = (line_span){0}; /* rewound */
        if (line.fault) return KEEL_OK;
        cut_result result;
        TRY(cut_text(reader, line.text, line.length, next, &result, error));
        if (result != CUT_DONE) TRY(close_quote(reader, line, next, error));
    } while (next->filled == 0 && !next->fault);
    return KEEL_OK;
}

keel_status rows_open(row_reader *reader, byte_source *source, keel_error *error) {
    *reader = (row_reader){.separator = ','};
    return text_open(source, &reader->text, error);
}

void rows_close(row_reader *reader) {
    drop_lines(reader, reader->line_count);
    free(reader->lines);
    free(reader->cells);
    strbuf_free(&reader->joined);
    strbuf_free(&reader->cut);
    text_close(reader->text);
    *reader = (row_reader){0};
}

bool row_keep(arena *a, row *r) {
    if (r->count == 0) return true;
    const cell *last = &r->cells[r->count - 1];
    const char *start = r->cells[0].text;
    const char *texts = arena_copy(a, start, (size_t)(last->text - start) + last->length + 1);
    r->cells = arena_copy(a, r->cells, r->count * sizeof *r->cells);
    if (!texts || !r->cells) return false;
    for (size_t i = 0; i < r->count; i++) r->cells[i].text = texts + (r->cells[i].text - start);
    return true;
}
