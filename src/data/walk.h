/* The files under a path, depth first and in the order of their names' bytes. Hidden ones and the
 * litter of other tools are passed over, and so is a link to a folder that is being walked. */
#ifndef KEEL_DATA_WALK_H
#define KEEL_DATA_WALK_H

#include "base/error.h"
#include "base/strbuf.h"

/* Start from {.start = path}. It holds one listing for each level of depth. */
typedef struct file_walk {
    const char *start;
    struct walk_level *level;
    strbuf path;
} file_walk;

typedef struct walk_entry {
    const char *path; /* NULL after the last; valid until the next call */
    bool was_found;   /* in a folder, as against being the start itself */
    bool is_unreadable_folder;
} walk_entry;

/* Fails only for lack of memory. */
keel_status walk_next(file_walk *w, walk_entry *entry, keel_error *error);
void walk_end(file_walk *w);

#endif
