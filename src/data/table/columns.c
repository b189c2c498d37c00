#include "data/table/columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "data/dictionary.h"

enum { NAMES_LISTED = 12 };

short_text show_column(const char *name, size_t index) {
    short_text shown;
    if (name && *name)
        (void)snprintf(shown.text, sizeof shown.text, "column \"%.140s\"", show_text(name).text);
    else
        (void)snprintf(shown.text, sizeof shown.text, "column %zu", index + 1);
    return shown;
}

void report_other_category(reporter *r, const char *path, const schema_column *column, size_t place,
                           const char *value) {
    report_notice(
        r,
        "%s: %s has values that the model does not know, such as \"%s\"; they count as \"other\"",
        path, show_column(column->name, place).text, show_text(value).text);
}

/* ---- Names. One that has no exact match may differ in case and in how words are joined. ---- */

static const char *name_key(strbuf *key, const char *name, bool exact) {
    return exact ? name : loose_name(key, name);
}

/* Counts the columns that have the name, and gives the first. */
static keel_status count_named(const table *t, const char *wanted, bool exact, size_t *count,
                               size_t *index, keel_error *error) {
    strbuf wanted_key = {0}, key = {0};
    wanted = name_key(&wanted_key, wanted, exact);
    *count = 0;
    for (size_t i = 0; t->names && i < t->width; i++)
        if (strcmp(name_key(&key, t->names[i], exact), wanted) == 0 && ++*count == 1) *index = i;
    bool failed = wanted_key.failed || key.failed;
    strbuf_free(&wanted_key);
    strbuf_free(&key);
    return failed ? fail_memory(error) : KEEL_OK;
}

static keel_status fail_unknown(const table *t, const char *option, const char *wanted,
                                keel_error *error) {
    error_set(error, KEEL_EINPUT, "%s: %s has no column \"%s\"; ", option, t->path,
              show_text(wanted).text);
    if (!t->names) error_append(error, "it was read with no header (--header yes), so ");
    error_append(error, "give a number from 1 to %zu", t->width);
    for (size_t i = 0; t->names && i < t->width && i < NAMES_LISTED; i++)
        error_append(error, "%s\"%s\"", i == 0 ? ", or one of " : ", ",
                     show_text(t->names[i]).text);
    if (t->names && t->width > NAMES_LISTED) error_append(error, "...");
    return KEEL_EINPUT;
}

keel_status column_find(const table *t, const char *option, const char *wanted, size_t *index,
                        keel_error *error) {
    size_t count;
    TRY(count_named(t, wanted, true, &count, index, error));
    if (count == 0 && *wanted && wanted[strspn(wanted, "0123456789")] == '\0') {
        *index = strtoul(wanted, NULL, 10) - 1;
        return *index < t->width ? KEEL_OK : fail_unknown(t, option, wanted, error);
    }
    if (count == 0) TRY(count_named(t, wanted, false, &count, index, error));
    if (count == 0) return fail_unknown(t, option, wanted, error);
    if (count == 1) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s: %s has %zu columns named \"%s\"; give a number", option,
                t->path, count, show_text(wanted).text);
}

/* ---- Matching a schema ---- */

typedef struct matching {
    const table *table;
    const data_schema *schema;
    size_t *places;
    bool *taken;          /* for each column of the table */
    size_t *first, *next; /* the free columns of each name, as linked lists */
} matching;

/* Columns of one name pair off in order. False when memory runs out. */
static bool match_names(const matching *m, bool exact) {
    dictionary names = {0};
    strbuf key = {0};
    for (size_t i = m->table->width; i-- > 0;) {
        if (m->taken[i]) continue;
        uint32_t known = names.count;
        uint32_t name = dictionary_add(&names, name_key(&key, m->table->names[i], exact));
        if (name == NO_ENTRY) break;
        m->next[i] = name < known ? m->first[name] : NO_COLUMN;
        m->first[name] = i;
    }
    for (size_t i = 0; i < m->schema->column_count; i++) {
        if (m->places[i] != NO_COLUMN) continue;
        uint32_t name = dictionary_find(&names, name_key(&key, m->schema->columns[i].name, exact));
        if (name == NO_ENTRY || m->first[name] == NO_COLUMN) continue;
        size_t place = m->places[i] = m->first[name];
        m->first[name] = m->next[place];
        m->taken[place] = true;
    }
    bool failed = names.failed || key.failed;
    dictionary_free(&names);
    strbuf_free(&key);
    return !failed;
}

static void report_extra_columns(const matching *m) {
    size_t count = 0, first = 0;
    for (size_t i = 0; i < m->table->width; i++)
        if (!m->taken[i] && ++count == 1) first = i;
    if (count == 0) return;
    report_notice(m->table->reporter, "%s: the model does not use %s%s", m->table->path,
                  show_column(m->table->names[first], first).text,
                  count > 1 ? ", among others" : "");
}

static keel_status find_named(table *t, const data_schema *schema, size_t *places, matching *m,
                              keel_error *error) {
    arena *a = &t->head.memory;
    *m = (matching){t,
                    schema,
                    places,
                    ARENA_NEW(a, bool, t->width),
                    ARENA_NEW(a, size_t, t->width),
                    ARENA_NEW(a, size_t, t->width)};
    for (size_t i = 0; i < schema->column_count; i++) places[i] = NO_COLUMN;
    if (a->failed || !match_names(m, true) || !match_names(m, false)) return fail_memory(error);
    return KEEL_OK;
}

keel_status columns_find_named(table *t, const data_schema *schema, size_t *places,
                               keel_error *error) {
    return find_named(t, schema, places, &(matching){0}, error);
}

static keel_status match_by_name(table *t, const data_schema *schema, bool labelled, size_t *places,
                                 keel_error *error) {
    matching m;
    TRY(find_named(t, schema, places, &m, error));
    report_extra_columns(&m);
    problem_list absent = {0};
    for (size_t i = 0; i < schema->column_count; i++) {
        const schema_column *c = &schema->columns[i];
        bool needed = c->role == COLUMN_LABEL ? labelled : c->role != COLUMN_DROPPED;
        if (needed && places[i] == NO_COLUMN)
            problem_add(&absent, t->path, 0, "the header lacks %s, which the training data has",
                        show_column(c->name, i).text);
    }
    return problems_finish(&absent, KEEL_OK, error);
}

static keel_status match_by_position(table *t, const data_schema *schema, bool labelled,
                                     size_t *places, keel_error *error) {
    size_t all = schema->column_count, label = schema_label_column(schema);
    bool whole = t->width <= all && all <= t->padded_width;
    bool unlabelled = !labelled && t->width <= all - 1 && all - 1 <= t->padded_width;
    if (whole && unlabelled && label != all - 1)
        return fail(error, KEEL_EINPUT,
                    "%s: the last column is empty, so it cannot be told whether the label column "
                    "is there; remove the separators that end the rows, or write NA in them",
                    t->path);
    if (!whole && !unlabelled)
        return fail(error, KEEL_EINPUT,
                    "%s has %zu columns, and the training data has %zu with its label", t->path,
                    t->width, all);
    t->width = whole ? all : all - 1;
    for (size_t i = 0; i < all; i++) places[i] = i - (!whole && i > label);
    if (!whole) places[label] = NO_COLUMN;
    return KEEL_OK;
}

bool columns_go_by_name(const table *t, const data_schema *schema) {
    for (size_t i = 0; t->names && i < schema->column_count; i++)
        if (schema->columns[i].name[0] != '\0') return true;
    return false;
}

keel_status columns_match(table *t, const data_schema *schema, bool labelled, size_t *places,
                          keel_error *error) {
    if (columns_go_by_name(t, schema)) return match_by_name(t, schema, labelled, places, error);
    return match_by_position(t, schema, labelled, places, error);
}
