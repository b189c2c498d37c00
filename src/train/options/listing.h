/* A verb's options as a reader sees them, from both tables and in order. The help, the man page and
 * the shell's completion are all made from this. */
#ifndef KEEL_TRAIN_OPTIONS_LISTING_H
#define KEEL_TRAIN_OPTIONS_LISTING_H

#include "train/options/table.h"

typedef struct listed_option {
    const char *heading; /* the same pointer for all of a group */
    const char *name;    /* without the dashes */
    const char *argument, *comment;
    const field *field; /* NULL for --set */
} listed_option;

typedef LIST(listed_option) option_listing;

/* A failure shows in the arena. */
option_listing options_list(arena *a, verb v);

#endif
