/* Reading a table for weights that exist. Where the table allows and the options do not object, it
 * takes their label, their task, and their input columns with the preprocessing of each. */
#ifndef KEEL_DATA_TABLE_PRIOR_H
#define KEEL_DATA_TABLE_PRIOR_H

#include "data/loading/loading.h"
#include "data/table/columns.h"

/* Where the prior's columns are in a table. */
typedef struct prior_places {
    size_t *columns; /* a place or NO_COLUMN for each; NULL if the prior is not of a table */
    size_t label;    /* NO_COLUMN if it is not there */
} prior_places;

keel_status prior_locate(const loader *l, table *t, prior_places *found, keel_error *error);
/* Takes a schema whose columns are the table's, with the roles that the options give them. Inputs
 * that it inherits come in the prior's order, and `places` then says where each is in a row. */
keel_status prior_inherit(loader *l, table *t, prior_places found, size_t *places,
                          keel_error *error);

#endif
