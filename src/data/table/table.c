#include "data/table/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PREVIEW_ROWS = 1000, PREVIEW_BYTES = 1 << 20, PREVIEW_LEAST_ROWS = 8 };

/* At equal scores, the earlier one wins. */
static const struct {
    char separator;
    const char *name;
} separators[] = {
    {',', "commas"}, {'\t', "tabs"}, {';', "semicolons"}, {'|', "bars"}, {' ', "blanks"}};

static keel_status read_preview(row_reader *reader, char separator, preview *p, keel_error *error) {
    arena_free(&p->memory);
    *p = (preview){.separator = separator};
    p->rows = ARENA_NEW(&p->memory, row, PREVIEW_ROWS);
    if (!p->rows) return fail_memory(error);
    reader->separator = separator;
    reader->position = 0;
    for (size_t bytes = 0; p->count < PREVIEW_ROWS; p->count++) {
        if (bytes >= PREVIEW_BYTES && p->count >= PREVIEW_LEAST_ROWS) break;
        row *r = &p->rows[p->count];
        TRY(rows_next(reader, r, error));
        if (r->line == 0) break;
        if (!row_keep(&p->memory, r)) return fail_memory(error);
        bytes += r->bytes;
    }
    p->width = guess_width(p);
    return KEEL_OK;
}

/* Leaves the preview cut by the best separator. */
static keel_status choose_separator(table *t, size_t *best, keel_error *error) {
    double best_score = 0;
    bool tabs_suffice = false;
    *best = 0;
    for (size_t i = 0; i < COUNT(separators); i++) {
        TRY(read_preview(&t->reader, separators[i].separator, &t->head, error));
        /* Blanks include tabs, so they can seem to fit a table that tabs alone explain. */
        if (t->head.separator == '\t') tabs_suffice = guess_is_fully_cut(&t->head);
        double score = t->head.separator == ' ' && tabs_suffice ? 0 : guess_score(&t->head);
        if (score > best_score) best_score = score, *best = i;
    }
    t->is_libsvm = libsvm_recognise(&t->head); /* blanks were tried last */
    if (t->is_libsvm) return KEEL_OK;
    return read_preview(&t->reader, separators[*best].separator, &t->head, error);
}

static keel_status check_width(const table *t, keel_error *error) {
    if (t->width <= DATA_MAX_COLUMNS) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s has more than %d columns, which is the limit", t->path,
                DATA_MAX_COLUMNS);
}

static keel_status fail_row(const table *t, const row *r, keel_error *error) {
    return fail(error, KEEL_EINPUT, "%s:%" PRId64 ": %s", t->path, r->line, r->fault);
}

static keel_status open_libsvm(table *t, const data_schema *known, keel_error *error) {
    t->reader.position = 0;
    TRY(libsvm_lay_out(&t->libsvm, &t->head.memory, &t->reader, known, error));
    t->reader.position = 0;
    t->width = t->padded_width = t->libsvm.width;
    t->names = t->libsvm.names;
    t->numbers = (number_style){.mark = '.'};
    /* Only the labels are left to judge. */
    t->head.width = 1;
    for (size_t i = 0; i < t->head.count; i++) {
        row *r = &t->head.rows[i];
        r->count = r->filled = !r->fault && !row_is_comment(r);
    }
    TRY(check_width(t, error));
    report_notice(t->reporter, "%s: LIBSVM lines with %zu features", t->path, t->width - 1);
    return KEEL_OK;
}

static keel_status take_names(table *t, const row *header, keel_error *error) {
    if (header->fault) return fail_row(t, header, error);
    if (!row_fits(header, t->width))
        return fail(error, KEEL_EINPUT,
                    "%s:%" PRId64 ": the header has %zu names, and the rows below have %zu cells",
                    t->path, header->line, header->filled, t->width);
    t->names = ARENA_NEW(&t->head.memory, const char *, t->padded_width);
    if (!t->names) return fail_memory(error);
    for (size_t i = 0; i < t->padded_width; i++) t->names[i] = header_name(header, i);
    return KEEL_OK;
}

static void report_layout(const table *t, const char *separator, table_spelling spelling,
                          table_top top) {
    strbuf text = {0};
    strbuf_format(&text, "%s: %zu columns separated by %s", t->path, t->width, separator);
    if (spelling.header == DATA_HEADER_AUTO && top.header)
        strbuf_format(&text, "; line %" PRId64 " is a header (--header no)", top.header->line);
    else if (spelling.header == DATA_HEADER_AUTO)
        strbuf_format(&text, "; no header (--header yes)");
    if (spelling.decimal == DATA_DECIMAL_AUTO && t->numbers.mark == ',')
        strbuf_format(&text, "; decimal commas (--decimal point)");
    else if (spelling.decimal == DATA_DECIMAL_AUTO && t->numbers.mark && t->head.separator == ';')
        strbuf_format(&text, "; decimal points (--decimal comma)");
    size_t titles = top.first_data - (top.header != NULL);
    if (titles > 0)
        strbuf_format(&text, "; skipping %zu title row%s", titles, titles > 1 ? "s" : "");
    report_notice(t->reporter, "%s", strbuf_text(&text));
    strbuf_free(&text);
}

/* The first row that cannot be decoded, above the first that is certainly part of the table. It
 * may be the header, so nothing else can be trusted. */
static const row *undecodable_top(const preview *p, const row *header) {
    FOR_EACH (const row, r, p->rows, p->count) {
        if (r->undecodable) return r;
        if (header ? r == header : row_fits(r, p->width) && r->filled > 1) break;
    }
    return NULL;
}

static keel_status open_separated(table *t, const char *separator, table_spelling spelling,
                                  const data_schema *known, keel_error *error) {
    preview *p = &t->head;
    t->width = p->width;
    TRY(check_width(t, error));
    table_top top;
    if (!guess_top(p, spelling.header, known, &top)) return fail_memory(error);
    const row *bad = undecodable_top(p, top.header);
    if (!bad && t->width == 0 && p->count > 0 && p->rows[0].fault) bad = &p->rows[0];
    if (bad) return fail_row(t, bad, error);
    if (t->width == 0) return fail(error, KEEL_EINPUT, "%s has no rows", t->path);

    t->padded_width = DATA_MAX_COLUMNS;
    for (size_t i = 0; i < p->count; i++)
        if (row_fits(&p->rows[i], t->width) && p->rows[i].count < t->padded_width)
            t->padded_width = p->rows[i].count;
    if (top.header) TRY(take_names(t, top.header, error));
    if (top.first_data < p->count) t->reader.position = p->rows[top.first_data].position;
    p->rows += top.first_data;
    p->count -= top.first_data;
    t->numbers = guess_number_style(p, spelling.decimal);
    t->default_label = t->width - 1;
    report_layout(t, separator, spelling, top);
    return KEEL_OK;
}

keel_status table_open(table *t, byte_source *source, table_spelling spelling,
                       const data_schema *known, reporter *r, keel_error *error) {
    *t = (table){.path = source_path(source), .reporter = r};
    TRY(rows_open(&t->reader, source, error));
    if (known && known->column_count == 0)
        return fail(error, KEEL_EINPUT, "%s is not an IDX file, and the model takes images",
                    t->path);
    t->reader.holding = true;
    size_t best;
    TRY(choose_separator(t, &best, error));
    if (t->is_libsvm)
        TRY(open_libsvm(t, known, error));
    else
        TRY(open_separated(t, separators[best].name, spelling, known, error));
    t->reader.holding = false;
    return KEEL_OK;
}

static keel_status next_libsvm(table *t, row *next, keel_error *error) {
    do TRY(rows_next(&t->reader, next, error));
    while (row_is_comment(next));
    if (next->line == 0 || next->fault) return KEEL_OK;
    size_t ignored = t->libsvm.ignored;
    libsvm_expand(&t->libsvm, next);
    if (ignored == 0 && t->libsvm.ignored > 0)
        report_warning(t->reporter,
                       "%s:%" PRId64 ": ignoring features beyond the model's %zu, here and below",
                       t->path, next->line, t->width - 1);
    return KEEL_OK;
}

keel_status table_next(table *t, row *next, keel_error *error) {
    if (t->is_libsvm) return next_libsvm(t, next, error);
    TRY(rows_next(&t->reader, next, error));
    if (next->line == 0 || next->fault || row_fits(next, t->width)) return KEEL_OK;
    size_t cells = next->count < t->width ? next->count : next->filled;
    (void)snprintf(t->fault.text, sizeof t->fault.text,
                   "the row has %zu cell%s, and the table has %zu columns", cells,
                   cells == 1 ? "" : "s", t->width);
    next->fault = t->fault.text;
    return KEEL_OK;
}

column_content table_content(const table *t, size_t column) {
    return t->is_libsvm && column > 0 ? CONTENT_NUMBERS : guess_content(&t->head, column);
}

size_t table_peak_bytes(const table *t) {
    return t->head.memory.bytes + t->reader.peak_bytes + 2 * t->reader.cut.capacity +
           t->reader.cell_capacity * sizeof(cell);
}

void table_close(table *t) {
    rows_close(&t->reader);
    arena_free(&t->head.memory);
    strbuf_free(&t->libsvm.fault);
}
