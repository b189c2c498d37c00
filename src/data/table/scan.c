/* Reading a table's rows into raw samples, in one pass, so that a pipe will do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "data/table/prior.h"

/* A column of ids is given up at this many, so that it takes no more memory. */
enum { SURELY_IDS = 1 << 16 };

typedef struct scanner {
    loader *loader;
    scan *scan;
    table table;
    size_t label, label_place;
    bool numeric_label;
    size_t label_capacity;
    int64_t totals_line; /* of the latest row that starts with the word "total" */
    size_t totals_rows;
} scanner;

/* ---- Choosing the columns ---- */

static keel_status mark_columns(scanner *s, const char *option, column_list list, column_role role,
                                keel_error *error) {
    schema_column *columns = s->loader->schema->columns;
    for (size_t i = 0; i < list.count; i++) {
        size_t at;
        TRY(column_find(&s->table, option, list.items[i], &at, error));
        if (columns[at].role == COLUMN_LABEL)
            return fail(error, KEEL_EINPUT, "%s: %s is the label; choose another with --label",
                        option, show_column(columns[at].name, at).text);
        columns[at].role = role;
    }
    return KEEL_OK;
}

/* The last column, unless the user drops that. */
static keel_status find_default_label(scanner *s, size_t *label, keel_error *error) {
    column_list drop = s->loader->options->drop;
    *label = s->table.default_label;
    for (size_t i = 0; *label > 0 && i < drop.count;) {
        size_t at;
        TRY(column_find(&s->table, "--drop", drop.items[i++], &at, error));
        if (at == *label) --*label, i = 0;
    }
    return KEEL_OK;
}

/* pandas and R write each row's name or number first, and leave that column unnamed. */
static void drop_row_names(scanner *s) {
    schema_column *first = s->loader->schema->columns;
    if (!s->table.names || first->role != COLUMN_NUMBER) return;
    if (first->name[0] != '\0' && strcmp(first->name, "Unnamed: 0") != 0) return;
    first->role = COLUMN_DROPPED;
    report_notice(s->loader->reporter,
                  "dropping column 1: it has no name, as an index does (name it to keep it)");
}

/* Makes the schema's columns. Those that the options leave alone start as numbers. */
static keel_status choose_columns(scanner *s, size_t *places, keel_error *error) {
    loader *l = s->loader;
    table *t = &s->table;
    data_schema *schema = l->schema;
    schema->columns = ARENA_NEW(l->memory, schema_column, t->width);
    if (!schema->columns) return fail_memory(error);
    schema->column_count = t->width;
    for (size_t i = 0; i < t->width; i++) {
        schema->columns[i].name = t->names ? arena_text(l->memory, t->names[i]) : "";
        places[i] = i;
    }
    if (l->memory->failed) return fail_memory(error);
    prior_places found;
    TRY(prior_locate(l, t, &found, error));
    size_t label = found.label;
    if (l->options->label)
        TRY(column_find(t, "--label", l->options->label, &label, error));
    else if (label == NO_COLUMN)
        TRY(find_default_label(s, &label, error));
    schema->columns[label].role = COLUMN_LABEL;
    if (!l->options->label || t->names)
        report_notice(l->reporter, "the label is %s (--label)",
                      show_column(schema->columns[label].name, label).text);
    TRY(mark_columns(s, "--categorical", l->options->categorical, COLUMN_CATEGORY, error));
    TRY(mark_columns(s, "--drop", l->options->drop, COLUMN_DROPPED, error));
    drop_row_names(s);
    return prior_inherit(l, t, found, places, error);
}

static void decide_column(scanner *s, scanned_column *column, column_content content) {
    column->undecided = content == CONTENT_NONE;
    column->guessed = content == CONTENT_TEXT;
    if (column->guessed) s->loader->schema->columns[column->index].role = COLUMN_CATEGORY;
}

static bool label_is_numeric(const scanner *s) {
    const loader *l = s->loader;
    data_task task = l->schema->task;
    if (task != DATA_TASK_AUTO) return task == DATA_TASK_REGRESS;
    return !l->options->classes && table_content(&s->table, s->label_place) == CONTENT_NUMBERS;
}

static keel_status lay_out_samples(scanner *s, const size_t *places, keel_error *error) {
    const data_schema *schema = s->loader->schema;
    s->label = schema_label_column(schema);
    s->label_place = places[s->label];
    s->numeric_label = label_is_numeric(s);
    s->scan->columns = calloc(schema->column_count, sizeof(scanned_column));
    if (!s->scan->columns) return fail_memory(error);
    for (size_t i = 0; i < schema->column_count; i++) {
        if (column_features(&schema->columns[i]) == 0) continue;
        scanned_column *column = &s->scan->columns[s->scan->column_count++];
        *column = (scanned_column){.index = i, .place = places[i]};
        if (learns_inputs(s->loader) && schema->columns[i].role == COLUMN_NUMBER)
            decide_column(s, column, table_content(&s->table, i));
    }
    s->scan->rows->row_bytes = s->scan->column_count * sizeof(stored_value);
    return KEEL_OK;
}

static keel_status set_up_columns(scanner *s, keel_error *error) {
    loader *l = s->loader;
    size_t count = l->learning ? s->table.width : l->schema->column_count;
    size_t *places = ARENA_NEW(&s->table.head.memory, size_t, count);
    if (!places) return fail_memory(error);
    if (l->learning)
        TRY(choose_columns(s, places, error));
    else
        TRY(columns_match(&s->table, l->schema, true, places, error));
    return lay_out_samples(s, places, error);
}

/* ---- Reading the rows ---- */

static void add_cell_problem(scanner *s, const row *r, size_t index, size_t place,
                             const char *cause) {
    loader *l = s->loader;
    const char *advice = "";
    if (l->learning && strcmp(cause, CELL_NOT_A_NUMBER) == 0) {
        if (index != s->label && learns_inputs(l))
            advice = "; correct it, or pass --categorical or --drop for the column";
        else if (index == s->label && l->options->task == DATA_TASK_AUTO)
            advice = "; correct it, or pass --task classify";
    }
    problem_add(&l->problems, s->table.path, r->line, "%s: \"%s\" %s%s",
                show_column(l->schema->columns[index].name, place).text,
                show_text(r->cells[place].text).text, cause, advice);
}

static bool holds_ids(const scanned_column *column, size_t rows) {
    return column->guessed && 10 * (size_t)column->names.count > 9 * (rows - column->missing);
}

static keel_status read_category(scanner *s, scanned_column *column, cell c, stored_value *value,
                                 keel_error *error) {
    if (cell_is_missing(c)) return KEEL_OK;
    name_room room;
    value->category = dictionary_add(&column->names, cell_name(c, s->table.numbers, &room));
    if (value->category == NO_ENTRY) return fail_memory(error);
    if (column->names.count >= SURELY_IDS && holds_ids(column, s->scan->rows->count))
        s->loader->schema->columns[column->index].role = COLUMN_DROPPED;
    return KEEL_OK;
}

static keel_status read_features(scanner *s, const row *r, stored_value *value, keel_error *error) {
    const schema_column *described = s->loader->schema->columns;
    for (size_t i = 0; i < s->scan->column_count; i++, value++) {
        scanned_column *column = &s->scan->columns[i];
        cell c = r->cells[column->place];
        if (column->undecided && !cell_is_missing(c))
            decide_column(s, column, cell_kind_of(c) == CELL_WORD ? CONTENT_TEXT : CONTENT_NUMBERS);
        value->category = MISSING_VALUE;
        if (described[column->index].role == COLUMN_NUMBER) {
            double number;
            const char *cause = cell_number(c, s->table.numbers, &number);
            if (cause) add_cell_problem(s, r, column->index, column->place, cause);
            if (!cause && !isnan(number)) value->number = (float)number + 0.0f; /* never -0 */
        } else if (described[column->index].role == COLUMN_CATEGORY) {
            TRY(read_category(s, column, c, value, error));
        }
        column->missing += value->category == MISSING_VALUE;
    }
    return KEEL_OK;
}

/* `usable` is false after a problem. */
static keel_status read_label(scanner *s, const row *r, bool *usable, keel_error *error) {
    scan *out = s->scan;
    cell c = r->cells[s->label_place];
    *usable = !cell_is_missing(c) || dictionary_find(&out->listed_classes, c.text) != NO_ENTRY;
    if (!*usable) {
        problem_add(&s->loader->problems, s->table.path, r->line, "the label, in %s, is missing",
                    show_column(s->loader->schema->columns[s->label].name, s->label_place).text);
    } else if (s->numeric_label) {
        const char *cause = cell_number(c, s->table.numbers, &out->label_numbers[out->rows->count]);
        if (cause) add_cell_problem(s, r, s->label, s->label_place, cause);
        *usable = !cause;
    } else {
        name_room room;
        uint32_t name = dictionary_add(&out->label_names, cell_name(c, s->table.numbers, &room));
        if (name == NO_ENTRY) return fail_memory(error);
        out->rows->targets[out->rows->count].class_index = (int32_t)name;
    }
    return KEEL_OK;
}

static keel_status make_room(scanner *s, keel_error *error) {
    const sample_rows *rows = s->scan->rows;
    TRY(samples_reserve(s->scan->rows, error));
    if (!s->numeric_label || s->label_capacity == rows->capacity) return KEEL_OK;
    double *numbers = realloc(s->scan->label_numbers, rows->capacity * sizeof *numbers);
    if (!numbers) return fail_memory(error);
    s->scan->label_numbers = numbers;
    s->label_capacity = rows->capacity;
    return KEEL_OK;
}

static keel_status read_row(scanner *s, const row *r, keel_error *error) {
    sample_rows *rows = s->scan->rows;
    if (r->line > DATA_MAX_SAMPLES)
        return fail(error, KEEL_EINPUT, "%s has more than %d lines, which is the limit", rows->path,
                    DATA_MAX_SAMPLES);
    if (r->fault) {
        problem_add(&s->loader->problems, rows->path, r->line, "%s", r->fault);
        return KEEL_OK;
    }
    if (r->cells[0].length == strlen("total") && strcasecmp(r->cells[0].text, "total") == 0) {
        s->totals_line = r->line;
        s->totals_rows++;
    }
    TRY(make_room(s, error));
    bool usable;
    TRY(read_features(s, r, sample_at(rows, rows->count), error));
    TRY(read_label(s, r, &usable, error));
    if (!usable) return KEEL_OK;
    rows->lines[rows->count++] = (uint32_t)r->line;
    return scan_progress(s->loader, s->scan, error);
}

static keel_status read_rows(scanner *s, keel_error *error) {
    for (;;) {
        row r;
        TRY(table_next(&s->table, &r, error));
        if (r.line == 0) break;
        TRY(read_row(s, &r, error));
    }
    const sample_rows *rows = s->scan->rows;
    if (rows->count == 0) return fail(error, KEEL_EINPUT, "%s has no rows of data", rows->path);
    if (s->totals_rows == 1 && s->totals_line == rows->lines[rows->count - 1])
        problem_add(&s->loader->problems, rows->path, s->totals_line,
                    "the last row holds totals, and is not a sample; remove it");
    return KEEL_OK;
}

/* ---- Dropping the columns that teach nothing ---- */

static void drop_if_useless(scanner *s, const scanned_column *column) {
    schema_column *described = &s->loader->schema->columns[column->index];
    short_text shown = show_column(described->name, column->index);
    if (column->undecided) {
        described->role = COLUMN_DROPPED;
        report_notice(s->loader->reporter, "dropping %s: it is empty", shown.text);
    } else if (described->role == COLUMN_DROPPED || holds_ids(column, s->scan->rows->count)) {
        described->role = COLUMN_DROPPED;
        report_notice(s->loader->reporter,
                      "dropping %s: nearly every value differs, as ids do (--categorical keeps it)",
                      shown.text);
    }
}

static void remove_dropped_values(scan *s, const schema_column *described) {
    sample_rows *rows = s->rows;
    stored_value *from = rows->data, *to = rows->data;
    for (size_t i = 0; i < rows->count; i++)
        for (size_t j = 0; j < s->column_count; j++, from++)
            if (described[s->columns[j].index].role != COLUMN_DROPPED) *to++ = *from;
    size_t kept = 0;
    for (size_t j = 0; j < s->column_count; j++) {
        if (described[s->columns[j].index].role == COLUMN_DROPPED)
            dictionary_free(&s->columns[j].names);
        else
            s->columns[kept++] = s->columns[j];
    }
    s->scratch_bytes += (s->column_count - kept) * sizeof(stored_value) * rows->count;
    s->column_count = kept;
    rows->row_bytes = kept * sizeof(stored_value);
}

static keel_status scan_open_table(scanner *s, keel_error *error) {
    TRY(set_up_columns(s, error));
    TRY(read_rows(s, error));
    scan *out = s->scan;
    out->scratch_bytes += table_peak_bytes(&s->table) + s->label_capacity * sizeof(double);
    for (size_t i = 0; i < out->column_count; i++)
        out->scratch_bytes += sizeof out->columns[i] + dictionary_bytes(&out->columns[i].names);
    if (!learns_inputs(s->loader)) return KEEL_OK;
    for (size_t i = 0; i < out->column_count; i++) drop_if_useless(s, &out->columns[i]);
    remove_dropped_values(out, s->loader->schema->columns);
    if (out->column_count > 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s has no column to learn from, besides the label",
                s->table.path);
}

keel_status scan_table(loader *l, byte_source *source, scan *s, keel_error *error) {
    scanner reading = {.loader = l, .scan = s};
    const data_schema *known = l->learning ? NULL : l->schema;
    if (l->learning && l->prior && l->prior->column_count > 0) known = l->prior;
    keel_status status =
        table_open(&reading.table, source, l->options->spelling, known, l->reporter, error);
    if (status == KEEL_OK) status = scan_open_table(&reading, error);
    table_close(&reading.table);
    return status;
}
