#include "data/table/guess.h"

#include <string.h>

#include "base/text_number.h"
#include "data/dictionary.h"

enum { MANY_VALUES = 20 };

static size_t rows_fitting(const preview *p, size_t width) {
    size_t count = 0;
    for (size_t i = 0; i < p->count; i++) count += row_fits(&p->rows[i], width);
    return count;
}

size_t guess_width(const preview *p) {
    size_t width = 0, most = 0;
    for (size_t i = 0; i < p->count; i++) {
        size_t filled = p->rows[i].filled;
        if (filled == width || (row_is_comment(&p->rows[i]) && filled == 1)) continue;
        size_t fitting = rows_fitting(p, filled);
        if (fitting > most || (fitting == most && filled > width)) width = filled, most = fitting;
    }
    return width;
}

/* Even rows count most. Then numbers speak for a separator, and another separator left inside a
 * cell speaks against it: that is what tells "1,5;2,5" from "1,5,2,5". */
double guess_score(const preview *p) {
    if (p->width < 2) return 0;
    int64_t points = 0, fitting = 0;
    for (size_t i = 0; i < p->count; i++) {
        const row *r = &p->rows[i];
        if (!row_fits(r, p->width)) continue;
        fitting++;
        for (size_t j = 0; j < p->width; j++) {
            if (cell_kind_of(r->cells[j]) == CELL_NUMBER)
                points++;
            else if (!r->cells[j].quoted && strpbrk(r->cells[j].text, ",;\t|"))
                points--;
        }
    }
    double evenness = (double)fitting / (double)p->count;
    return evenness * (2 + (double)points / (double)fitting / (double)p->width);
}

static bool is_run_of_numbers(cell c) {
    size_t first = strcspn(c.text, " ");
    return first < c.length && c.text[strspn(c.text, "0123456789+-eE., ")] == '\0' &&
           parse_number(c.text, first, '.', &(double){0});
}

bool guess_is_fully_cut(const preview *p) {
    size_t i = 0;
    while (i < p->count && !row_fits(&p->rows[i], p->width)) i++;
    for (; i < p->count; i++) {
        if (!row_fits(&p->rows[i], p->width)) return false;
        for (size_t j = 0; j < p->width; j++)
            if (is_run_of_numbers(p->rows[i].cells[j])) return false;
    }
    return p->width >= 2;
}

/* ---- Columns ---- */

/* Counts cells, and their distinct values up to MANY_VALUES. */
typedef struct tally {
    size_t cells, distinct;
    const char *seen[MANY_VALUES];
} tally;

static void tally_add(tally *t, const char *text) {
    t->cells++;
    if (t->distinct == MANY_VALUES) return;
    for (size_t i = 0; i < t->distinct; i++)
        if (strcmp(t->seen[i], text) == 0) return;
    t->seen[t->distinct++] = text;
}

column_content guess_content(const preview *p, size_t column) {
    tally kinds[CELL_WORD + 1] = {{0}};
    for (size_t i = 0; i < p->count; i++) {
        if (!row_fits(&p->rows[i], p->width)) continue;
        cell c = p->rows[i].cells[column];
        tally_add(&kinds[cell_kind_of(c)], c.text);
    }
    const tally *numbers = &kinds[CELL_NUMBER], *amounts = &kinds[CELL_AMOUNT];
    const tally *words = &kinds[CELL_WORD];
    size_t numeric = numbers->cells + amounts->cells;
    if (numeric + words->cells == 0) return CONTENT_NONE;
    /* A few amounts, such as "36 months" and "60 months", are categories. */
    if (numbers->cells == 0 && amounts->distinct < MANY_VALUES / 2) return CONTENT_TEXT;
    /* Measurements, however many cells say "unknown". */
    if (numbers->distinct == MANY_VALUES && words->distinct <= 3) return CONTENT_NUMBERS;
    /* Codes, of which some happen to be all digits. */
    if (words->distinct == MANY_VALUES && 4 * words->cells >= numeric) return CONTENT_TEXT;
    return numeric >= words->cells ? CONTENT_NUMBERS : CONTENT_TEXT;
}

/* What the cells show of one decimal mark. */
typedef struct mark_evidence {
    size_t certain; /* numbers only with this mark */
    size_t either;  /* 1.234: decimals with this mark, whole numbers with the other */
    bool grouped;
} mark_evidence;

static void weigh_mark(mark_evidence *e, cell c, char mark) {
    double value;
    number_form with_it = cell_number_form(c, mark, &value);
    number_form with_other = cell_number_form(c, mark == '.' ? ',' : '.', &value);
    e->certain += with_it != NUMBER_NONE && with_other == NUMBER_NONE;
    e->either += with_other == NUMBER_AMBIGUOUS;
    e->grouped |= with_it == NUMBER_GROUPED && with_other == NUMBER_NONE;
}

number_style guess_number_style(const preview *p, data_decimal decimal) {
    if (decimal != DATA_DECIMAL_AUTO)
        return (number_style){decimal == DATA_DECIMAL_COMMA ? ',' : '.', true};
    mark_evidence point = {0}, comma = {0};
    for (size_t i = 0; i < p->count; i++) {
        for (size_t j = 0; j < p->rows[i].count; j++) {
            weigh_mark(&point, p->rows[i].cells[j], '.');
            weigh_mark(&comma, p->rows[i].cells[j], ',');
        }
    }
    if (comma.certain > point.certain) return (number_style){',', comma.grouped};
    if (point.certain > 0) return (number_style){'.', point.grouped || p->separator == ','};
    if (point.either > 0) return (number_style){'.', false};
    /* Semicolons are used so that commas are free for decimals. */
    if (comma.either > 0 && p->separator == ';') return (number_style){',', false};
    return (number_style){p->separator == ',' ? '.' : 0, false};
}

/* ---- Titles and the header ---- */

typedef struct header_judge {
    const preview *all;
    const data_schema *known;
    dictionary names, values; /* of `known` */
} header_judge;

typedef struct votes {
    size_t header, data, numeric_columns;
} votes;

static size_t cells_in_use(const row *r) {
    size_t count = 0;
    for (size_t i = 0; i < r->filled; i++) count += r->cells[i].length > 0;
    return count;
}

static size_t number_cells(const row *r) {
    size_t count = 0;
    for (size_t i = 0; i < r->filled; i++) count += cell_kind_of(r->cells[i]) == CELL_NUMBER;
    return count;
}

/* Half empty, as a title is when a spreadsheet has padded it to the table's width. */
static bool is_sparse(const row *r, size_t width) {
    return 2 * cells_in_use(r) <= width && (width > 2 || r->filled == 1);
}

/* A row above a table that has no header. A short row of data must not pass for one. */
static bool is_title(const preview *p, const row *r) {
    if (r->fault || cell_kind_of(r->cells[0]) == CELL_NUMBER) return false;
    if (row_fits(r, p->width)) return r->filled == 1 && p->width > 1 && number_cells(r) == 0;
    if (row_is_comment(r) || r->filled == 1) return true;
    return 2 * number_cells(r) <= r->filled && (p->separator == ' ' || is_sparse(r, p->width));
}

/* The next row from `start` on that could be a header or data, or p->count. */
static size_t next_full_row(const preview *p, size_t start) {
    while (start < p->count &&
           (!row_fits(&p->rows[start], p->width) || is_sparse(&p->rows[start], p->width)))
        start++;
    return start;
}

/* Whether the row has three or more numbers, each one above the last: years, or the 0, 1, 2 of
 * unnamed columns. */
static bool counts_upwards(const row *r, double *first) {
    size_t count = 0;
    for (size_t i = 0; i < r->filled; i++) {
        double value;
        if (cell_number_form(r->cells[i], '.', &value) != NUMBER_PLAIN) continue;
        if (count == 0) *first = value;
        if (value != *first + (double)count++) return false;
    }
    return count >= 3;
}

static bool numbers_are_names(const preview *p, size_t at) {
    double first, other;
    if (!counts_upwards(&p->rows[at], &first) || at + 1 == p->count) return false;
    for (size_t i = at + 1; i < p->count; i++)
        if (counts_upwards(&p->rows[i], &other)) return false;
    return first == 0 || (first >= 1900 && first <= 2100);
}

static bool recurs_below(const preview *p, size_t at, size_t column) {
    const char *text = p->rows[at].cells[column].text;
    for (size_t i = at + 1; i < p->count; i++)
        if (row_fits(&p->rows[i], p->width) && strcmp(p->rows[i].cells[column].text, text) == 0)
            return true;
    return false;
}

/* Text above numbers is a name. A number there, or a text that comes again, is data. */
static votes count_votes(const header_judge *j, size_t at) {
    const preview *p = j->all;
    size_t start = at + (p->count - at) / 2;
    preview below = {.rows = p->rows + start, .count = p->count - start, .width = p->width};
    size_t numbers = 0;
    votes v = {0};
    for (size_t i = 0; i < p->width; i++) {
        cell c = p->rows[at].cells[i];
        cell_kind kind = cell_kind_of(c);
        bool numeric = guess_content(&below, i) == CONTENT_NUMBERS;
        v.numeric_columns += numeric;
        if (kind == CELL_MISSING) continue;
        if (kind != CELL_WORD)
            numbers++;
        else if (numeric || dictionary_find(&j->names, c.text) != NO_ENTRY)
            v.header++;
        else if (recurs_below(p, at, i) || dictionary_find(&j->values, c.text) != NO_ENTRY)
            v.data++;
    }
    if (v.data == 0 && numbers_are_names(p, at))
        v.header += numbers;
    else
        v.data += numbers;
    return v;
}

const char *header_name(const row *header, size_t column) {
    const char *text = header->cells[column].text;
    return column == 0 && strncmp(text, "# ", 2) == 0 ? text + 2 : text; /* as NumPy writes it */
}

static bool repeats_known_names(const data_schema *known, const row *r) {
    size_t shared = known ? (size_t)min_i64((int64_t)known->column_count, (int64_t)r->filled) : 0;
    for (size_t i = 0; i < shared; i++)
        if (strcmp(header_name(r, i), known->columns[i].name) != 0) return false;
    return shared > 1;
}

static bool is_header(const header_judge *j, size_t at) {
    if (repeats_known_names(j->known, &j->all->rows[at])) return true;
    votes v = count_votes(j, at);
    return v.header > v.data || (v.numeric_columns == 0 && v.data == 0);
}

/* A title, or a row of group names, can fit the table's width by chance. */
static bool yields_to(const header_judge *j, size_t at, size_t next) {
    const preview *p = j->all;
    if (next == p->count) return false;
    const row *r = &p->rows[at];
    bool doubtful =
        p->separator == ' ' || row_is_comment(r) || cells_in_use(r) < cells_in_use(&p->rows[next]);
    if (!doubtful || number_cells(&p->rows[next]) > 0) return false;
    votes v = count_votes(j, next);
    return v.header > v.data;
}

static table_top find_top(const header_judge *j, data_header header) {
    const preview *p = j->all;
    size_t first = 0, full = next_full_row(p, 0);
    while (first < p->count && is_title(p, &p->rows[first])) first++;
    if (header == DATA_HEADER_NO || first == p->count) return (table_top){NULL, first};
    if (full < p->count) {
        size_t next = next_full_row(p, full + 1);
        if (yields_to(j, full, next)) full = next;
        if (is_header(j, full)) return (table_top){&p->rows[full], full + 1};
    }
    const row *r = &p->rows[first];
    bool ragged_names = !r->fault && !row_fits(r, p->width) && number_cells(r) == 0;
    if (header == DATA_HEADER_YES || ragged_names) return (table_top){r, first + 1};
    return (table_top){NULL, first};
}

bool guess_top(const preview *p, data_header header, const data_schema *known, table_top *top) {
    /* The file that a schema came from must be read as it was when nothing was known. */
    *top = find_top(&(header_judge){.all = p}, header);
    if (!known || (top->header && repeats_known_names(known, top->header))) return true;
    header_judge j = {.all = p, .known = known};
    for (size_t i = 0; i < known->column_count; i++) {
        const schema_column *column = &known->columns[i];
        dictionary_add(&j.names, column->name);
        for (size_t k = 0; k < column->value_count; k++)
            dictionary_add(&j.values, column->values[k]);
    }
    for (size_t i = 0; i < known->class_count; i++) dictionary_add(&j.values, known->classes[i]);
    *top = find_top(&j, header);
    bool failed = j.names.failed || j.values.failed;
    dictionary_free(&j.names);
    dictionary_free(&j.values);
    return !failed;
}
