#include "data/table/libsvm.h"

#include <string.h>

#include "base/text_number.h"

static const cell zero = {"0", 1, false}, absent = {"", 0, false};

/* An index beyond the limit on columns comes back as that limit. */
static bool read_pair(cell pair, size_t *index, cell *value) {
    uint32_t at = 0;
    for (*index = 0; pair.text[at] >= '0' && pair.text[at] <= '9'; at++)
        *index = (size_t)min_i64((int64_t)*index * 10 + (pair.text[at] - '0'), DATA_MAX_COLUMNS);
    if (at == 0 || pair.text[at] != ':' || at + 1 == pair.length) return false;
    *value = (cell){pair.text + at + 1, pair.length - at - 1, false};
    return true;
}

/* The cells before a comment. */
static size_t cells_before_comment(const row *r) {
    size_t count = 0;
    while (count < r->count && r->cells[count].text[0] != '#') count++;
    return count;
}

static bool is_query(cell c) {
    return strncmp(c.text, "qid:", 4) == 0;
}

bool libsvm_recognise(const preview *p) {
    size_t pairs = 0, others = 0;
    for (size_t i = 0; i < p->count; i++) {
        const row *r = &p->rows[i];
        for (size_t j = 0, end = cells_before_comment(r); j < end; j++) {
            size_t index;
            cell value;
            if (read_pair(r->cells[j], &index, &value) &&
                parse_number(value.text, value.length, '.', &(double){0}))
                pairs++;
            else if (j > 0 ? !is_query(r->cells[j]) : strpbrk(r->cells[0].text, ",;") != NULL)
                others++;
        }
    }
    return pairs > 2 * others;
}

static keel_status measure(libsvm_layout *layout, row_reader *reader, keel_error *error) {
    size_t last_index = 0;
    for (row r; last_index < DATA_MAX_COLUMNS;) {
        TRY(rows_next(reader, &r, error));
        if (r.line == 0) break;
        for (size_t i = 0, end = cells_before_comment(&r); i < end; i++) {
            size_t index;
            cell value;
            if (!read_pair(r.cells[i], &index, &value)) continue;
            if (index == 0) layout->first_index = 0;
            if (index > last_index) last_index = index;
        }
    }
    layout->width = last_index + 2 - layout->first_index;
    return KEEL_OK;
}

keel_status libsvm_lay_out(libsvm_layout *layout, arena *a, row_reader *reader,
                           const data_schema *known, keel_error *error) {
    *layout = (libsvm_layout){.first_index = 1};
    if (known) {
        layout->width = known->column_count;
        layout->label = schema_label_column(known);
        if (strcmp(known->columns[layout->label == 0].name, "f0") == 0) layout->first_index = 0;
    } else {
        TRY(measure(layout, reader, error));
        layout->names = ARENA_NEW(a, const char *, layout->width);
        for (size_t i = 0; layout->names && i < layout->width; i++)
            layout->names[i] =
                i == 0 ? "label" : arena_format(a, "f%zu", i - 1 + layout->first_index);
    }
    layout->cells = ARENA_NEW(a, cell, layout->width);
    return a->failed ? fail_memory(error) : KEEL_OK;
}

/* Returns what is wrong with the pair, or NULL. */
static const char *place_pair(libsvm_layout *layout, cell pair) {
    size_t index;
    cell value;
    if (!read_pair(pair, &index, &value)) return is_query(pair) ? NULL : "is not INDEX:VALUE";
    if (index < layout->first_index) return "has index 0, and the model's features count from 1";
    size_t column = index - layout->first_index;
    column += column >= layout->label;
    if (column >= layout->width) {
        layout->ignored++;
        return NULL;
    }
    if (layout->cells[column].text != zero.text) return "repeats an index";
    layout->cells[column] = value;
    return NULL;
}

void libsvm_expand(libsvm_layout *layout, row *r) {
    for (size_t i = 0; i < layout->width; i++) layout->cells[i] = zero;
    bool labelled = !strchr(r->cells[0].text, ':');
    layout->cells[layout->label] = labelled ? r->cells[0] : absent;
    for (size_t i = labelled, end = cells_before_comment(r); i < end && !r->fault; i++) {
        const char *cause = place_pair(layout, r->cells[i]);
        if (!cause) continue;
        strbuf_clear(&layout->fault);
        strbuf_format(&layout->fault, "\"%s\" %s", show_text(r->cells[i].text).text, cause);
        r->fault = layout->fault.failed ? cause : layout->fault.data;
    }
    r->cells = layout->cells;
    r->count = r->filled = layout->width;
}
