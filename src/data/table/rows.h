/* Cutting lines into rows of cells, with CSV's quotes. Rows that hold nothing are passed over. */
#ifndef KEEL_DATA_TABLE_ROWS_H
#define KEEL_DATA_TABLE_ROWS_H

#include "base/text.h"
#include "data/table/cells.h"

typedef struct row {
    int64_t line; /* where it starts; 0 after the last row */
    cell *cells;
    size_t count;      /* stops at DATA_MAX_COLUMNS + 1 */
    size_t filled;     /* `count`, less the empty cells at the end */
    const char *fault; /* why it cannot be read, or NULL */
    bool undecodable;  /* the fault is in its encoding */
    size_t position, bytes;
} row;

typedef struct line_span {
    int64_t first, last;
} line_span;

/* While `holding` is set, lines stay in memory, and setting `position` to that of an earlier row
 * goes back to it. So a pipe can be tried with several separators. */
typedef struct row_reader {
    char separator; /* ' ' stands for any run of spaces and tabs */
    bool holding;
    size_t position;
    size_t peak_bytes;

    text_reader *text;
    text_line *lines; /* read ahead or held; never empty ones */
    size_t line_count, line_capacity, line_bytes;
    line_span unclosed; /* where a closing quote was last sought in vain */
    strbuf joined, cut;
    cell *cells;
    size_t cell_capacity;
} row_reader;

/* Needs rows_close(), also after a failure. */
keel_status rows_open(row_reader *reader, byte_source *source, keel_error *error);
/* The cells last until the next call. */
keel_status rows_next(row_reader *reader, row *next, keel_error *error);
void rows_close(row_reader *reader);

/* Makes a row's cells last as long as the arena. False when memory runs out. */
bool row_keep(arena *a, row *r);

static inline bool row_fits(const row *r, size_t width) {
    return !r->fault && r->filled <= width && width <= r->count;
}

static inline bool row_is_comment(const row *r) {
    return r->count > 0 && r->cells[0].text[0] == '#';
}

#endif
