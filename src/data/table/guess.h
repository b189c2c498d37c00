/* Telling how a table is written from its first rows. These functions only look and judge. */
#ifndef KEEL_DATA_TABLE_GUESS_H
#define KEEL_DATA_TABLE_GUESS_H

#include "data/options.h"
#include "data/table/rows.h"

/* The first rows of a file, as one separator cuts them. */
typedef struct preview {
    arena memory;
    char separator;
    row *rows;
    size_t count;
    size_t width; /* that most rows fit */
} preview;

typedef enum column_content { CONTENT_NONE, CONTENT_NUMBERS, CONTENT_TEXT } column_content;

size_t guess_width(const preview *p);
/* How much the rows look like a table: the best separator scores highest. */
double guess_score(const preview *p);
/* Whether all rows below the titles are even, and no cell holds several numbers. */
bool guess_is_fully_cut(const preview *p);

typedef struct table_top {
    const row *header; /* or NULL; one that lacks or adds names does not fit the width */
    size_t first_data; /* the rows above it, less the header, are titles */
} table_top;

/* `known` is the schema that the table should fit, or NULL. False when memory runs out. */
bool guess_top(const preview *p, data_header header, const data_schema *known, table_top *top);
const char *header_name(const row *header, size_t column);

/* These two take a preview of data rows alone. */
number_style guess_number_style(const preview *p, data_decimal decimal);
/* A column of numbers may still hold stray text. */
column_content guess_content(const preview *p, size_t column);

#endif
