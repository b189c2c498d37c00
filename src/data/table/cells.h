/* What one cell of a table means. */
#ifndef KEEL_DATA_TABLE_CELLS_H
#define KEEL_DATA_TABLE_CELLS_H

#include "base/strbuf.h"

/* Without its quotes and outer blanks. The text ends in a NUL. */
typedef struct cell {
    const char *text;
    uint32_t length;
    bool quoted;
} cell;

typedef struct number_style {
    char mark;    /* '.' or ','; 0 when the file has shown neither, so that both will do */
    bool grouped; /* the other mark is known to separate thousands */
} number_style;

typedef enum number_form {
    NUMBER_NONE,
    NUMBER_PLAIN,
    NUMBER_GROUPED,   /* 1,234.5 */
    NUMBER_AMBIGUOUS, /* 1,234: a whole number only if the comma is not a decimal mark */
} number_form;

typedef enum cell_kind {
    CELL_MISSING,
    CELL_NUMBER, /* with either decimal mark */
    CELL_AMOUNT, /* a number with something attached: $5, 5%, 5 kg, (5) */
    CELL_WORD,
} cell_kind;

bool cell_is_missing(cell c);
cell_kind cell_kind_of(cell c);
number_form cell_number_form(cell c, char mark, double *value);

#define CELL_NOT_A_NUMBER "is not a number"
#define CELL_TOO_LARGE "is beyond the range of a 32-bit float"

/* Reads a cell that should be a number; a missing one gives NaN. Returns NULL, or what is wrong
 * with the cell, as the rest of a sentence. */
const char *cell_number(cell c, number_style style, double *value);

typedef struct number_name {
    char text[32];
} number_name;

number_name name_of_number(double value);

typedef union name_room {
    number_name number;
    int32_t characters[1024]; /* a longer text stays as it is */
} name_room;

/* The cell as the name of a class or a category, which may be written to `room`. A number has one
 * name however it is spelled, and so has a letter with accents. Codes with leading zeros or too
 * many digits stay as they are. */
const char *cell_name(cell c, number_style style, name_room *room);

/* What is left of a name without its letter case and the marks that join its words. Numbers keep
 * their sign and point. The result lives in `key`. */
const char *loose_name(strbuf *key, const char *name);

#endif
