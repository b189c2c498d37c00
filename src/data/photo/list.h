/* Lists of photos: a path and a label on each line. */
#ifndef KEEL_DATA_PHOTO_LIST_H
#define KEEL_DATA_PHOTO_LIST_H

#include "base/arena.h"
#include "base/text_source.h"
#include "data/options.h"

typedef enum list_verdict {
    LIST_NONE,
    LIST_PLAIN,
    LIST_OF_XML, /* each label is a VOC file */
    LIST_OF_MASKS,
    LIST_UNLABELLED,
    LIST_TOO_WIDE, /* a table whose first column names photos */
} list_verdict;

/* Judges by the first lines, and takes nothing from the source. `root` is as in data_options. */
keel_status list_recognise(const byte_source *source, const char *root, list_verdict *verdict,
                           keel_error *error);
/* The file of class names beside a list, or NULL. */
keel_status list_find_classes(arena *a, const char *list, const char **classes, keel_error *error);

/* The photos of a list, one at a time and in constant memory. Labels may be absent. */
typedef struct list_walk list_walk;

typedef struct listed_photo {
    const char *path;    /* NULL after the last; the texts last until the next call */
    const char *problem; /* or NULL. It is about the list, which is then the `path`. */
} listed_photo;

/* These two fail only for lack of memory. `walk` is NULL if the file is no list. */
keel_status list_walk_open(const char *path, const char *root, data_header header, list_walk **walk,
                           keel_error *error);
keel_status list_walk_next(list_walk *w, listed_photo *next, keel_error *error);
void list_walk_close(list_walk *w);

#endif
