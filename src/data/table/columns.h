/* Finding a table's columns: those that a user names, and those that a model was trained on. */
#ifndef KEEL_DATA_TABLE_COLUMNS_H
#define KEEL_DATA_TABLE_COLUMNS_H

#include "base/problems.h"
#include "data/table/table.h"

#define NO_COLUMN SIZE_MAX

/* Like `column "age"`, or `column 3` where it has no name. */
short_text show_column(const char *name, size_t index);

/* Says that a value has no feature of its own. Once for each column is enough. */
void report_other_category(reporter *r, const char *path, const schema_column *column, size_t place,
                           const char *value);

/* By name, or else by number from 1. `option` is for the message. */
keel_status column_find(const table *t, const char *option, const char *wanted, size_t *index,
                        keel_error *error);

/* Gives each column of the schema its place in the table's rows, or NO_COLUMN: by name if both have
 * names, else by position. Dropped columns may be absent, and so may the label unless `labelled`.
 * Fails, listing them all, if others are. */
keel_status columns_match(table *t, const data_schema *schema, bool labelled, size_t *places,
                          keel_error *error);
/* Whether both have names. */
bool columns_go_by_name(const table *t, const data_schema *schema);
/* For those that do: the same places, where any column may be absent. */
keel_status columns_find_named(table *t, const data_schema *schema, size_t *places,
                               keel_error *error);

#endif
