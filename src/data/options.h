/* Where the data is and how to read it. {0} with `data` set guesses all the rest. */
#ifndef KEEL_DATA_OPTIONS_H
#define KEEL_DATA_OPTIONS_H

#include "data/schema.h"

typedef enum data_header { DATA_HEADER_AUTO, DATA_HEADER_YES, DATA_HEADER_NO } data_header;
typedef enum data_decimal {
    DATA_DECIMAL_AUTO,
    DATA_DECIMAL_POINT,
    DATA_DECIMAL_COMMA
} data_decimal;

/* How a table is written: --header auto|yes|no and --decimal auto|point|comma. It belongs to a
 * file and not to a model, so `eval` and `predict` take it too. */
typedef struct table_spelling {
    data_header header;
    data_decimal decimal;
} table_spelling;

/* Each is a name, or a number from 1. */
typedef struct column_list {
    const char *const *items;
    size_t count;
} column_list;

typedef struct data_options {
    const char *data;
    const char *val; /* a path, a share such as "0.2" or "20%", "none", or NULL for the default */
    table_spelling spelling;
    const char *root; /* where a list's relative paths start; NULL for the list's own folder */
    bool skip_bad;    /* leave out the photos that cannot be read, and list them */
    int threads;      /* that check photos; 0 for one on each core */
    /* These shape the schema, so they are not read when one is given. */
    const char *label; /* NULL for the last column */
    data_task task;
    column_list drop, categorical;
    const char *classes; /* a file with one name a line, or NULL */
    const char *ignore;  /* the value or class that masks leave out, "none", or NULL for 255 */
    /* For photos, and ignored otherwise. NULL takes that of the starting weights, or the usual. */
    const image_preparation *photo;
} data_options;

#endif
