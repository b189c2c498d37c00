/* A text file as a table: rows of equal width, whatever its separator, titles and header. */
#ifndef KEEL_DATA_TABLE_TABLE_H
#define KEEL_DATA_TABLE_TABLE_H

#include "base/report.h"
#include "data/table/libsvm.h"

typedef struct table {
    const char *path;
    size_t width;
    size_t padded_width; /* with the empty columns that end every row */
    const char **names;  /* NULL with no header */
    number_style numbers;
    size_t default_label;

    reporter *reporter;
    row_reader reader;
    preview head; /* of the data rows */
    bool is_libsvm;
    libsvm_layout libsvm;
    short_text fault;
} table;

/* Reports how the file is read. `known` is the schema that it should fit, or NULL. The source must
 * outlive the table, which needs table_close(), also after a failure. */
keel_status table_open(table *t, byte_source *source, table_spelling spelling,
                       const data_schema *known, reporter *r, keel_error *error);
/* The next data row: one of at least `width` cells, or one with a fault. */
keel_status table_next(table *t, row *next, keel_error *error);
/* What the first rows hold in a column. */
column_content table_content(const table *t, size_t column);
/* The memory that reading has taken so far. */
size_t table_peak_bytes(const table *t);
void table_close(table *t);

#endif
