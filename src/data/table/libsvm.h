/* LIBSVM lines, "LABEL INDEX:VALUE ...", as rows of a dense table. They arrive cut at blanks. */
#ifndef KEEL_DATA_TABLE_LIBSVM_H
#define KEEL_DATA_TABLE_LIBSVM_H

#include "data/table/guess.h"

typedef struct libsvm_layout {
    size_t width, label; /* of the dense row, and the label's place in it */
    size_t first_index;  /* 0 or 1 */
    const char **names;  /* "label", "f1", "f2"...; NULL when a schema gave the layout */
    cell *cells;
    size_t ignored; /* values so far whose index is beyond the width */
    strbuf fault;
} libsvm_layout;

bool libsvm_recognise(const preview *p);
/* Takes the layout from `known`, or else reads ahead, in a reader that is holding its lines, to
 * find the largest index. Allocates in the arena, except for `fault`. */
keel_status libsvm_lay_out(libsvm_layout *layout, arena *a, row_reader *reader,
                           const data_schema *known, keel_error *error);
/* Turns a row into its dense form, or gives it a fault. */
void libsvm_expand(libsvm_layout *layout, row *r);

#endif
